"""The cache folder, and hidden folders for files that are still being written."""

import fcntl
import os
import shutil
import socket
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

import platformdirs

PARTIAL = ".tfscan-partial-"
ABANDONED_SECONDS = 24 * 3600
PUBLISHING = Lock()  # held while finished files are renamed to their final names

_OWN_PREFIX = f"{PARTIAL}{zlib.crc32(os.fsencode(socket.gethostname())):08x}-"
_in_use: set[Path] = set()


def cache_folder() -> Path:
    return Path(os.environ.get("TFSCAN_CACHE") or platformdirs.user_cache_dir("tfscan"))


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """Yield a hidden temporary folder in `parent`, after removing any that dead runs left there.

    The folder is locked while in use, and the system frees the lock however the process ends.
    """
    for other in parent.glob(f"{PARTIAL}*"):
        with suppress(OSError):  # it is in use, another user's, or just gone
            if _is_abandoned(other):
                shutil.rmtree(other)
    folder = Path(tempfile.mkdtemp(prefix=_OWN_PREFIX, dir=parent))
    try:
        _in_use.add(folder)
        with _opened(folder) as handle:
            with suppress(OSError):  # where nothing can be locked, no other run can take it for abandoned either
                fcntl.flock(handle, fcntl.LOCK_EX)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _in_use.discard(folder)


def discard_staging() -> None:
    """Remove this process's staging folders, when it must exit without unwinding."""
    PUBLISHING.acquire()  # never released, so nothing is published after this
    for folder in _in_use.copy():
        shutil.rmtree(folder, ignore_errors=True)


def _is_abandoned(folder: Path) -> bool:
    files = list(folder.rglob("*"))
    # On many shared file systems, other machines cannot see a lock. And an empty folder may be about to be locked.
    can_tell = files and folder.name.startswith(_OWN_PREFIX)
    if not can_tell and time.time() - max(path.stat().st_mtime for path in (folder, *files)) < ABANDONED_SECONDS:
        return False
    with _opened(folder) as handle:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return True


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield handle
    finally:
        os.close(handle)
