"""Train a model of one factor from peaks or sequences, or a shared network from a sheet of experiments."""

import logging
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs
from threadpoolctl import threadpool_limits

from tfscan import __version__
from tfscan.chromatin.peaks import OpenChromatinFile
from tfscan.core import spans
from tfscan.core.arguments import checked
from tfscan.core.errors import TfscanError, refuse_first
from tfscan.core.text import a_few
from tfscan.datasets.dataset import describe_files
from tfscan.datasets.from_experiments import read_study
from tfscan.datasets.from_peaks import dataset_from_peaks
from tfscan.datasets.from_sequences import dataset_from_sequences
from tfscan.datasets.positives import check_sampling
from tfscan.datasets.split import Split
from tfscan.engines.hardware import choose_hardware
from tfscan.genome.genome import Genome
from tfscan.genome.names import bare_name
from tfscan.inputs.files import sha256
from tfscan.inputs.in_memory import File, Input, optional_intervals, sequences_input
from tfscan.models.card import Data, Training, read_sizes
from tfscan.models.file import load_model, with_architecture
from tfscan.models.library import check_architecture
from tfscan.models.model import Model
from tfscan.models.names import factor_key
from tfscan.motif_words.library import load_library
from tfscan.networks.config import CASCADE, NETWORKS, DeepD2VSizes, MotifCnnSizes, SharedSizes
from tfscan.output.files import STDOUT, check_targets
from tfscan.tables.intervals import Regions
from tfscan.tables.sheet import Experiment, read_sheet
from tfscan.training.multitask.fit import fit_shared
from tfscan.training.multitask.heads import HeadMaker
from tfscan.training.multitask.recipe import SharedRecipe
from tfscan.training.multitask.saved_state import SavedState
from tfscan.training.multitask.screens import add_screens, coarsened, pruned
from tfscan.training.multitask.specificity import with_specificity
from tfscan.training.recipes import PRESETS
from tfscan.training.trainer import STEP_THREADS, Trainer, check_steps_and_notes, save
from tfscan.variant_effects.p_values import with_random_effects

LARGEST_RATIO = 100
LEAST_FILTERS, FILTERS_PER_FACTOR, MOST_FILTERS = 64, 2, 512

log = logging.getLogger(__name__)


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
    presets = [
        name for name in PRESETS[NETWORKS[arch][-1]] if all(name in PRESETS[network] for network in NETWORKS[arch])
    ]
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
    *screens, last = (PRESETS[network][preset][0] for network in NETWORKS[arch])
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
        data = structs.replace(dataset.data, files=files, cell_type=cell_type, assembly=assembly)
        settings = Training(preset, seed, top_peaks, negative_ratio, hardware.device, threads or STEP_THREADS, [])
        trainer = Trainer(tf, dataset, reference, data, settings, hardware, random)
        model = trainer.model([trainer.fit(network_size, steps, library) for network_size in network_sizes], target)
    save(model, force=force)
    return model


@checked
def train_experiments(
    experiments: File,
    out: File,
    *,
    genome: File,
    deepd2v: Sequence[File] = (),
    valid_chrom: Sequence[str] = (),
    test_chrom: Sequence[str] = (),
    blacklist: File | None = None,
    cell_type: str | None = None,
    assembly: str | None = None,
    sizes: Mapping[str, Any] | None = None,
    steps: int | None = None,
    seed: int = 0,
    force: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> list[Model]:
    """Train and save a head for each factor of a sheet. The options are those of `tfscan train --experiments`."""
    target = Path(out)
    faults = {
        "--out must be a file, as the state of the training is kept beside it.": target == STDOUT,
        "The size outputs follows from the sheet, and cannot be set.": "outputs" in (sizes or {}),
    }
    refuse_first(faults)
    check_steps_and_notes(steps, cell_type, assembly)
    check_sampling(None, seed)
    rows = [replace(row, cell_type=row.cell_type or cell_type) for row in read_sheet(Path(experiments))]
    network_sizes, hardware = _sizes(rows, sizes or {}), choose_hardware(device, threads)
    listed = [file for row in rows for file in (row.peaks, row.open_chromatin)]
    check_targets([target], [Path(file) for file in (experiments, genome, blacklist, *deepd2v, *listed) if file], force)
    last_stages = _last_stages(deepd2v, rows)
    files = describe_files(genome=Path(genome), blacklist=Path(blacklist) if blacklist else None)
    state = SavedState(
        target.with_name(f"{target.name}.progress"),
        {
            "version of tfscan": __version__,
            "genome or blacklist": " ".join(file.sha256 for file in files.values()),
            "experiments": " ".join(map(_fingerprint, rows)),
            "held-out records": repr((sorted(valid_chrom), sorted(test_chrom))),
            "sizes": repr(network_sizes),
            "steps": str(steps),
            "seed": str(seed),
        },
        hardware,
    )
    with threadpool_limits(hardware.threads), Genome(Path(genome)) as reference:
        avoided = Regions(Path(blacklist)).on(reference) if blacklist else {}
        study = read_study(reference, rows, avoided, valid_chrom, test_chrom, np.random.default_rng(seed))
        for model in last_stages.values():
            _require_held_out(model, study.split)
        recipe = SharedRecipe(study.panel, steps)
        weights = fit_shared(study, network_sizes, recipe, state, hardware, seed)
        log.info("Fitting each factor's screen, and calibrating it.")
        network_sizes, weights = pruned(coarsened(network_sizes, weights), weights)
        network = add_screens(study, network_sizes, weights, hardware, np.random.default_rng(seed))
        data = Data(files, "genome", {}, assembly=assembly)
        settings = Training("default", seed, None, None, state.hardware.device, state.hardware.threads, state.history)
        models = HeadMaker(study, network, last_stages, data, settings, hardware, target).models()
        models = with_specificity(with_random_effects(models, study.genome, hardware), study, hardware)
    save(*models, force=force)
    state.path.unlink()
    return with_architecture(models, CASCADE)


def _last_stages(paths: Sequence[File], rows: Sequence[Experiment]) -> dict[str, Model]:
    """Load the DeepD2V models that become the cascades' last stages, by factor key."""
    found: dict[str, Model] = {}
    for model in map(load_model, paths):
        key, path = factor_key(model.card.factor), model.path
        faults = {
            f"--deepd2v {path} has no DeepD2V. Give a deepd2v or cascade model.": (
                not isinstance(model.card.sizes, DeepD2VSizes)
            ),
            f"--deepd2v {path} is of {model.card.factor}, which the sheet does not list.": (
                key not in {factor_key(row.factor) for row in rows}
            ),
            f"--deepd2v is given twice for {model.card.factor}. Keep one.": key in found,
        }
        refuse_first(faults)
        found[key] = model
    return found


def _require_held_out(model: Model, split: Split) -> None:
    """Refuse a last stage that was trained on held-out DNA, which would bias the cascade's calibration and metrics."""
    learned = {bare_name(record): np.array(regions) for record, regions in model.card.split.training.territory.items()}
    seen = [
        record
        for record, regions in (*split.validation.items(), *split.test.items())
        if spans.total(spans.subtract(regions, learned.get(bare_name(record), spans.NONE))) < spans.total(regions)
    ]
    if seen or model.card.split.by == "random":
        raise TfscanError(
            f"--deepd2v {model.path} learned from {a_few(seen) or 'sequences'}, so it is not known to have left out "
            "this run's held-out DNA. Train both from peaks, with the same --valid-chrom and --test-chrom."
        )


def _sizes(rows: Sequence[Experiment], given: Mapping[str, Any]) -> SharedSizes:
    factors = len({factor_key(row.factor) for row in rows})
    filters = min(LEAST_FILTERS + -(-FILTERS_PER_FACTOR * factors // 32) * 32, MOST_FILTERS)
    usual = SharedSizes(filters=(filters, SharedSizes.filters[1]), outputs=len(rows))
    sizes = read_sizes(usual.architecture, {**asdict(usual), **given})
    assert isinstance(sizes, SharedSizes)
    return sizes


def _fingerprint(row: Experiment) -> str:
    checksums = [sha256(file) for file in (row.peaks, row.open_chromatin) if file]
    return ":".join([factor_key(row.factor), *checksums, *sorted(row.withheld)])
