"""The windows that a model is trained and evaluated on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tfscan.core import dna
from tfscan.core.arrays import Bases, Flags, Floats, Ints
from tfscan.engines.engine import Engine, score_all

MAX_SHIFT = dna.SUMMIT_REACH


@dataclass(frozen=True)
class Windows:
    """Windows into one array of bases. Each may move `slack` bases to the left and right and keep its label."""

    bases: Bases
    starts: Ints
    slack: NDArray[np.int8]  # (windows, 2)

    @classmethod
    def from_padded(cls, rows: Bases) -> Self:
        """Build from rows with MAX_SHIFT extra bases on each side. A shift stops at the first unknown base."""
        flanks = np.stack([rows[:, :MAX_SHIFT][:, ::-1], rows[:, -MAX_SHIFT:]], axis=1)
        slack = np.logical_and.accumulate(flanks < dna.UNKNOWN, axis=2).sum(axis=2, dtype=np.int8)
        return cls(rows.ravel(), np.arange(len(rows)) * rows.shape[1] + MAX_SHIFT, slack)

    @classmethod
    def from_bare(cls, rows: Bases) -> Self:
        """Build from rows whose flanks are unknown. A shift rotates the row, which keeps its base composition."""
        return cls.from_padded(np.pad(rows, [(0, 0), (MAX_SHIFT, MAX_SHIFT)], mode="wrap"))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Ints | Flags) -> Self:
        return type(self)(self.bases, self.starts[chosen], self.slack[chosen])

    def rows(self) -> Bases:
        return dna.windows(self.bases, self.starts)

    def draw_starts(self, count: int, random: np.random.Generator) -> Ints:
        chosen = random.integers(len(self), size=count)
        left, right = self.slack[chosen].T
        starts: Ints = self.starts[chosen] + random.integers(-left, right, endpoint=True)
        return starts

    def draw_shifted(self, count: int, random: np.random.Generator) -> Bases:
        return dna.windows(self.bases, self.draw_starts(count, random))

    def scores(self, engine: Engine) -> Floats:
        return score_all(engine, self.bases, self.starts)


@dataclass(frozen=True)
class Labelled:
    scores: Floats
    labels: Flags

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.scores for part in parts]), np.concatenate([part.labels for part in parts]))


@dataclass(frozen=True)
class Examples:
    """The positives and negatives of one part of a split: training, validation or test."""

    positives: Windows
    negatives: Windows  # a fixed set, matched to the positives

    def labels(self) -> Flags:
        return np.repeat([True, False], [len(self.positives), len(self.negatives)])

    def rows(self) -> Bases:
        return np.concatenate([self.positives.rows(), self.negatives.rows()])

    def scored(self, engine: Engine) -> Labelled:
        scores = np.concatenate([self.positives.scores(engine), self.negatives.scores(engine)])
        return Labelled(scores, self.labels())


@dataclass(frozen=True)
class NegativePools:
    """Far more negatives than the fixed set, for a recipe that draws fresh ones."""

    matched: Windows
    background: Windows
