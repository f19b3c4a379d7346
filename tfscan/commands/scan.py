"""Scan genomes with models, in one pass over each genome."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from tfscan.chromatin.checks import place_for, read_for
from tfscan.chromatin.peaks import OpenChromatin
from tfscan.core.arguments import checked
from tfscan.core.errors import TfscanError, UsageError
from tfscan.engines.hardware import check_device, choose_hardware
from tfscan.genome.genome import Genome
from tfscan.inputs.in_memory import File, Input, optional_intervals
from tfscan.models.cautions import say_cautions
from tfscan.models.model import Model
from tfscan.output.files import check_targets
from tfscan.scanning.cluster import Cluster, connect
from tfscan.scanning.genome_pass import scan_selection
from tfscan.scanning.results import ScanOptions, ScanResult, name_results
from tfscan.scanning.search import OwnThreads
from tfscan.scanning.selection import select_bins
from tfscan.scanning.sites import check_motifs
from tfscan.scanning.threshold import Scale, models_that_reach
from tfscan.scanning.tracks import require_room
from tfscan.scoring import grid
from tfscan.scoring.cost import hardware_for
from tfscan.scoring.match_rules import with_match_rules
from tfscan.scoring.scorer import Scorer
from tfscan.tables.intervals import Regions


@checked
def scan(
    genomes: Sequence[File],
    models: Sequence[Model],
    *,
    out: File = "tfscan-out",
    force: bool = False,
    open_chromatin: Input | None = None,
    stride: int = grid.DEFAULT_STRIDE,
    tracks: bool | None = None,
    bedgraph: bool = False,
    direct: bool = False,
    motif_sites: bool = False,
    match_p: float | None = None,
    region: Sequence[str] = (),
    regions: Input | None = None,
    blacklist: Input | None = None,
    min_probability: float | None = None,
    precision: float | None = None,
    threads: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
) -> list[ScanResult]:
    """Write each model's probability track and sites for each genome. The options are those of `tfscan scan`."""
    if not genomes or not models:
        raise UsageError("Give at least one genome and one model.")
    grid.check_stride(stride)
    if bedgraph and tracks is False:
        raise UsageError("--bedgraph writes a track as text. It cannot go with --no-tracks.")
    if tracks is None:
        tracks = bedgraph or not any(model.is_one_of_all for model in models)
    regions, blacklist = optional_intervals(regions, "regions"), optional_intervals(blacklist, "blacklist")
    open_chromatin = optional_intervals(open_chromatin, "open_chromatin")
    asked, models = models, with_match_rules(models, direct, match_p)
    open_peaks = None if open_chromatin is None else read_for(models, open_chromatin)
    scales = [Scale.of(model, open_peaks) for model in models]
    models = models_that_reach(scales, min_probability, precision)
    kept = {model.card.factor for model in models}
    left_out = [model for model in asked if model.card.factor not in kept]
    if motif_sites:
        check_motifs(models)
    check_device(device)
    hardware = choose_hardware("cuda" if device == "cuda" and scheduler is None else "cpu", threads)
    paths = [Path(genome) for genome in genomes]
    files = name_results(Path(out), paths, models, tracks, bedgraph, motif_sites)
    unwritten = [
        [by_kind["json"] for by_kind in by_model]
        for by_model in name_results(Path(out), paths, left_out, tracks, bedgraph)
    ]
    targets = [path for by_model in files for by_kind in by_model for path in by_kind.values()]
    check_targets(targets, [*paths, *filter(None, [regions, blacklist, open_chromatin])], force)
    wanted, unwanted = (Regions(bed) if bed else None for bed in (regions, blacklist))

    with nullcontext() if scheduler is None else connect(scheduler) as client:
        selections, chromatin = [], dict[Path, OpenChromatin]()
        for path in paths:  # report a problem with the last genome before scanning the first
            with Genome(path) as genome:
                selections.append(select_bins(genome, stride, region, wanted, unwanted))
        if scheduler is None:
            hardware = hardware_for(models, sum(selection.bins for selection in selections), device, threads)
        if open_peaks:
            for path in paths:
                with Genome(path) as genome:
                    chromatin[path] = place_for(models, open_peaks, genome, hardware, is_one_of_several=len(paths) > 1)
        if open_peaks and not any(placed.origins for placed in chromatin.values()):
            raise TfscanError(f"{open_peaks.path} has no peak on any of the genomes. Name the records alike in both.")
        require_room(files[0], dict(zip(paths, selections, strict=True)), stride)
        cluster = Cluster(client, models, device, paths, chromatin) if client else None
        options = ScanOptions(
            stride=stride,
            region=list(region),
            regions=regions,
            blacklist=blacklist,
            min_probability=min_probability,
            precision=precision,
            bedgraph=bedgraph,
            device=cluster.device if cluster else hardware.device,
            threads=hardware.threads,
            scheduler=scheduler,
            tracks=tracks,
            motif_sites=motif_sites,
            direct=direct,
            match_p=match_p,
            open_chromatin=open_chromatin,
        )
        scorer: Cluster | Scorer = cluster or Scorer(models, hardware)
        if cluster:
            say_cautions(models)
        results = []
        for path, selection, genome_files, others in zip(paths, selections, files, unwritten, strict=True):
            accessibility = chromatin.get(path)
            workers = (
                scorer if isinstance(scorer, Cluster) else OwnThreads(scorer.with_chromatin(accessibility), tracks)
            )
            results += scan_selection(
                path, selection, models, workers, genome_files, options, force, others, accessibility
            )
        return results
