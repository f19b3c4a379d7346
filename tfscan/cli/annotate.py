from pathlib import Path
from typing import Annotated

from typer import Option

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
    Peaks,
    PeaksGenome,
    Precision,
    Quiet,
    Threads,
)


def annotate(
    peaks: Peaks,
    genome: PeaksGenome,
    tf: Factors = None,
    model: ModelFiles = None,
    head: Heads = None,
    arch: Architecture = "cascade",
    matrix: Matrices = None,
    matrix_score: MatrixScore = "alone",
    open_chromatin: OpenChromatin = None,
    direct: Direct = False,
    match_p: MatchP = None,
    calls: Annotated[bool, Option("--calls", help="Give 0 or 1, by each factor's threshold for sites.")] = False,
    min_probability: MinProbability = None,
    precision: Precision = None,
    out: Annotated[
        Path, Option(metavar="FILE", help="Its extension chooses: .tsv, .tsv.gz, .mtx, .mtx.gz or .h5ad. - is stdout.")
    ] = Path("-"),
    force: Force = False,
    threads: Threads = None,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Find which factors bind each peak, as a table with a row for each peak and a column for each factor."""
    annotation = tfscan.annotate(
        peaks,
        choose_models(tf, model, head, arch, matrix, matrix_score),
        genome,
        open_chromatin=open_chromatin,
        direct=direct,
        match_p=match_p,
        calls=calls,
        min_probability=min_probability,
        precision=precision,
        out=out,
        force=force,
        threads=threads,
        device=device,
    )
    if out != Path("-"):
        say(f"Wrote {', '.join(map(str, annotation.files.values()))}")
    say_time_and_memory()
