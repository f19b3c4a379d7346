"""The user's cache folder, which holds each genome's index and, where needed, a plain copy."""

import hashlib
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from tfscan.errors import TfscanError
from tfscan.formats.inputs import changed_meanwhile
from tfscan.formats.outputs import flush_to_disk
from tfscan.formats.staging import staging_folder

DEFAULT_GIGABYTES = 20
IN_USE_SECONDS = 60  # an entry touched this lately may be about to be opened by another run

_LAYOUT_VERSION = 1


def cache_folder() -> Path:
    return Path(os.environ.get("TFSCAN_CACHE") or platformdirs.user_cache_dir("tfscan"))


def entry(source: Path, fill: Callable[[Path], None], is_complete: Callable[[Path], bool]) -> Path:
    """The folder kept for `source` as it is now. If there is none, `fill` makes its files."""
    root = cache_folder() / "genomes"
    limit = _limit()
    folder = root / _key(source)
    if is_complete(folder):
        with suppress(OSError):  # a shared cache may be read-only
            os.utime(folder)
        return folder
    try:
        root.mkdir(parents=True, exist_ok=True)
        with staging_folder(root) as staging:
            draft = staging / "entry"
            draft.mkdir()
            fill(draft)
            if _key(source) != folder.name:
                raise changed_meanwhile(source)
            if folder.exists() and not is_complete(folder):  # scratch space is purged file by file
                _discard(folder)
            _publish(draft, folder)
    except OSError as error:
        raise TfscanError(
            f"Cannot write to the cache folder {root}: {error.strerror}. Set TFSCAN_CACHE to another folder."
        ) from error
    _trim(root, limit)
    return folder


def forget(source: Path) -> None:
    """For a file that is about to be deleted."""
    _discard(cache_folder() / "genomes" / _key(source))


def _key(source: Path) -> str:
    status = source.stat()
    identity = (_LAYOUT_VERSION, source.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]


def _limit() -> float:
    setting = os.environ.get("TFSCAN_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return float(setting) * 1e9
    except ValueError:
        raise TfscanError(f"TFSCAN_CACHE_GB is {setting!r}. Set it to a number of gigabytes.") from None


def _publish(draft: Path, folder: Path) -> None:
    for file in draft.iterdir():
        flush_to_disk(file)
    try:
        draft.rename(folder)
    except OSError:
        if not folder.is_dir():  # otherwise another run was first, with the same files
            raise


def _trim(root: Path, limit: float) -> None:
    """Remove the least recently used entries beyond the limit. Touches only folders that tfscan made."""
    entries = []
    for folder in root.iterdir():
        with suppress(OSError):  # another run may be trimming too
            idle = time.time() - folder.stat().st_mtime
            if re.fullmatch("[0-9a-f]{32}", folder.name):
                entries.append((idle, sum(file.stat().st_size for file in folder.iterdir()), folder))
    used = 0
    for rank, (idle, size, folder) in enumerate(sorted(entries)):
        used += size
        if used > limit and rank > 0 and idle > IN_USE_SECONDS:
            _discard(folder)


def _discard(folder: Path) -> None:
    with suppress(OSError), staging_folder(folder.parent) as bin_folder:
        folder.rename(bin_folder / "entry")  # so that no run sees half an entry
