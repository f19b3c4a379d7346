from pathlib import Path
from typing import Annotated

from typer import Option

import tfscan
from tfscan.cli.choice import choose_models
from tfscan.cli.messages import say, say_time_and_memory
from tfscan.cli.options import (
    Architecture,
    Device,
    Factors,
    FigureFormat,
    Force,
    Heads,
    Matrices,
    MatrixScore,
    ModelFiles,
    OpenChromatin,
    Peaks,
    PeaksGenome,
    Quiet,
    Threads,
)
from tfscan.core.text import printable


def enrich(
    peaks: Peaks,
    genome: PeaksGenome,
    tf: Factors = None,
    model: ModelFiles = None,
    head: Heads = None,
    arch: Architecture = "cascade",
    matrix: Matrices = None,
    matrix_score: MatrixScore = "alone",
    background: Annotated[
        Path | None, Option(metavar="PEAKS", help="Peaks to compare with.", show_default="drawn from the genome")
    ] = None,
    open_chromatin: OpenChromatin = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write a page and a figure here too.")] = None,
    figure_format: FigureFormat = "png",
    force: Force = False,
    threads: Threads = None,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Find which factors set the peaks apart, as a table on stdout with the most enriched first."""
    enrichment = tfscan.enrich(
        peaks,
        choose_models(tf, model, head, arch, matrix, matrix_score),
        genome,
        background=background,
        open_chromatin=open_chromatin,
        out=out,
        figure_format=figure_format,
        force=force,
        threads=threads,
        device=device,
    )
    for cells in (enrichment.rows[0]._fields, *(row.texts() for row in enrichment.rows)):
        print(*map(printable, cells), sep="\t", flush=True)
    say(f"Compared {enrichment.describe()}")
    if enrichment.files:
        say(f"Wrote {', '.join(map(str, enrichment.files.values()))}")
    say_time_and_memory()
