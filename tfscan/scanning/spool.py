"""Scores that wait on disk for their turn to be written."""

import struct
from collections.abc import Generator
from typing import IO

import numpy as np

from tfscan.arrays import Floats, Ints

ScoredBins = tuple[str, Ints, Floats]  # a record, some of its bins, and their (models, bins) probabilities

_HEAD = struct.Struct("=qqq")  # the bytes of the record's name, the bins, and the models


class Spool:
    """For each chunk, the file has its head, its record's name, its bins, and then each model's scores."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def add(self, record: str, bins: Ints, scores: Floats) -> None:
        name = record.encode()
        head = _HEAD.pack(len(name), len(bins), len(scores))
        self._file.write(b"".join([head, name, bins.tobytes(), scores.tobytes()]))

    def replay(self, models: range) -> Generator[ScoredBins, None, None]:
        """The chunks in order, with the scores of some of the models."""
        file = self._file
        file.seek(0)
        while head := file.read(_HEAD.size):
            letters, count, every = _HEAD.unpack(head)
            record, bins = file.read(letters).decode(), np.frombuffer(file.read(8 * count), np.int64)
            file.seek(4 * count * models.start, 1)
            yield record, bins, np.frombuffer(file.read(4 * count * len(models)), np.float32).reshape(-1, count)
            file.seek(4 * count * (every - models.stop), 1)
