"""What the commands say on stderr."""

import logging
import resource
import sys
import time

from tfscan.progress import console
from tfscan.text import printable

_STARTED = time.monotonic()


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def say(line: str, style: str | None = None) -> None:
    console.print(printable(line), style=style)


def say_time_and_memory() -> None:
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    say(f"Done in {time.monotonic() - _STARTED:,.1f} s; peak memory {peak_bytes / 1e6:,.0f} MB.")
