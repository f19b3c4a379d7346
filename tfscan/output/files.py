"""Write results so that a final name never holds a partial file."""

import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from tfscan.core.errors import TfscanError, UsageError
from tfscan.core.folders import PUBLISHING, staging_folder
from tfscan.core.text import a_few
from tfscan.inputs.in_memory import InMemory

LONGEST_STEM = 200  # bytes; file systems allow 255
STDOUT = Path("-")
FIGURE_FORMATS = ("png", "pdf", "svg")

log = logging.getLogger(__name__)


def file_stem(name: str) -> str:
    """Turn a user's text into the stem of a file name that can neither leave its folder nor be hidden in it."""
    stem = re.sub(r"^[.-]|[^\w.+()-]", "_", name)
    return stem.encode()[:LONGEST_STEM].decode(errors="ignore")


def check_figure_format(name: str) -> None:
    if name not in FIGURE_FORMATS:
        raise UsageError(f"--figure-format must be png, pdf or svg, not {name!r}.")


def earlier_figures(witness: Path, stems: Iterable[str], targets: Collection[Path] = ()) -> list[Path]:
    """Find an earlier run's figures, in any format, that are not among the new `targets`.

    `witness` is a file that such a run writes. If it is missing, files with these names are someone else's.
    """
    named = (witness.with_name(f"{stem}.{kind}") for stem in stems for kind in FIGURE_FORMATS)
    return [path for path in named if path.exists() and path not in targets] if witness.exists() else []


def check_targets(targets: Sequence[Path], inputs: Sequence[Path], force: bool) -> None:
    """Refuse, before the work starts, output paths that could not be written after it."""
    sources = _identities(inputs)  # also reports a missing input before a genome is indexed
    if list(targets) == [STDOUT]:
        return
    if any(STDOUT in target.parents for target in targets):
        raise UsageError("--out - means stdout, but this writes several files. Give a folder.")
    for target in filter(Path.exists, targets):
        if _identity(target) in sources:
            raise UsageError(f"{target} is one of the inputs, and a result would replace it. Choose another --out.")
    _refuse_existing(targets, force)
    for folder in {target.parent for target in targets}:
        existing = next(parent for parent in (folder, *folder.parents) if os.path.lexists(parent))
        try:
            with staging_folder(existing):
                pass
        except OSError as error:
            raise TfscanError(f"Cannot write in {folder}: {error.strerror}. Choose another --out.") from error


def left_over(earlier: Iterable[Path], inputs: Sequence[Path], force: bool) -> list[Path]:
    """List the earlier results that `--force` will remove, as they would be mistaken for the new run's."""
    sources = _identities(inputs)
    found = [path for path in earlier if path.is_file() and _identity(path) not in sources]
    _refuse_existing(found, force)
    return found


@contextmanager
def staged(targets: Sequence[Path], force: bool, outdated: Sequence[Path] = ()) -> Iterator[dict[Path, Path]]:
    """Map targets in one folder to temporary paths. On success, rename those into place and remove `outdated`."""
    is_stdout = list(targets) == [STDOUT]
    folder = Path(tempfile.gettempdir()) if is_stdout else targets[0].parent
    folder.mkdir(parents=True, exist_ok=True)
    with staging_folder(folder) as staging:
        drafts = {target: staging / f"{number}.part" for number, target in enumerate(targets)}
        try:
            yield drafts
            for draft in drafts.values():
                flush_to_disk(draft)
        except OSError as error:
            error.filename = error.filename or str(folder)  # a failed write names no file
            raise
        if is_stdout:
            return _print_bytes(drafts[STDOUT])
        _refuse_existing(targets, force)  # another run may have finished meanwhile
        with PUBLISHING:
            try:
                _publish(drafts, outdated)
            except (KeyboardInterrupt, SystemExit):  # too late to keep the earlier results
                _publish({target: draft for target, draft in drafts.items() if draft.exists()}, outdated)
                raise
    if outdated:
        log.info(f"Removed what belonged to the results that were replaced: {a_few(list(map(str, outdated)))}.")


def _print_bytes(path: Path) -> None:
    sys.stdout.flush()
    with path.open("rb") as file:
        shutil.copyfileobj(file, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _publish(drafts: Mapping[Path, Path], outdated: Sequence[Path]) -> None:
    """Rename the drafts into place. A JSON file vouches for the files before it, so old ones are removed first."""
    for path in (*(target for target in list(drafts)[1:] if target.suffix == ".json"), *outdated):
        path.unlink(missing_ok=True)
    for target, draft in drafts.items():
        draft.replace(target)


def json_bytes(record: object) -> bytes:
    """Encode a record as indented JSON, with paths made absolute."""
    text = msgspec.json.encode(record, enc_hook=lambda path: bytes(path.absolute()).decode(errors="replace"))
    return msgspec.json.format(text) + b"\n"


def flush_to_disk(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def _identities(inputs: Sequence[Path]) -> set[tuple[int, int]]:
    return {_identity(path) for path in inputs if not isinstance(path, InMemory)}


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _refuse_existing(targets: Iterable[Path], force: bool) -> None:
    for target in targets:
        if target.exists() and not target.is_file():
            raise TfscanError(f"{target} exists and is not a regular file. Choose another --out.")
        if os.path.lexists(target) and not force:
            raise TfscanError(f"{target} already exists. Use --force to replace it, or choose another --out.")
