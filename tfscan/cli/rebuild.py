from pathlib import Path
from typing import Annotated

from typer import Option

import tfscan
from tfscan.cli.cards import figures_table
from tfscan.cli.messages import say, say_time_and_memory
from tfscan.cli.options import Assembly, CellType, Device, Quiet, Threads
from tfscan.progress import console


def rebuild(
    genome: Annotated[Path, Option(metavar="FASTA", help="A human assembly, with chr20 and chr21.")],
    peaks: Annotated[Path, Option(metavar="DIR", help="A file for each factor, such as CTCF.narrowPeak.gz.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the models go.")],
    tf: Annotated[list[str] | None, Option(metavar="NAME", help="Only this factor. Repeatable.")] = None,
    arch: Annotated[str | None, Option(metavar="NAME", help="Only deepd2v, or only kmer-cnn.")] = None,
    open_chromatin: Annotated[
        Path | None,
        Option(metavar="PEAKS", help="ATAC-seq or DNase-seq peaks of the same cells, to fit the models to."),
    ] = None,
    cell_type: CellType = None,
    assembly: Assembly = None,
    steps: Annotated[int | None, Option(metavar="N", help="Batches to train on.", show_default="by the data")] = None,
    force: Annotated[bool, Option("--force", help="Train finished models anew too.")] = False,
    threads: Threads = None,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Train a deepd2v and a kmer-cnn for each of twelve factors, from your own data. Run it again to resume."""
    models = tfscan.rebuild(
        genome,
        peaks,
        out,
        tf=tf or [],
        arch=arch,
        open_chromatin=open_chromatin,
        cell_type=cell_type,
        assembly=assembly,
        steps=steps,
        force=force,
        threads=threads,
        device=device,
    )
    for card in (model.card for model in models):
        console.print(f"{card.factor} ({card.architecture})", figures_table(card), "")
    say(f"The models are in {out}. Give one as --model.")
    say_time_and_memory()
