"""Train a model and write its file."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from tfscan.arguments import checked
from tfscan.datasets.dataset import describe_files
from tfscan.datasets.from_peaks import dataset_from_peaks
from tfscan.datasets.from_sequences import dataset_from_sequences
from tfscan.datasets.positives import check_sampling
from tfscan.engines.hardware import choose_hardware
from tfscan.errors import refuse_first
from tfscan.formats import File
from tfscan.formats.genome import Genome
from tfscan.formats.in_memory import Input, optional_intervals, sequences_input
from tfscan.formats.open_chromatin import OpenChromatinFile
from tfscan.formats.outputs import STDOUT, check_targets
from tfscan.models.card import Training, read_sizes
from tfscan.models.library import check_architecture
from tfscan.models.model import Model
from tfscan.models.sizes import CASCADE, NETWORKS, MotifCnnSizes
from tfscan.training.recipes import PRESETS
from tfscan.training.trainer import STEP_THREADS, Trainer, check_steps_and_notes, save
from tfscan.words.library import load_library

LARGEST_RATIO = 100


@checked
def train(
    tf: str,
    out: File,
    *,
    genome: File | None = None,
    peaks: Input | None = None,
    top_peaks: int | None = None,
    open_chromatin: Input | None = None,
    positives: Input | None = None,
    negatives: Input | None = None,
    valid_chrom: Sequence[str] = (),
    test_chrom: Sequence[str] = (),
    blacklist: Input | None = None,
    negative_ratio: float | None = None,
    motifs: File | None = None,
    pvalue: float | None = None,
    cell_type: str | None = None,
    assembly: str | None = None,
    arch: str | None = None,
    preset: str = "default",
    sizes: Mapping[str, Any] | None = None,
    steps: int | None = None,
    seed: int = 0,
    force: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> Model:
    """Train, calibrate and save a model. The options are those of `tfscan train`; `sizes` are the last network's."""
    peaks, blacklist = optional_intervals(peaks, "peaks"), optional_intervals(blacklist, "blacklist")
    open_chromatin = optional_intervals(open_chromatin, "open_chromatin")
    positives = None if positives is None else sequences_input(positives, "positives")
    negatives = None if negatives is None else sequences_input(negatives, "negatives")
    if arch is None:
        arch = "deepd2v" if preset == "paper" else CASCADE
    check_architecture(arch)
    presets = [name for name in PRESETS[NETWORKS[arch][-1]] if all(name in PRESETS[each] for each in NETWORKS[arch])]
    peak_options = top_peaks is not None or valid_chrom or test_chrom
    reads_motifs = arch == MotifCnnSizes.architecture
    faults = {
        "--tf needs the factor's name.": not tf.strip(),
        "Give either --peaks with --genome, or --positives.": bool(peaks) == bool(positives),
        "--peaks needs --genome.": peaks and not genome,
        "--negatives goes with --positives. From peaks, negatives are drawn from the genome.": peaks and negatives,
        "--top-peaks, --valid-chrom and --test-chrom go with --peaks. Sequences are split at random.": (
            positives and peak_options
        ),
        "--open-chromatin goes with --peaks, since sequences have no place in the genome.": positives
        and open_chromatin,
        "--blacklist needs --genome.": blacklist and not genome,
        "--out - would write a model file to the terminal. Redirect it.": Path(out) == STDOUT and sys.stdout.isatty(),
        "--motifs and --pvalue go with --arch motif-cnn.": not reads_motifs and (motifs or pvalue is not None),
        f"The sizes {', '.join(MotifCnnSizes.derived)} follow from the data, and cannot be set.": (
            reads_motifs and set(sizes or {}).intersection(MotifCnnSizes.derived)
        ),
        f"--negative-ratio must be above 0 and at most {LARGEST_RATIO}.": (
            negative_ratio is not None and not 0 < negative_ratio <= LARGEST_RATIO
        ),
        f"--preset must be {' or '.join(presets)} for {arch}. The paper's is for deepd2v.": preset not in presets,
    }
    refuse_first(faults)
    check_steps_and_notes(steps, tf, cell_type, assembly)
    check_sampling(top_peaks, seed)
    *screens, last = (PRESETS[each][preset][0] for each in NETWORKS[arch])
    network_sizes = [*screens, read_sizes(last.architecture, {**asdict(last), **(sizes or {})})]
    hardware = choose_hardware(device, threads)
    target = Path(out)
    genome, motifs_path = (Path(file) if file else None for file in (genome, motifs))
    inputs = (genome, peaks, positives, negatives, blacklist, motifs_path, open_chromatin)
    check_targets([target], list(filter(None, inputs)), force)
    library = load_library(motifs_path, pvalue) if reads_motifs else None

    random = np.random.default_rng(seed)
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(hardware.threads))
        reference = stack.enter_context(Genome(genome)) if genome else None
        if peaks:
            assert reference
            dataset = dataset_from_peaks(
                reference,
                peaks,
                blacklist_path=blacklist,
                top_peaks=top_peaks,
                valid_chroms=valid_chrom,
                test_chroms=test_chrom,
                negative_ratio=negative_ratio or 1,
                random=random,
                chromatin=OpenChromatinFile(open_chromatin).on(reference) if open_chromatin else None,
            )
        else:
            assert positives
            dataset = dataset_from_sequences(
                positives,
                negatives,
                reference,
                blacklist_path=blacklist,
                negative_ratio=negative_ratio,
                random=random,
            )
        files = dataset.data.files | describe_files(motifs=motifs_path)
        data = replace(dataset.data, files=files, cell_type=cell_type, assembly=assembly)
        settings = Training(preset, seed, top_peaks, negative_ratio, hardware.device, threads or STEP_THREADS, [])
        trainer = Trainer(tf, dataset, reference, data, settings, hardware, random)
        model = trainer.model([trainer.fit(each, steps, library) for each in network_sizes], target)
    save(model, force=force)
    return model
