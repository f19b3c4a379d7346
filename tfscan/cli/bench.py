from typing import Annotated

import msgspec
from rich.table import Table
from typer import Option

import tfscan
from tfscan.cli.choice import choose_models
from tfscan.cli.messages import stdout
from tfscan.cli.options import (
    AnyArchitecture,
    Device,
    Factors,
    Heads,
    Matrices,
    MatrixScore,
    ModelFiles,
    Quiet,
    Stride,
    Threads,
)
from tfscan.core.text import printable
from tfscan.models.library import BUNDLED_ARCHITECTURES, bundled_models, deepd2v_factors
from tfscan.models.model import Model


def bench(
    tf: Factors = None,
    model: ModelFiles = None,
    head: Heads = None,
    arch: AnyArchitecture = None,
    matrix: Matrices = None,
    matrix_score: MatrixScore = "alone",
    stride: Stride = 50,
    threads: Threads = None,
    device: Device = "auto",
    as_json: Annotated[bool, Option("--json", help="Print the rows as a JSON list.")] = False,
    quiet: Quiet = False,
) -> None:
    """Time each engine on this machine, with the bundled CTCF models unless others are named."""
    factors, kinds = tf or ([] if model or matrix else ["CTCF"]), [arch] if arch else list(BUNDLED_ARCHITECTURES)
    models = [bundled for kind in kinds for bundled in _bundled(factors, kind, is_asked=bool(arch))]
    if model or head or matrix:
        models += choose_models(None, model, head, arch or "cascade", matrix, matrix_score)
    speeds = tfscan.bench(models, stride=stride, threads=threads, device=device)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode([speed._asdict() for speed in speeds])).decode())
        return
    table = Table("model", "device", "engine", "windows/s", "Mb/s", "human genome", box=None)
    for column in table.columns[3:]:
        column.justify = "right"
    for speed in speeds:
        rates = (f"{speed.windows_per_second:,.0f}", f"{speed.megabases_per_second:,.2f}")
        name = f"{printable(speed.tf)} ({speed.architecture})"
        table.add_row(name, speed.device, speed.engine, *rates, _duration(speed.human_genome_seconds))
    footnote = f"Stride {stride}, threads {speeds[0].threads}. A scan takes each model's first engine."
    stdout.print(table, footnote)


def _bundled(factors: list[str], arch: str, is_asked: bool) -> list[Model]:
    """Load the factors' bundled models. Factors without a deepd2v model are skipped, unless --arch asked for it."""
    if arch == "deepd2v" and factors and not is_asked:
        factors = [model.card.factor for model in bundled_models(tf=factors) if model.card.factor in deepd2v_factors()]
    return bundled_models(arch, factors) if factors else []


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
