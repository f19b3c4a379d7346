"""Read users' files, plain or gzipped, within limits that stop a wrong file before it fills the memory."""

import hashlib
import math
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

from isal import igzip, isal_zlib

from tfscan.core.errors import TfscanError
from tfscan.inputs.in_memory import InMemory

BLOCK = 1 << 20
USUAL_PACKING = 4
TWOBIT_ORDERS = {b"\x43\x27\x41\x1a": "<", b"\x1a\x41\x27\x43": ">"}  # byte order, by a file's first bytes

# Formats that cannot be read, keyed by their first bytes after any gzip is undone: what each is, and what to do.
FOREIGN = {
    rb"PK\x03\x04": "a zip archive or an Excel workbook. Unpack it, or save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    rb"\xfd7zXZ": "packed with xz. Unpack it, or pack it with gzip",
    rb"BZh\d1AY": "packed with bzip2. Unpack it, or pack it with gzip",
    rb"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or pack it with gzip",
    rb"\x1f\x8b": "gzipped twice. Unpack it once",
    rb".{257}ustar[\0 ]": "a tar archive. Unpack it",
    rb"\xeb\xf2\x89\x87|\x87\x89\xf2\xeb": "bigBed. Convert it with bigBedToBed",
    rb"\x26\xfc\x8f\x88|\x88\x8f\xfc\x26": (
        "bigWig, a signal track. Call peaks first: from the reads with `macs3 callpeak`, or else with "
        "`bigWigToBedGraph` and then `macs3 bdgpeakcall`"
    ),
    rb"BAM\x01|CRAM[\x01-\x04]": (
        "BAM or CRAM, which hold reads. Call peaks first, as with `macs3 callpeak -t reads.bam -n cells` (add "
        "`-f BAMPE` for paired reads), and give cells_peaks.narrowPeak"
    ),
    rb"RD[XAB]\d\n|X\n\0\0": "R data. Save it with write.table",
    b"|".join(TWOBIT_ORDERS): "2bit, which is read only in place of FASTA, and neither gzipped nor from a pipe",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text. Save it as UTF-8",
}

_GZIP = b"\x1f\x8b"
_BROKEN_GZIP: Any = (igzip.BadGzipFile, EOFError, isal_zlib.error)
_BGZIP_BLOCK = re.compile(rb"\x1f\x8b\x08\x04.{8}BC\x02\0(..)", re.DOTALL)  # captures the block's size minus 1
_LARGEST_BGZIP_BLOCK = 1 << 16


class TextLimit(NamedTuple):
    kind: str
    lines: int
    size: int  # in bytes, unpacked


LONGEST_LINE = 1 << 20  # of BED, or a FASTA header; a line of bases can be any length
LONGEST_VCF_LINE = 1 << 26  # a biobank's genotypes take megabytes
LONGEST_NAME = 4096  # a bigWig pads every chromosome's name to the longest
MOST_RECORDS = 5_000_000
LONGEST_EXAMPLE = 1_000_000  # bases in one training sequence
INTERVALS = TextLimit("peaks and regions", 10_000_000, 2_000_000_000)
MOTIFS = TextLimit("motifs", 2_000_000, 100_000_000)
SHEET = TextLimit("a sheet of experiments", 5000, 10**7)


def read_blocks(path: Path) -> Iterator[bytes]:
    """Yield the file's content in blocks, decompressed. It is read once, so it may be a pipe."""
    with path.open("rb") as file:
        try:
            with igzip.IGzipFile(fileobj=_WholeGzip(file)) if file.peek(1)[:1] == _GZIP[:1] else file as stream:
                block = stream.read(BLOCK)
                for start, verdict in FOREIGN.items():
                    if re.match(start, block, re.DOTALL):
                        raise TfscanError(f"{path} is {verdict}.")
                while block:
                    yield block
                    block = stream.read(BLOCK)
        except _BROKEN_GZIP as error:
            raise TfscanError(f"{path} is truncated or corrupt: its gzip data is broken. Fetch it again.") from error


def read_lines(path: Path, limit: TextLimit) -> Iterator[str]:
    """Yield a file's lines within `limit`, for readers that keep them all in memory.

    Once the caller has accepted the first blocks, a regular file is checked whole, so that a huge one fails early.
    """
    for number, lines in enumerate(split_lines(_within(limit, path), path, LONGEST_LINE)):
        if number == 2 and path.is_file():
            deque(_within(limit, path), maxlen=0)
        yield from (line.decode(errors="replace").removeprefix("\ufeff") for line in lines)


def split_lines(blocks: Iterable[bytes], path: Path, longest: int) -> Iterator[list[bytes]]:
    """Yield, for each block, the lines that it completes, with their line endings."""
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


def size_of(path: Path) -> float:
    """Estimate the unpacked size in bytes. A pipe's size is infinite."""
    if isinstance(path, InMemory):
        return len(path.text) + sum(len(letters) for _, letters in path.records)
    return path.stat().st_size * (USUAL_PACKING if is_gzipped(path) else 1) if path.is_file() else math.inf


def changed_meanwhile(path: Path) -> TfscanError:
    return TfscanError(f"{path} changed while it was being read. Run again once it is complete.")


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == _GZIP


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _WholeGzip(BufferedIOBase):
    """bgzip cut between two blocks is still valid gzip, but lacks the empty block that ends it."""

    def __init__(self, file: BufferedReader) -> None:
        self._file, self._end = file, b""
        if file.seekable():  # then truncation can be found before any work
            start = max(os.fstat(file.fileno()).st_size - _LARGEST_BGZIP_BLOCK, 0)
            self._require_whole(os.pread(file.fileno(), _LARGEST_BGZIP_BLOCK, start))

    def read(self, size: int | None = -1) -> bytes:
        data = self._file.read(size)
        self._end = (self._end + data)[-_LARGEST_BGZIP_BLOCK:]
        if size and not data:
            self._require_whole(self._end)
        return data

    @staticmethod
    def _require_whole(end: bytes) -> None:
        """Raise if bgzip data is truncated. Only the last block counts: `cat` may have put plain gzip after bgzip."""
        block_ends = (block.start() + int.from_bytes(block[1], "little") + 1 for block in _BGZIP_BLOCK.finditer(end))
        if any(block_end >= len(end) for block_end in block_ends) and end[-4:] != bytes(4):
            raise EOFError
