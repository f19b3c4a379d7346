"""Random access to a genome. Nothing is read from, or written to, any file beside it."""

import os
import weakref
from functools import partial
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numba import types, uint64

from tfscan.core import dna, spans
from tfscan.core.arrays import Bases, Ints
from tfscan.core.compiled import entry_point
from tfscan.core.errors import TfscanError
from tfscan.genome import cache
from tfscan.genome.index import CHROMOSOMES, build_index, indexed_files, read_index
from tfscan.inputs.files import BLOCK, changed_meanwhile

BASES_PER_READ = 1 << 15
LONGEST_LINE_BREAK = 2
OUTSIDE = ord("N")
COMPLETE = -1

_pread: Any = types.ExternalFunction("pread", types.intp(types.intc, types.uintp, types.uintp, types.int64))
_AS_WRITTEN = np.arange(256, dtype=np.uint8)
_AS_BASES = dna.encode(_AS_WRITTEN.tobytes())


@entry_point
def read_stretches(descriptor: int, layouts: Ints, stretches: Ints, codes: Bases, out: Bases) -> int:
    """Fill `out` with the `codes` of the letters. Return COMPLETE, or the file offset where a read fell short.

    `layouts` has the numeric columns of the index. A row of `stretches` is a chromosome's number, a start and an end.
    """
    raw, done = np.empty(min(len(out), BASES_PER_READ) * (1 + LONGEST_LINE_BREAK), np.uint8), 0
    for row in range(len(stretches)):
        record, start, end = stretches[row]
        length, offset, line_bases, line_bytes = layouts[record]
        region, done = out[done : done + end - start], done + end - start
        if start < 0 or end > length:
            region[:] = codes[OUTSIDE]
        for first in range(max(start, 0), min(end, length), BASES_PER_READ):
            last, line_break = min(first + BASES_PER_READ, end, length) - 1, line_bytes - line_bases
            first_byte = first + first // line_bases * line_break
            size = last + last // line_bases * line_break + 1 - first_byte
            found = _pread(np.int32(descriptor), raw.ctypes.data, uint64(size), offset + first_byte)
            if found != size:
                return int(offset + first_byte + max(found, 0))
            source, target, in_line = 0, first - start, line_bases - first % line_bases
            while source < size:
                count = min(in_line, size - source)
                for at in range(count):
                    region[uint64(target + at)] = codes[raw[uint64(source + at)]]
                source, target, in_line = source + count + line_break, target + count, line_bases
    return COMPLETE


class Genome:
    """An indexed FASTA or 2bit genome. It is safe to share between threads, but not between forked processes."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_file():
            raise TfscanError(f"{path} is a folder or a pipe. Give the genome as a FASTA or 2bit file.")
        path.open("rb").close()  # so that an unreadable genome is not blamed on the cache
        self.path, status = path, path.stat()
        folder = cache.entry(path, partial(build_index, path))
        fasta, index = indexed_files(path, folder)
        self.chromosomes = msgspec.json.decode((folder / CHROMOSOMES).read_bytes(), type=dict[str, str])
        self.records, self._layouts = read_index(index)
        self._file = fasta.open("rb", buffering=0)
        self._stamp = _stamp(os.fstat(self._file.fileno()))
        self._close = weakref.finalize(self, self._file.close)
        self.numbers = {record: number for number, record in enumerate(self.records)}
        self.lengths: dict[str, int] = dict(zip(self.records, self._layouts[:, 0].tolist(), strict=True))
        self.version = _stamp(status), hash(tuple(self.lengths.items()))  # for work that opens it again later
        if _stamp(path.stat()) != _stamp(status):  # the index may describe the file as it was before
            raise changed_meanwhile(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """Close the genome, and raise if its file changed while it was open.

        Publish results only after this: a file that is overwritten in place gives a mix of two genomes.
        """
        has_changed = _stamp(os.fstat(self._file.fileno())) != self._stamp
        self._close()
        if has_changed and not failure:
            raise changed_meanwhile(self.path)

    def letters(self, record: str, start: int, end: int) -> bytes:
        """Read [start, end) as written in the file, with N for positions outside the chromosome."""
        stretch = np.array([(self.numbers[record], start, max(start, end))], np.int64)
        return self._read(stretch, max(end - start, 0), _AS_WRITTEN).tobytes()

    def bases(self, records: Ints | int, starts: Ints, ends: Ints, as_written: bool = False) -> Bases:
        """Read many regions end to end, as base codes or, if `as_written`, as letters. `records` are from `numbers`."""
        stretches = np.empty((len(starts), 3), np.int64)
        stretches[:, 0], stretches[:, 1], stretches[:, 2] = records, starts, np.maximum(starts, ends)
        return self._read(stretches, int((stretches[:, 2] - starts).sum()), _AS_WRITTEN if as_written else _AS_BASES)

    def _read(self, stretches: Ints, size: int, codes: Bases) -> Bases:
        out = np.empty(size, np.uint8)
        if (place := read_stretches(self._file.fileno(), self._layouts, stretches, codes, out)) != COMPLETE:
            os.pread(self._file.fileno(), 1, place)  # raises the system's own error, if there was one
            raise changed_meanwhile(self.path)
        return out

    def unknown_spans(self, record: str) -> Ints:
        """Return the spans where the chromosome has anything but A, C, G and T."""
        length, found = self.lengths[record], []
        for start in range(0, length, BLOCK):
            bases = self.bases(self.numbers[record], np.array([start]), np.array([min(start + BLOCK, length)]))
            found.append(start + spans.of_runs(bases == dna.UNKNOWN))
        return spans.merge(*found)


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
