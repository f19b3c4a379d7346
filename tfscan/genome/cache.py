"""The cache of genomes: each one's index, its plain copy if it needs one, and data derived from it."""

import atexit
import hashlib
import logging
import os
import re
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from tfscan.core.errors import TfscanError
from tfscan.core.folders import cache_folder, staging_folder
from tfscan.inputs.files import changed_meanwhile
from tfscan.output.files import flush_to_disk

DEFAULT_GIGABYTES = 20
IN_USE_SECONDS = 60  # an entry touched this lately may be about to be opened by another run
SEAL = "seal"

_LAYOUT_VERSION = 2

log = logging.getLogger(__name__)


def entry(source: Path, fill: Callable[[Path], None], topic: str = "") -> Path:
    """Return the cache folder for a `topic` of `source` as it is now. `fill` writes it if it is missing or damaged."""
    root, key, limit = cache_folder() / "genomes", _key(source, topic), _limit()
    if not _is_intact(root / key):
        root = _writable(root)
    folder = root / key
    if _is_intact(folder):
        with suppress(OSError):  # a shared cache may be read-only
            os.utime(folder)
        return folder
    try:
        with staging_folder(root) as staging:
            draft = staging / "entry"
            draft.mkdir()
            fill(draft)
            if _key(source, topic) != key:
                raise changed_meanwhile(source)
            _publish(draft, folder)
    except OSError as error:
        raise TfscanError(
            f"Cannot write to the cache folder {root}: {error.strerror}. Set TFSCAN_CACHE to another folder."
        ) from error
    _trim(root, limit)
    return folder


def forget(source: Path) -> None:
    """Remove the cached index and copy of a file that is about to be deleted."""
    _discard(cache_folder() / "genomes" / _key(source))


def _key(source: Path, topic: str = "") -> str:
    status = source.stat()
    identity = (_LAYOUT_VERSION, source.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(f"{identity!r}{topic}".encode()).hexdigest()[:32]


def _limit() -> float:
    setting = os.environ.get("TFSCAN_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return float(setting) * 1e9
    except ValueError:
        raise TfscanError(f"TFSCAN_CACHE_GB is {setting!r}. Set it to a number of gigabytes.") from None


def _writable(root: Path) -> Path:
    try:
        root.mkdir(parents=True, exist_ok=True)
        with staging_folder(root):
            return root
    except OSError as error:
        return _stand_in(root, error.strerror)


@cache
def _stand_in(root: Path, cause: str) -> Path:
    """Warn that the cache is not writable, and return a temporary folder that lasts as long as this process."""
    log.warning(
        f"Cannot write to the cache folder {root} ({cause}), so every run indexes and compiles anew. "
        "Set TFSCAN_CACHE to another folder."
    )
    lifetime = ExitStack()
    atexit.register(lifetime.close)
    return lifetime.enter_context(staging_folder(Path(tempfile.gettempdir())))


def _seal(folder: Path) -> bytes:
    """Fingerprint an entry. The fingerprint changes when a file is purged, truncated or written to."""
    files = {file.name: file.stat() for file in sorted(folder.iterdir()) if file.name != SEAL}
    return repr([(name, status.st_size, status.st_mtime_ns) for name, status in files.items()]).encode()


def _is_intact(folder: Path) -> bool:
    try:
        return (folder / SEAL).read_bytes() == _seal(folder)
    except OSError:
        return False


def _publish(draft: Path, folder: Path) -> None:
    for file in draft.iterdir():
        flush_to_disk(file)
    (draft / SEAL).write_bytes(_seal(draft))
    if folder.exists() and not _is_intact(folder):
        _discard(folder)
    try:
        draft.rename(folder)
    except OSError:
        if not _is_intact(folder):  # otherwise another run was first, with the same files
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
