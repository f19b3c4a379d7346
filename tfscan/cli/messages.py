"""The consoles and helpers that commands use to print messages, warnings and tables."""

import logging
import resource
import sys
import time

from rich.console import Console

from tfscan.core.progress import console, stderr_console
from tfscan.core.text import printable

_STARTED = time.monotonic()

PIPED_WIDTH = 160

stdout = Console(markup=False, highlight=False, emoji=False)  # for tables that are a command's result
if not stdout.is_terminal:  # a row should stay on one line for grep
    stdout.width = max(stdout.width, PIPED_WIDTH)


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        (say if record.levelno < logging.WARNING else warn)(record.getMessage())


def say(line: str) -> None:
    console.print(printable(line))


def warn(line: str, style: str | None = None) -> None:
    """Print a warning or an error, even under --quiet."""
    (stderr_console() if console.quiet else console).print(printable(line), style=style)


def say_time_and_memory() -> None:
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    say(f"Done in {time.monotonic() - _STARTED:,.1f} s; peak memory {peak_bytes / 1e6:,.0f} MB.")
