import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument

import tfscan
from tfscan.cli.choice import choose_models
from tfscan.cli.messages import say, say_time_and_memory
from tfscan.cli.options import Architecture, Device, Factors, Heads, ModelFiles, Quiet, Threads
from tfscan.dna import WINDOW
from tfscan.errors import TfscanError
from tfscan.progress import progress_bar
from tfscan.text import printable


def predict(
    sequences: Annotated[Path, Argument(metavar="SEQUENCES.fa", help="FASTA, plain or gzipped. - is stdin.")],
    tf: Factors = None,
    model: ModelFiles = None,
    head: Heads = None,
    arch: Architecture = "cascade",
    threads: Threads = None,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Score each FASTA record by its best 200-bp window, as a table on stdout."""
    statuses = Counter[str]()
    rows = tfscan.predict(
        sequences, choose_models(tf or [], model or [], head or [], arch), threads=threads, device=device
    )
    with progress_bar("Scoring", None, "rows", hidden=sys.stdout.isatty()) as advance:
        for row in rows:
            if not statuses:
                print(*row._fields, sep="\t")
            numbers = f"{row.start}\t{row.probability:.6g}\t{row.logit:.5f}" if row.status == "ok" else "NA\tNA\tNA"
            sys.stdout.write(f"{printable(row.name)}\t{printable(row.tf)}\t{numbers}\t{row.status}\n")
            statuses[row.status] += 1
            advance(1)
    sys.stdout.flush()
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    if not statuses["ok"]:
        raise TfscanError(
            f"Nothing in {sequences} can be scored (rows: {counts}). A record needs {WINDOW} bases of A, C, G and T "
            "in a row: extend it with its flanks in the genome."
        )
    say(f"Rows: {counts}.")
    say_time_and_memory()
