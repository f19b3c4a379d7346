from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import tfscan
from tfscan.cli.choice import choose_models
from tfscan.cli.messages import say, say_time_and_memory
from tfscan.cli.options import (
    Architecture,
    Device,
    Direct,
    Factors,
    Force,
    Heads,
    MatchP,
    Matrices,
    MatrixScore,
    MinProbability,
    ModelFiles,
    OpenChromatin,
    Precision,
    Quiet,
    Stride,
    Threads,
)
from tfscan.core.errors import UsageError
from tfscan.core.text import a_few
from tfscan.models.library import is_bundled

if TYPE_CHECKING:
    from tfscan.scanning.results import Counts, ScanResult

MOST_LISTED = 12


def scan(
    genomes: Annotated[list[Path], Argument(metavar="GENOME", help="FASTA, plain or gzipped, or 2bit.")],
    tf: Factors = None,
    model: ModelFiles = None,
    head: Heads = None,
    arch: Architecture = "cascade",
    matrix: Matrices = None,
    matrix_score: MatrixScore = "alone",
    open_chromatin: OpenChromatin = None,
    direct: Direct = False,
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path("tfscan-out"),
    force: Force = False,
    stride: Stride = 50,
    tracks: Annotated[
        bool | None,
        Option(
            "--tracks/--no-tracks",
            help="Write the bigWigs, or only the sites.",
            show_default="unless --tf all or a JASPAR group",
        ),
    ] = None,
    bedgraph: Annotated[bool, Option("--bedgraph", help="Write the bins as text too.")] = False,
    motif_sites: Annotated[
        bool, Option("--motif-sites", help="Write the motif matches in the sites too, as NAME.motifs.bed.")
    ] = False,
    match_p: MatchP = None,
    region: Annotated[
        list[str] | None,
        Option(metavar="NAME[:START-END]", help="Scan only this. 1-based and inclusive. Repeatable."),
    ] = None,
    regions: Annotated[Path | None, Option(metavar="BED", help="Scan only these. - is stdin.")] = None,
    blacklist: Annotated[Path | None, Option(metavar="BED", help="Leave these out.")] = None,
    min_probability: MinProbability = None,
    precision: Precision = None,
    threads: Threads = None,
    device: Device = "auto",
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Score on this Dask cluster, whose workers see the genomes.")
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Scan genomes, and write a probability track (bigWig) and sites (BED) for each factor."""
    for genome in genomes:
        if tf and not genome.exists() and is_bundled(str(genome)):
            raise UsageError(f"{genome} is a factor, and no file. List factors with commas and no spaces: --tf A,B.")
    results = tfscan.scan(
        genomes,
        choose_models(tf, model, head, arch, matrix, matrix_score),
        open_chromatin=open_chromatin,
        out=out,
        force=force,
        stride=stride,
        tracks=tracks,
        bedgraph=bedgraph,
        direct=direct,
        motif_sites=motif_sites,
        match_p=match_p,
        region=region or [],
        regions=regions,
        blacklist=blacklist,
        min_probability=min_probability,
        precision=precision,
        threads=threads,
        device=device,
        scheduler=scheduler,
    )
    for (genome, counts), group in groupby(results, lambda result: (result.genome, result.counts)):
        _say_counts(genome, counts)
        genome_results = list(group)
        if len(genome_results) > MOST_LISTED:
            _say_totals(genome_results)
            continue
        for result in genome_results:
            sites = "1 site" if result.sites == 1 else f"{result.sites:,} sites"
            model_name = f"{result.factor} ({result.architecture})"
            say(f"{model_name}: {sites} with a probability of {result.threshold:.3g} or more.")
            _say_without_motif([result], result.factor)
            say(f"Wrote {', '.join(map(str, result.files.values()))}")
    say_time_and_memory()


def _say_totals(results: list["ScanResult"]) -> None:
    total, files = sum(result.sites for result in results), results[0].files
    say(f"{len(results):,} factors: {total:,} sites, each at its factor's threshold.")
    _say_without_motif(results, "All factors")
    if without := [result.factor for result in results if not result.sites]:
        say(f"No site of {a_few(without)}.")
    advice = " For tracks too, add --tracks." * ("bw" not in files)
    say(f"Wrote {', '.join(map(str, files.values()))}, and likewise for the other factors.{advice}")


def _say_without_motif(results: list["ScanResult"], whose: str) -> None:
    if results[0].sites_without_motif is not None:
        count = sum(result.sites_without_motif or 0 for result in results)
        say(f"{whose}: {count:,} of those without a match of the motif.")


def _say_counts(genome: Path, counts: "Counts") -> None:
    blacklisted = f", {counts.bins_blacklisted:,} blacklisted" if counts.bins_blacklisted else ""
    say(
        f"{genome}: {counts.windows_scored:,} windows scored, {counts.windows_skipped:,} skipped "
        f"(unknown bases or a record's end){blacklisted}."
    )
    if counts.records_too_short or counts.records_unscored:
        say(
            f"Of {counts.records:,} records, {counts.records_too_short:,} shorter than a window and "
            f"{counts.records_unscored:,} more without a scorable one."
        )
