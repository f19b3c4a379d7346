"""A position weight matrix: its scores, their p-values, and what counts as a match."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tfscan.core.arrays import Ints, Numbers
from tfscan.core.text import printable
from tfscan.pwm.similarity import align

PSEUDOCOUNT = 0.25
STEPS_PER_BIT = 100  # scores are whole numbers of steps, so a sum is the same in any order, and on either strand
MATCH_PVALUE = 2e-4
CHANCE_PVALUE = 2e-3  # about the p-value of a window's best word in random DNA
PALINDROME = 0.8  # a motif at least this similar to its reverse complement has no strand
# What a factor's matrices add to its name: CTCF_known1, V$CTCF_01, CTCF.H12CORE.0.P.B
AFFIXES = re.compile(r"^[A-Z]\$(?=.)|(?<=.)(_|\.H\d\d[A-Z]+\.).*")
# Motif finders number what they find, and the words before the number are no factor.
NUMBERED = re.compile(r"(?i)(.*[_.])?(motif|pattern|cluster|matrix|pwm|m)_\d+([_.].*)?")


@dataclass(frozen=True)
class Motif:
    """A matrix of counts with its names, as a file or JASPAR gives it."""

    id: str
    name: str
    counts: Numbers  # (positions, ACGT)

    @property
    def pattern(self) -> str:
        """The name without its affixes, which all matrices of one factor share."""
        return printable(self.name if NUMBERED.fullmatch(self.name) else AFFIXES.sub("", self.name))


@dataclass(frozen=True, eq=False)
class Pwm:
    counts: Numbers  # (positions, ACGT)

    def __len__(self) -> int:
        return len(self.counts)

    def trimmed(self, width: int) -> Self:
        """Keep at most `width` positions in a row: those that hold the most information."""
        by_start = np.convolve(self._information_by_position, np.ones(min(width, len(self))), "valid")
        return type(self)(self.counts[by_start.argmax() :][:width])

    @cached_property
    def information(self) -> float:
        """The motif's information in bits, which is what its sites score on average."""
        return float(self._information_by_position.sum())

    @cached_property
    def is_palindrome(self) -> bool:
        return align(self.counts, self.counts[::-1, ::-1])[0] >= PALINDROME

    @property
    def consensus(self) -> str:
        """The consensus sequence. A base is in lower case unless most sites have it, and n means that all four tie."""
        return "".join(
            "acgtACGT"[row.index(max(row)) + 4 * (2 * max(row) > sum(row))] if max(row) > min(row) else "n"
            for row in self.counts.tolist()
        )

    @cached_property
    def steps(self) -> Ints:
        return log_odds_steps(self.counts)

    @cached_property
    def best_score(self) -> int:
        return int(self.steps.max(axis=1).sum())

    @cached_property
    def tail(self) -> Numbers:
        """The p-values of the best score and of each step below it, until they pass CHANCE_PVALUE."""
        every = tail_pvalues(self.steps)
        return every[: max(int(np.searchsorted(every, CHANCE_PVALUE, "right")), 1)].copy()

    def match_score(self, pvalue: float = MATCH_PVALUE) -> int:
        """The score of the poorest word with this p-value or less, or of the best word if none is that rare."""
        rare_scores = max(int(np.searchsorted(self.tail, pvalue, "right")), 1)
        return self.best_score - int(np.searchsorted(self.tail, self.tail[rare_scores - 1]))

    def pvalues(self, match_scores: Ints) -> Numbers:
        return self.tail[self.best_score - match_scores]

    @property
    def _information_by_position(self) -> Numbers:
        odds = log_odds(self.counts)
        bits: Numbers = (2**odds / 4 * odds).sum(axis=1)
        return bits


def log_odds(counts: NDArray[np.number]) -> Numbers:
    """Turn (positions, ACGT) counts into scores in bits, against a uniform background."""
    padded = counts + PSEUDOCOUNT
    odds: Numbers = np.log2(4 * padded / padded.sum(axis=1, keepdims=True))
    return odds


def log_odds_steps(counts: NDArray[np.number]) -> Ints:
    return (STEPS_PER_BIT * log_odds(counts)).round().astype(np.int64)


def word_losses(scores: NDArray[np.number], k: int) -> NDArray[np.number]:
    """Turn (..., positions, ACGT) scores into each k-mer's loss against the best one: (..., positions / k, k-mers)."""
    by_base = (scores.max(axis=-1, keepdims=True) - scores).reshape(*scores.shape[:-2], -1, k, 4)
    losses: NDArray[np.number] = by_base[..., np.arange(k)[:, None], np.indices([4] * k).reshape(k, -1)].sum(axis=-2)
    return losses


def tail_pvalues(steps: Ints) -> Numbers:
    """The chance that uniform random DNA reaches the best score, and each score below it.

    This is exact. lightmotif's own methods either round, and can then pass the best score, or stall on long motifs.
    """
    chances = np.ones(1)  # of each total loss against the best score
    for losses in (steps.max(axis=1, keepdims=True) - steps).tolist():
        before, chances = chances / 4, np.zeros(len(chances) + max(losses))
        for loss in losses:
            chances[loss : loss + len(before)] += before
    return chances.cumsum()


def least_score(steps: Ints, pvalue: float) -> int | None:
    """The lowest score whose p-value is `pvalue` or less, if there is one."""
    rare_scores = int(np.searchsorted(tail_pvalues(steps), pvalue, "right"))
    return int(steps.max(axis=1).sum()) + 1 - rare_scores if rare_scores else None
