"""Random access to a genome. Nothing is read from, or written to, any file beside it."""

import os
import warnings
import weakref
from functools import partial
from pathlib import Path
from typing import Self
from urllib.parse import unquote

import msgspec
import pyfaidx

from tfscan import dna, spans
from tfscan.arrays import Ints
from tfscan.errors import TfscanError
from tfscan.formats import cache
from tfscan.formats.fasta_index import CHROMOSOMES, build_index, indexed_files
from tfscan.formats.inputs import BLOCK, changed_meanwhile


class Genome:
    """Safe to share between threads, but not between forked processes."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_file():
            raise TfscanError(f"{path} is a folder or a pipe. Give the genome as a FASTA or 2bit file.")
        path.open("rb").close()  # so that an unreadable genome is not blamed on the cache
        self.path, status = path, path.stat()
        folder = cache.entry(path, partial(build_index, path))
        fasta, index = indexed_files(path, folder)
        self.chromosomes = msgspec.json.decode((folder / CHROMOSOMES).read_bytes(), type=dict[str, str])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Index file")  # the cache's key vouches for it, whatever the clock
            self._file = pyfaidx.Faidx(
                fasta,
                indexname=index,
                key_function=unquote,
                rebuild=False,
                build_index=False,
            )
        self._stamp = _stamp(os.fstat(self._file.file.fileno()))
        self._close = weakref.finalize(self, self._file.close)
        self.lengths: dict[str, int] = {name: record.rlen for name, record in self._file.index.items()}
        self.version = _stamp(status), hash(tuple(self.lengths.items()))  # for work that opens it again later
        if _stamp(path.stat()) != _stamp(status):  # the index may be the earlier file's
            raise changed_meanwhile(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """So publish results only after this: a file that is written over in place gives a mix of two genomes."""
        has_changed = _stamp(os.fstat(self._file.file.fileno())) != self._stamp
        self._close()
        if has_changed and not failure:
            raise changed_meanwhile(self.path)

    def letters(self, record: str, start: int, end: int) -> bytes:
        """The sequence of [start, end) as written, with N for what lies outside the record."""
        first, last = max(start, 0), min(end, self.lengths[record])
        if first >= last:
            return b"N" * (end - start)
        letters: bytes = self._file.from_file(record, first + 1, last).encode()
        if len(letters) != last - first:
            raise changed_meanwhile(self.path)
        return b"N" * (first - start) + letters + b"N" * (end - last)

    def unknown_spans(self, record: str) -> Ints:
        """Where the record has anything but A, C, G and T."""
        length, found = self.lengths[record], []
        for start in range(0, length, BLOCK):
            bases = dna.encode(self.letters(record, start, min(start + BLOCK, length)))
            found.append(start + spans.of_runs(bases == dna.UNKNOWN))
        return spans.merge(*found)


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
