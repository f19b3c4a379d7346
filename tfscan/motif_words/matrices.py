"""A motif library as numbers: what a scan needs of it, and what a model file keeps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from tfscan.core.arrays import Floats, Ints

PREFIX = "motif_"  # starts the names of the library's tensors in a model file
MOST_MATRICES = 10_000


@dataclass(frozen=True)
class Matrices:
    """A library's matrices. Scores are integers, so a sum is the same in any order, and so on either strand."""

    scores: Ints  # (matrices, widest, ACGT), in steps, with zeros past a matrix's width
    widths: Ints
    thresholds: Ints  # the least score of a match
    patterns: Ints  # the word that a match stands for

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Floats]) -> Self:
        return cls(*(tensors[PREFIX + field.name].astype(np.int64) for field in fields(cls)))

    def tensors(self) -> dict[str, Floats]:
        return {PREFIX + name: values.astype(np.float32) for name, values in vars(self).items()}

    def are_valid(self, patterns: int) -> bool:
        """Whether every matrix has a width that fits the scores tensor, and a pattern index below `patterns`."""
        has_width = (self.widths >= 1) & (self.widths <= self.scores.shape[1])
        return bool((has_width & (self.patterns >= 0) & (self.patterns < patterns)).all())

    def both_strands(self) -> Iterator[tuple[Ints, int, int]]:
        """The (width, ACGT) scores, threshold and pattern of each matrix, and then of its reverse complement."""
        columns = (self.widths, self.thresholds, self.patterns)
        for scores, (width, threshold, pattern) in zip(self.scores, np.transpose(columns).tolist(), strict=True):
            yield scores[:width], threshold, pattern
            yield scores[:width][::-1, ::-1], threshold, pattern


def tensor_shapes(matrices: int, widest: int) -> dict[str, tuple[int, ...]]:
    return {PREFIX + field.name: (matrices,) for field in fields(Matrices)} | {f"{PREFIX}scores": (matrices, widest, 4)}
