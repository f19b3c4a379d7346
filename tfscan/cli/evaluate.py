from pathlib import Path
from typing import Annotated

from rich.table import Table
from typer import Option

import tfscan
from tfscan.cli.choice import choose_models, only_one
from tfscan.cli.messages import say, say_time_and_memory, stdout
from tfscan.cli.options import (
    Architecture,
    Device,
    Force,
    Matrices,
    MatrixScore,
    OneFactor,
    OneHead,
    OneModelFile,
    OpenChromatin,
    PeaksGenome,
    Quiet,
    Threads,
)
from tfscan.core.text import printable


def evaluate(
    genome: PeaksGenome,
    peaks: Annotated[Path, Option(metavar="BED", help="narrowPeak, BED, or a peak caller's table.")],
    tf: OneFactor = None,
    model: OneModelFile = None,
    head: OneHead = None,
    arch: Architecture = "cascade",
    matrix: Matrices = None,
    matrix_score: MatrixScore = "alone",
    open_chromatin: OpenChromatin = None,
    test_chrom: Annotated[
        list[str] | None, Option(metavar="NAME", help="Judge on it. Repeatable.", show_default="the model's test data")
    ] = None,
    motif: Annotated[
        str | None,
        Option(metavar="ID|NAME|FILE", help="The matrix to beat.", show_default="the factor's in JASPAR 2020"),
    ] = None,
    allow_training: Annotated[
        bool, Option("--allow-training", help="Accept training chromosomes, and mark the figures as not held out.")
    ] = False,
    out: Annotated[Path, Option(metavar="DIR", help="Where the page and the JSON go.")] = Path("tfscan-out"),
    figure_format: Annotated[
        str | None, Option(metavar="png|pdf|svg", help="Also save each figure of the page.")
    ] = None,
    force: Force = False,
    threads: Threads = None,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Judge a model on held-out chromosomes, beside the factor's motif matrix."""
    evaluation = tfscan.evaluate(
        only_one(choose_models(tf, model, head, arch, matrix, matrix_score)),
        genome,
        peaks,
        open_chromatin=open_chromatin,
        test_chrom=test_chrom or [],
        motif=motif,
        allow_training=allow_training,
        out=out,
        figure_format=figure_format,
        force=force,
        threads=threads,
        device=device,
    )
    print(printable(f"{evaluation.factor} ({evaluation.architecture}) on {evaluation.ground}"))
    for title, (header, *rows) in evaluation.tables().items():
        table = Table(*header, box=None)
        for column in table.columns[3:]:
            column.max_width = 10  # the headers wrap, and the names need not
        for row in rows:
            table.add_row(*map(printable, row))
        print(f"\n{title}")
        stdout.print(table)
    print("", *evaluation.notes(), "", *map(printable, evaluation.verdicts()), sep="\n", flush=True)
    say(f"Wrote {', '.join(map(str, evaluation.files.values()))}")
    say_time_and_memory()
