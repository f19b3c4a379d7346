"""Ctrl-C, SIGTERM and SIGHUP end a command at once, and leave no partial file."""

import os
import signal
import sys
import time
from threading import Thread
from typing import NoReturn

from tfscan.core.folders import discard_staging

GRACE_SECONDS = 1
SHOW_CURSOR = b"\x1b[?25h\n"  # a progress bar hides it


def stop_on_signals() -> None:
    """Make a signal raise SystemExit in the main thread.

    If that thread is held up, in a library or by its workers, a watcher thread ends the process.
    """
    heard, tell = os.pipe()
    os.set_blocking(tell, False)
    signal.set_wakeup_fd(tell, warn_on_full_buffer=False)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # an ignored signal stays ignored, as nohup expects
            signal.signal(number, _unwind)
    Thread(target=_watch, args=(heard,), daemon=True).start()


def _unwind(number: int, _: object) -> NoReturn:
    sys.exit(128 + number)


def _watch(heard: int) -> NoReturn:
    while signal.getsignal(number := os.read(heard, 1)[0]) is not _unwind:
        pass
    time.sleep(GRACE_SECONDS)
    try:
        discard_staging()
        if os.isatty(2):
            os.write(2, SHOW_CURSOR)
    finally:
        os._exit(128 + number)
