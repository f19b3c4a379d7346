"""Stream UCSC's 2bit. No library reads both byte orders and the 64-bit offsets of genomes over 16 Gb."""

import struct
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tfscan import spans
from tfscan.arrays import Flags, Ints
from tfscan.errors import TfscanError
from tfscan.formats.inputs import BLOCK, TWOBIT_ORDERS

# A byte holds four bases, the first in its highest bits.
_LETTERS = np.frombuffer(b"".join(map(bytes, product(b"TCAG", repeat=4))), np.uint32)


def is_twobit(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) in TWOBIT_ORDERS


def read_twobit(path: Path) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Each record's name and its letters in blocks, with N and lower case as in the FASTA that it was made from."""
    with path.open("rb") as file:
        reader = _Reader(file, path)
        version, count, _ = reader.numbers(3).tolist()
        if version > 1:
            raise TfscanError(f"{path} is 2bit of the unknown version {version}. Convert it with twoBitToFa.")
        offset = struct.Struct(reader.order + "IQ"[version])
        index = []
        for _ in range(count):
            name = reader.exactly(reader.exactly(1)[0])
            index.append((name, offset.unpack(reader.exactly(offset.size))[0]))
        for name, start in index:
            if len(name.split()) != 1 or start > reader.size:
                raise reader.damaged()
            file.seek(start)
            yield name.strip().decode("utf-8", "backslashreplace"), reader.letters()


class _Reader:
    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file, self._path = file, path
        self.size, self.order = path.stat().st_size, TWOBIT_ORDERS[file.read(4)]

    def damaged(self) -> TfscanError:
        return TfscanError(f"{self._path} is truncated or corrupt: its 2bit data is broken. Fetch it again.")

    def exactly(self, size: int) -> bytes:
        if size > self.size or len(data := self._file.read(size)) < size:
            raise self.damaged()
        return data

    def numbers(self, count: int) -> Ints:
        return np.frombuffer(self.exactly(4 * count), f"{self.order}u4").astype(np.int64)

    def letters(self) -> Iterator[bytes]:
        length, unknown, masked, _ = int(self.numbers(1)[0]), self._spans(), self._spans(), self.numbers(1)
        for start in range(0, length, 4 * BLOCK):
            end = min(start + 4 * BLOCK, length)
            packed = np.frombuffer(self.exactly(-((start - end) // 4)), np.uint8)
            letters = _LETTERS.take(packed).view(np.uint8)[: end - start]
            letters[_covered(unknown, start, end)] = ord("N")
            letters |= _covered(masked, start, end).view(np.uint8) * np.uint8(ord("a") - ord("A"))
            yield letters.tobytes()

    def _spans(self) -> Ints:
        starts, sizes = self.numbers(2 * int(self.numbers(1)[0])).reshape(2, -1)
        return spans.merge(np.column_stack([starts, starts + sizes]))


def _covered(own: Ints, start: int, end: int) -> Flags:
    lengths = np.diff(spans.clip(own, start, end).ravel(), prepend=start, append=end)
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
