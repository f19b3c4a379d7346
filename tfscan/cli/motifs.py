from pathlib import Path
from typing import Annotated

from rich.table import Table
from typer import Argument, Option

import tfscan
from tfscan.cli.messages import say, say_time_and_memory, stdout
from tfscan.cli.options import FigureFormat, Force, Motifs, PeaksGenome, PValue, Quiet, Threads

SHOWN_PAIRS = 15


def motifs(
    peaks: Annotated[list[Path], Argument(metavar="PEAKS", help="Peak files, each named after its factor.")],
    genome: PeaksGenome,
    motifs: Motifs = None,
    pvalue: PValue = None,
    top_peaks: Annotated[int | None, Option(metavar="N", help="Use the N strongest of each file only.")] = None,
    seed: Annotated[int, Option(metavar="N", help="It fixes the shuffles and the vectors.")] = 0,
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path("tfscan-out/motifs"),
    figure_format: FigureFormat = "png",
    force: Force = False,
    threads: Threads = None,
    device: Annotated[str, Option(metavar="auto|cpu", help="This work has no GPU path.")] = "auto",
    quiet: Quiet = False,
) -> None:
    """Find which motifs lie in the peaks of one or many factors, and which of them go together."""
    report = tfscan.motifs(
        peaks,
        genome,
        motifs=motifs,
        pvalue=pvalue,
        top_peaks=top_peaks,
        seed=seed,
        out=out,
        figure_format=figure_format,
        force=force,
        threads=threads,
        device=device,
    )
    leading = [pair for pair in report.pairs if pair.leading]
    stdout.print(
        f"Pairs of motifs that stand out from shuffled DNA, in {report.windows:,} windows: {len(report.pairs):,}"
        + (f", or {len(leading):,} without their look-alikes." if len(leading) < len(report.pairs) else "."),
        soft_wrap=True,
    )
    if leading:
        table = Table("motif", "partner", "windows", "fold", "association", box=None)
        for pair in leading[:SHOWN_PAIRS]:
            table.add_row(pair.motif, pair.partner, f"{pair.windows:,}", f"{pair.fold:.1f}", f"{pair.association:.2f}")
        stdout.print(table)
    say(f"Wrote to {out}: {', '.join(report.files)}")
    say_time_and_memory()
