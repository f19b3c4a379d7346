"""The `tfscan` command, and the one place where errors become messages and exit codes."""

import atexit
import gc
import io
import logging
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from tfscan import __version__
from tfscan.cli.annotate import annotate
from tfscan.cli.bench import bench
from tfscan.cli.enrich import enrich
from tfscan.cli.evaluate import evaluate
from tfscan.cli.explain import explain
from tfscan.cli.messages import LogHandler, warn
from tfscan.cli.models import models
from tfscan.cli.motifs import motifs
from tfscan.cli.options import Command
from tfscan.cli.predict import predict
from tfscan.cli.scan import scan
from tfscan.cli.train import train
from tfscan.cli.variants import variants
from tfscan.core.errors import TfscanError, UsageError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (scan, annotate, enrich, train, evaluate, predict, variants, explain, motifs, models, bench):
    app.command(cls=Command)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tfscan {__version__}")
        raise typer.Exit


@app.callback()
def _top_level(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Learn where a transcription factor binds from ChIP-seq peaks, and scan whole genomes for it."""


def run() -> None:
    """Run the command line. Typer itself exits with status 2 on bad options, and quietly on a closed pipe."""
    # Garbage collection over numba's many long-lived objects, on import and at exit, took a quarter of a short scan.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Escape characters that the locale cannot encode, so that they do not cut a table short.
        # Buffer even under PYTHONUNBUFFERED, which would cost a system call for each row.
        sys.stdout.reconfigure(errors="backslashreplace", write_through=False)
    log = logging.getLogger("tfscan")
    log.setLevel(logging.INFO)
    log.addHandler(LogHandler())
    if not os.environ.get("TFSCAN_TRACEBACK"):
        for name in ("distributed.client", "distributed.batched"):  # Dask logs tracebacks of errors that it also raises
            logging.getLogger(name).disabled = True
    try:
        try:
            app(prog_name="tfscan")
        finally:
            _flush_stdout()
    except Exception as error:
        if os.environ.get("TFSCAN_TRACEBACK"):
            raise
        warn(f"Error: {_describe(error)}", style="red")
        sys.exit(2 if isinstance(error, UsageError) else 1)


def _flush_stdout() -> None:
    """Flush stdout now: if that were left to Python's exit, a full disk would give a traceback and status 120."""
    try:
        print(end="", flush=True)  # unlike sys.stdout.flush(), this works in a process without a stdout
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()
        if not isinstance(error, BrokenPipeError):
            raise


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # after a freeze, Triton would report all of its objects as leaks
        gc.freeze()


def _describe(error: Exception) -> str:
    if isinstance(error, TfscanError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory."
    return f"{type(error).__name__}: {error}. Set TFSCAN_TRACEBACK=1 to see where, and please report it."
