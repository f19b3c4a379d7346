"""The bytes of users' files, plain or gzipped."""

import gzip
import hashlib
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from io import BufferedIOBase, BufferedReader
from pathlib import Path

import pysam

from tfscan.errors import TfscanError
from tfscan.formats.limits import LONGEST_LINE, TextLimit

BLOCK = 1 << 20

_BGZIP_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")

pysam.set_verbosity(0)  # htslib's own messages would only repeat ours


def read_blocks(path: Path) -> Iterator[bytes]:
    """The file's content, decompressed. It is read once, so it may be a pipe."""
    with path.open("rb") as file:
        cut_short = TfscanError(f"{path} is truncated or corrupt: its gzip data is broken. Fetch it again.")
        if file.seekable() and _lacks_bgzip_end(path):
            raise cut_short
        try:
            with _decompressed(file) as stream:
                while block := stream.read(BLOCK):
                    yield block
        except (OSError, EOFError, zlib.error) as error:
            raise cut_short from error


def read_lines(path: Path, limit: TextLimit) -> Iterator[str]:
    """For readers that keep what they read. Once its first block proves right, a file is measured as a whole."""
    for number, lines in enumerate(split_lines(_within(limit, path), path, LONGEST_LINE)):
        if number == 2 and path.is_file():
            deque(_within(limit, path), maxlen=0)
        yield from (line.decode("utf-8-sig", "replace") for line in lines)


def split_lines(blocks: Iterable[bytes], path: Path, longest: int) -> Iterator[list[bytes]]:
    """The lines that each block completes, with their ends."""
    rest, done = b"", 0
    for block in blocks:
        *lines, rest = (rest + block).splitlines(keepends=True) or [b""]
        for number, line in ((1, lines[0] if lines else b""), (len(lines) + 1, rest)):  # no other is over a block long
            if len(line) > longest:
                raise TfscanError(f"{path}, line {done + number}: over {longest:,} bytes. Is it the right file?")
        done += len(lines)
        yield lines
    yield [rest]


def _within(limit: TextLimit, path: Path) -> Iterator[bytes]:
    lines = size = 0
    for block in read_blocks(path):
        lines, size = lines + (block.count(b"\n") or block.count(b"\r")), size + len(block)
        if lines > limit.lines or size > limit.size:
            past = f"{limit.lines:,} lines" if lines > limit.lines else f"{limit.size:,} bytes"
            raise TfscanError(f"{path} has over {past}, which is the limit for {limit.kind}. Is it the right file?")
        yield block


def changed_meanwhile(path: Path) -> TfscanError:
    return TfscanError(f"{path} changed while it was being read. Run again once it is complete.")


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == _BGZIP_END[:2]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _decompressed(file: BufferedReader) -> pysam.BGZFile | BufferedIOBase:
    """pysam is the faster, but it crashes on a path that it cannot open, and hangs on reopening a named pipe."""
    if file.seekable():
        return pysam.BGZFile(f"/dev/fd/{file.fileno()}", "rb", None)
    return gzip.GzipFile(fileobj=_GzipPipe(file)) if file.peek(1)[:1] == _BGZIP_END[:1] else file


class _GzipPipe(BufferedIOBase):
    """Makes the check of `_lacks_bgzip_end` once the end arrives."""

    def __init__(self, pipe: BufferedReader) -> None:
        self._pipe, self._start, self._end = pipe, b"", b""

    def read(self, size: int | None = -1) -> bytes:
        data = self._pipe.read(size)
        self._start, self._end = self._start + data[: 16 - len(self._start)], (self._end + data)[-len(_BGZIP_END) :]
        if size and not data and _is_bgzip(self._start) and self._end != _BGZIP_END:
            raise EOFError
        return data


def _is_bgzip(start: bytes) -> bool:
    return start[:4] == _BGZIP_END[:4] and start[12:16] == _BGZIP_END[12:16]


def _lacks_bgzip_end(path: Path) -> bool:
    """bgzip writes whole blocks, so a file cut short can still be valid gzip."""
    with path.open("rb") as file:
        start = file.read(16)
        file.seek(max(0, path.stat().st_size - len(_BGZIP_END)))
        return _is_bgzip(start) and file.read() != _BGZIP_END
