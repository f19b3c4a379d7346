"""Train a model and write its file."""

import logging
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from tfscan import __version__
from tfscan.arguments import checked
from tfscan.datasets.dataset import describe_files
from tfscan.datasets.from_peaks import dataset_from_peaks
from tfscan.datasets.from_sequences import dataset_from_sequences
from tfscan.datasets.positives import check_sampling
from tfscan.engines.choice import open_engine
from tfscan.engines.hardware import choose_hardware
from tfscan.errors import refuse_first
from tfscan.formats import File
from tfscan.formats.genome import Genome
from tfscan.formats.motifs import jaspar_motifs
from tfscan.formats.outputs import STDOUT, check_targets, staged
from tfscan.models.card import FORMAT_VERSION, Card, MotifRecord, Training, read_sizes
from tfscan.models.file import Model, model_bytes, weights_sha256
from tfscan.models.library import check_architecture, symbol_of
from tfscan.models.sizes import MotifCnnSizes
from tfscan.mutagenesis.motif import learn_motif
from tfscan.training.assess import assess
from tfscan.training.fit import fit
from tfscan.training.recipes import PRESETS
from tfscan.training.vocabulary import prepare_words
from tfscan.words.library import load_library

FEWEST_STEPS = 20
LARGEST_RATIO = 100

log = logging.getLogger(__name__)


@checked
def train(
    tf: str,
    out: File,
    *,
    genome: File | None = None,
    peaks: File | None = None,
    top_peaks: int | None = None,
    positives: File | None = None,
    negatives: File | None = None,
    valid_chrom: Sequence[str] = (),
    test_chrom: Sequence[str] = (),
    blacklist: File | None = None,
    negative_ratio: float | None = None,
    motifs: File | None = None,
    pvalue: float | None = None,
    cell_type: str | None = None,
    assembly: str | None = None,
    arch: str = "deepd2v",
    preset: str = "default",
    sizes: Mapping[str, Any] | None = None,
    steps: int | None = None,
    seed: int = 0,
    force: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> Model:
    """Train, calibrate and save a model. The options are those of `tfscan train`; `sizes` changes the preset's."""
    check_architecture(arch)
    peak_options = top_peaks is not None or valid_chrom or test_chrom
    reads_motifs = arch == MotifCnnSizes.architecture
    faults = {
        "--tf needs the factor's name.": not tf.strip(),
        "--tf, --cell-type and --assembly must be valid text.": any(
            "\ud800" <= letter <= "\udfff" for letter in f"{tf}{cell_type}{assembly}"
        ),
        "Give either --peaks with --genome, or --positives.": bool(peaks) == bool(positives),
        "--peaks needs --genome.": peaks and not genome,
        "--negatives goes with --positives. From peaks, negatives are drawn from the genome.": peaks and negatives,
        "--top-peaks, --valid-chrom and --test-chrom go with --peaks. Sequences are split at random.": (
            positives and peak_options
        ),
        "--blacklist needs --genome.": blacklist and not genome,
        "--out - would write a model file to the terminal. Redirect it.": Path(out) == STDOUT and sys.stdout.isatty(),
        "--motifs and --pvalue go with --arch motif-cnn.": not reads_motifs and (motifs or pvalue is not None),
        f"The sizes {', '.join(MotifCnnSizes.derived)} follow from the data, and cannot be set.": (
            reads_motifs and set(sizes or {}).intersection(MotifCnnSizes.derived)
        ),
        f"--negative-ratio must be above 0 and at most {LARGEST_RATIO}.": (
            negative_ratio is not None and not 0 < negative_ratio <= LARGEST_RATIO
        ),
        f"--preset must be {' or '.join(PRESETS[arch])} for {arch}.": preset not in PRESETS[arch],
        f"--steps must be {FEWEST_STEPS} or more.": steps is not None and steps < FEWEST_STEPS,
    }
    refuse_first(faults)
    check_sampling(top_peaks, seed)
    preset_sizes, make_recipe = PRESETS[arch][preset]
    network_sizes = read_sizes(arch, {**asdict(preset_sizes), **(sizes or {})})
    hardware = choose_hardware(device, threads)
    target = Path(out)
    inputs = (genome, peaks, positives, negatives, blacklist, motifs)
    check_targets([target], [Path(file) for file in inputs if file], force)
    motifs_path = Path(motifs) if motifs else None
    library = load_library(motifs_path, pvalue) if reads_motifs else None

    rivals, random = jaspar_motifs(symbol_of(tf)), np.random.default_rng(seed)
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(hardware.threads))
        reference = stack.enter_context(Genome(Path(genome))) if genome else None
        blacklist_path = Path(blacklist) if blacklist else None
        if peaks:
            assert reference
            dataset = dataset_from_peaks(
                reference,
                Path(peaks),
                blacklist_path=blacklist_path,
                top_peaks=top_peaks,
                valid_chroms=valid_chrom,
                test_chroms=test_chrom,
                negative_ratio=negative_ratio or 1,
                random=random,
            )
        else:
            assert positives
            dataset = dataset_from_sequences(
                Path(positives),
                Path(negatives) if negatives else None,
                reference,
                blacklist_path=blacklist_path,
                negative_ratio=negative_ratio,
                random=random,
            )
        for name, part in dataset.split.describe().items():
            log.info(f"{name.capitalize()}: {part}.")
        recipe = make_recipe(dataset.training, dataset.pools, steps, negative_ratio or 1, random)
        network_sizes, fixed = prepare_words(dataset.training.rows(), network_sizes, library, random)
        weights, history = fit(dataset.validation, network_sizes, fixed, recipe, hardware, random)
        engine = open_engine(network_sizes, weights, hardware)
        calibration, thresholds, metrics = assess(dataset, engine, reference, rivals)
        learned_motif = learn_motif(engine, dataset.training.positives.rows(), tf)

    files = dataset.data.files | describe_files(motifs=motifs_path)
    card = Card(
        format_version=FORMAT_VERSION,
        tfscan_version=__version__,
        factor=tf,
        architecture=arch,
        sizes=network_sizes,
        weights_sha256=weights_sha256(weights),
        calibration=calibration,
        thresholds=thresholds,
        metrics=metrics,
        data=replace(dataset.data, files=files, cell_type=cell_type, assembly=assembly),
        split=dataset.split,
        training=Training(preset, seed, top_peaks, negative_ratio, hardware.device, hardware.threads, history),
        motifs=MotifRecord(library.source, library.pvalue, library.patterns, library.skipped) if library else None,
        learned_motif=learned_motif,
    )
    with staged([target], force) as drafts:
        drafts[target].write_bytes(model_bytes(card, weights))
    return Model(card, weights, target)
