import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

import tfscan
from tfscan.cli.choice import choose_models
from tfscan.cli.messages import say, say_time_and_memory
from tfscan.cli.options import (
    Architecture,
    Device,
    Factors,
    Flanks,
    Heads,
    Matrices,
    MatrixScore,
    ModelFiles,
    Quiet,
    Threads,
)
from tfscan.core.dna import WINDOW
from tfscan.core.errors import TfscanError
from tfscan.core.progress import progress_bar
from tfscan.core.text import printable


def predict(
    sequences: Annotated[Path, Argument(metavar="SEQUENCES.fa", help="FASTA, plain or gzipped. - is stdin.")],
    tf: Factors = None,
    model: ModelFiles = None,
    head: Heads = None,
    arch: Architecture = "cascade",
    matrix: Matrices = None,
    matrix_score: MatrixScore = "alone",
    flanks: Flanks = None,
    threads: Threads = None,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Score each FASTA record by its best 200-bp window, with flanks beyond its ends, as a table on stdout."""
    models = choose_models(tf, model, head, arch, matrix, matrix_score)
    rows = tfscan.predict(sequences, models, flanks=flanks, threads=threads, device=device)
    factors = [printable(chosen.card.factor) for chosen in models]
    with progress_bar("Scoring", None, "sequences", hidden=sys.stdout.isatty()) as advance:
        for number, record_rows in enumerate(zip(*[rows] * len(models), strict=True)):  # one row for each model
            if not number:
                print(*rows.columns, sep="\t")
            name = printable(record_rows[0].name)
            lines = [
                f"{name}\t{factor}\tNA\tNA\tNA\t{status}\n"
                if logit is None
                else f"{name}\t{factor}\t{start}\t{probability:.6g}\t{logit:.5f}\t{status}\n"
                for factor, (_, _, start, probability, logit, status) in zip(factors, record_rows, strict=True)
            ]
            sys.stdout.write("".join(lines))
            advance(1)
    sys.stdout.flush()
    counts = ", ".join(f"{count:,} {status}" for status, count in rows.statuses.most_common())
    if not rows.statuses["ok"] and not rows.statuses["padded"]:
        raise TfscanError(
            f"Nothing in {sequences} can be scored (rows: {counts}). A record needs {WINDOW} bases of A, C, G and T "
            "in a row, or without `--flanks none`, 20 or more that are all known."
        )
    say(f"Rows: {counts}.")
    say_time_and_memory()
