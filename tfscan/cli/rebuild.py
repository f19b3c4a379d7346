from pathlib import Path
from typing import Annotated

from typer import Option

import tfscan
from tfscan.cli.cards import library_table
from tfscan.cli.messages import say, say_time_and_memory
from tfscan.cli.options import AnyArchitecture, Assembly, CellType, Device, Quiet, Threads
from tfscan.progress import console


def rebuild(
    genome: Annotated[Path, Option(metavar="FASTA", help="A human assembly, with chr20 and chr21.")],
    peaks: Annotated[Path, Option(metavar="DIR", help="A file for each factor, such as CTCF.narrowPeak.gz.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the models go.")],
    tf: Annotated[list[str] | None, Option(metavar="NAME", help="Only this factor. Repeatable.")] = None,
    arch: AnyArchitecture = None,
    cell_type: CellType = None,
    assembly: Assembly = None,
    steps: Annotated[int | None, Option(metavar="N", help="Batches to train on.", show_default="by the data")] = None,
    force: Annotated[bool, Option("--force", help="Train finished models anew too.")] = False,
    threads: Threads = None,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Train the bundled factors from your own genome and peaks. Run it again to resume."""
    models = tfscan.rebuild(
        genome,
        peaks,
        out,
        tf=tf or [],
        arch=arch,
        cell_type=cell_type,
        assembly=assembly,
        steps=steps,
        force=force,
        threads=threads,
        device=device,
    )
    console.print(library_table([model.card for model in models]))
    say(f"The models are in {out}. Give one as --model.")
    say_time_and_memory()
