"""Scan genomes with models, in one pass over each genome."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing, nullcontext
from os import PathLike
from pathlib import Path

from tfscan import dna, spans
from tfscan.engines.choice import open_engines
from tfscan.engines.hardware import check_device, choose_hardware
from tfscan.errors import UsageError
from tfscan.formats import File
from tfscan.formats.bed import Regions
from tfscan.formats.genome import Genome
from tfscan.formats.outputs import check_targets, staged
from tfscan.models.file import Model
from tfscan.scanning import grid
from tfscan.scanning.cluster import Cluster, connect
from tfscan.scanning.results import Counts, ResultWriter, ScanOptions, ScanResult, name_results
from tfscan.scanning.selection import Selection, nothing_to_score, select_bins
from tfscan.scanning.threshold import check_threshold


def scan(
    genomes: Sequence[File],
    models: Sequence[Model],
    *,
    out: File = "tfscan-out",
    force: bool = False,
    stride: int = grid.DEFAULT_STRIDE,
    bedgraph: bool = False,
    region: Sequence[str] = (),
    regions: File | None = None,
    blacklist: File | None = None,
    min_probability: float | None = None,
    precision: float | None = None,
    threads: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
) -> list[ScanResult]:
    """Write each model's probability track and sites for each genome. The options are those of `tfscan scan`."""
    if isinstance(genomes, str | PathLike) or isinstance(region, str) or not genomes or not models:
        raise UsageError("Give the genomes, models and regions as lists, with at least one genome and model.")
    grid.check_stride(stride)
    check_threshold(models, min_probability, precision)
    check_device(device)
    hardware = choose_hardware(device if scheduler is None else "cpu", threads)
    paths, beds = [Path(genome) for genome in genomes], [Path(bed) if bed else None for bed in (regions, blacklist)]
    files = name_results(Path(out), paths, models, bedgraph)
    targets = [path for by_model in files for by_kind in by_model for path in by_kind.values()]
    check_targets(targets, [*paths, *filter(None, beds)], force)
    wanted, unwanted = (Regions(bed) if bed else None for bed in beds)

    with nullcontext() if scheduler is None else connect(scheduler) as client:
        selections = []
        for path in paths:  # a fault in the last genome should not wait for the scan of the first
            with Genome(path) as genome:
                selections.append(select_bins(genome, stride, region, wanted, unwanted))
        cluster = Cluster(client, models, device, paths) if client else None
        options = ScanOptions(
            stride=stride,
            region=list(region),
            regions=beds[0],
            blacklist=beds[1],
            min_probability=min_probability,
            precision=precision,
            bedgraph=bedgraph,
            device=cluster.device if cluster else hardware.device,
            threads=hardware.threads,
            scheduler=scheduler,
        )
        workers = cluster or grid.Threads(open_engines(models, hardware))
        return [
            result
            for path, selection, own_files in zip(paths, selections, files, strict=True)
            for result in scan_selection(path, selection, models, workers, own_files, options, force)
        ]


def scan_selection(
    path: Path,
    selection: Selection,
    models: Sequence[Model],
    workers: grid.Workers,
    files: Sequence[dict[str, Path]],
    options: ScanOptions,
    force: bool,
) -> list[ScanResult]:
    """One pass over one genome, with files for each model."""
    targets = [target for by_kind in files for target in by_kind.values()]
    with staged(targets, force) as drafts, Genome(path) as genome, ExitStack() as stack:
        writers = [
            ResultWriter(stack, model, {kind: drafts[to] for kind, to in by_kind.items()}, genome, options)
            for model, by_kind in zip(models, files, strict=True)
        ]
        counts = _score_selection(genome, selection, options.stride, workers, writers)
        return [
            writer.finish(path, engine, counts, by_kind)
            for writer, engine, by_kind in zip(writers, workers.engine_names, files, strict=True)
        ]


def _score_selection(
    genome: Genome,
    selection: Selection,
    stride: int,
    workers: grid.Workers,
    writers: Sequence[ResultWriter],
) -> Counts:
    selected = sum(map(spans.total, selection.bin_spans.values()))
    scored = Counter[str]()
    with closing(grid.score_bins(genome, workers, selection.bin_spans, stride, "Scanning")) as finished:
        for done in finished:
            if len(done.bins):
                scored[done.chunk.record] += len(done.bins)
                for writer, scores in zip(writers, done.scores, strict=True):
                    writer.add(done.chunk.record, done.bins, scores)
    if not scored:
        raise nothing_to_score(genome, "every selected window holds an unknown base or leaves its record")
    too_short = sum(genome.lengths[record] < dna.WINDOW for record in selection.bin_spans)
    return Counts(
        windows_scored=scored.total(),
        windows_skipped=selected - scored.total(),
        bins_blacklisted=selection.blacklisted,
        records=len(selection.bin_spans),
        records_too_short=too_short,
        records_unscored=len(selection.bin_spans) - too_short - len(scored),
    )
