from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import tfscan
from tfscan.cli.messages import say, say_time_and_memory
from tfscan.cli.options import Architecture, Device, Factors, Force, ModelFiles, Quiet, Stride, Threads
from tfscan.models.library import choose_models

if TYPE_CHECKING:
    from tfscan.scanning.results import Counts


def scan(
    genomes: Annotated[list[Path], Argument(metavar="GENOME", help="FASTA, plain or gzipped, or 2bit.")],
    tf: Factors = None,
    model: ModelFiles = None,
    arch: Architecture = "cascade",
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path("tfscan-out"),
    force: Force = False,
    stride: Stride = 50,
    bedgraph: Annotated[bool, Option("--bedgraph", help="Write the bins as text too.")] = False,
    region: Annotated[
        list[str] | None,
        Option(metavar="NAME[:START-END]", help="Scan only this. 1-based and inclusive. Repeatable."),
    ] = None,
    regions: Annotated[Path | None, Option(metavar="BED", help="Scan only these. - is stdin.")] = None,
    blacklist: Annotated[Path | None, Option(metavar="BED", help="Leave these out.")] = None,
    min_probability: Annotated[
        float | None, Option(metavar="P", help="The threshold for sites.", show_default="the model's best F1")
    ] = None,
    precision: Annotated[
        float | None,
        Option(metavar="P", help="Instead, a threshold with at least this precision on validation data."),
    ] = None,
    threads: Threads = None,
    device: Device = "auto",
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Score on this Dask cluster, whose workers see the genomes.")
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Scan genomes, and write a probability track (bigWig) and sites (BED) for each factor."""
    results = tfscan.scan(
        genomes,
        choose_models(tf or [], model or [], arch),
        out=out,
        force=force,
        stride=stride,
        bedgraph=bedgraph,
        region=region or [],
        regions=regions,
        blacklist=blacklist,
        min_probability=min_probability,
        precision=precision,
        threads=threads,
        device=device,
        scheduler=scheduler,
    )
    for (genome, counts), own_results in groupby(results, lambda result: (result.genome, result.counts)):
        _say_counts(genome, counts)
        for result in own_results:
            sites = "1 site" if result.sites == 1 else f"{result.sites:,} sites"
            model_name = f"{result.factor} ({result.architecture})"
            say(f"{model_name}: {sites} with a probability of {result.threshold:.3g} or more.")
            say(f"Wrote {', '.join(map(str, result.files.values()))}")
    say_time_and_memory()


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
