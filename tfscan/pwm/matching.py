"""Find where matrices match DNA: one matrix at every base by lightmotif, or many at once by a numba kernel.

A SIMD vector holds a byte for each of 64 matrices: how much more score a match may lose. Each 3-mer subtracts
its loss, rounded down, so no match is missed. The few positions with something left are then scored exactly.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from lightmotif.lib import ScoringMatrix, stripe
from numpy.typing import NDArray

from tfscan.core import dna, spans
from tfscan.core.arrays import Bases, Floats, Ints, Numbers
from tfscan.core.compiled import entry_point
from tfscan.core.simd import (
    CACHE_LINE,
    address,
    aligned,
    lines_ahead,
    load_integers,
    lowest_set_bit,
    nonzero_lanes,
    step,
)
from tfscan.pwm.matrix import Pwm, word_losses

K = 3
WORDS = 4**K
FULL = 255
MATCH_REACH = dna.SUMMIT_REACH  # a match belongs to a window if their centres are this close


class Searches(NamedTuple):
    """Matrices laid out for the kernel in groups of 64, sorted by width so that those in a group are about as wide."""

    numbers: Ints  # each search's index in the order that the matrices were given
    scores: Ints  # [search][position][base]
    thresholds: Ints
    taps: Ints  # the number of 3-mers that each group reads
    allowances: NDArray[np.uint8]  # [group][lane], with 0 where there is no search
    losses: NDArray[np.uint8]  # [group][tap][word][lane]


def lay_out(matrices: Sequence[Ints], thresholds: Sequence[int]) -> Searches:
    """Lay out matrices of (width, ACGT) scores, with their match thresholds, for the kernel."""
    widths = np.array([len(matrix) for matrix in matrices])
    numbers, spare, taps = np.argsort(widths, kind="stable"), -len(widths) % CACHE_LINE, -(-widths // K)
    scores, least = np.zeros((len(widths), K * taps.max(), 4), np.int64), np.array(thresholds)[numbers]
    for padded, number in zip(scores, numbers, strict=True):
        padded[: widths[number]] = matrices[number]
    allowed = (scores.max(axis=2).sum(axis=1) - least).clip(1)
    losses = (word_losses(scores, K) * (FULL - 1) // allowed[:, None, None]).clip(0, FULL).astype(np.uint8)

    def grouped(values: np.ndarray) -> np.ndarray:
        whole = np.pad(values, [(0, spare)] + [(0, 0)] * (values.ndim - 1))
        return np.moveaxis(whole.reshape(-1, CACHE_LINE, *values.shape[1:]), 1, -1)

    allowances = aligned(grouped(np.full(len(scores), FULL, np.uint8)))
    return Searches(numbers, scores, least, grouped(taps[numbers]).max(axis=1), allowances, aligned(grouped(losses)))


class Found(NamedTuple):
    """The matches that a search found, in no particular order."""

    starts: Ints
    searches: Ints  # the index of each match's matrix, in the order that the matrices were given
    scores: Ints


def find_matches(searches: Searches, bases: Bases, stretches: Ints) -> Found:
    """Find the matches that start in these merged regions without N. A match may run past the end of its region."""
    return Found(*_search(searches, np.ascontiguousarray(bases), np.ascontiguousarray(stretches)).reshape(-1, 3).T)


@entry_point
def _search(searches: Searches, bases: Bases, stretches: Ints) -> Ints:
    found, scores = [], searches.scores
    words = _words(bases, stretches, scores.shape[1])
    word = address(words, 0)
    for group, taps in enumerate(searches.taps):
        allowance, losses = load_integers(address(searches.allowances, 0), group), address(searches.losses[group], 0)
        for stretch in stretches:
            for place in range(stretch[0], stretch[1]):
                left = allowance
                for tap in range(taps):
                    left = left - load_integers(lines_ahead(losses, tap * WORDS), word[place + tap * K])
                lanes = nonzero_lanes(left)
                while lanes:
                    search, total = group * CACHE_LINE + lowest_set_bit(lanes), 0
                    lanes &= lanes - np.uint64(1)
                    for position in range(taps * K):
                        total += scores[search, position, words[place + position] // (WORDS // 4)]
                    if total >= searches.thresholds[search]:
                        found.append(place)
                        found.append(searches.numbers[search])
                        found.append(total)
    return np.array(found)


@step
def _words(bases: Bases, stretches: Ints, widest: int) -> Bases:
    """Encode the K-mer at each base of the regions and `widest` bases beyond. The rest is unset, and never read."""
    words = np.empty(len(bases) + widest, np.uint8)
    base, word = address(bases, 0), address(words, 0)
    for stretch in stretches:
        start, end = stretch[0], stretch[1] + widest
        whole = max(min(end, len(bases) - K + 1), start)
        for place in range(start, whole):
            word[place] = (base[place] & 3) * 16 + (base[place + 1] & 3) * 4 + (base[place + 2] & 3)
        for place in range(whole, end):
            number = 0
            for offset in range(K):
                number = number * 4 + (base[place + offset] & 3 if place + offset < len(bases) else 0)
            word[place] = number
    return words


def strand_scores(scores: Ints | Numbers, bases: Bases) -> Iterator[Floats]:
    """Score the word at each base with a (positions, ACGT) matrix, for each strand; -inf over an N or past the end."""
    sequence = stripe(dna.decode(bases) + "N" * len(scores))
    for strand in (scores, scores[::-1, ::-1]):
        # Left to itself, lightmotif would score an N as 0.
        matrix = ScoringMatrix(dict(zip("ACGT", strand.T.tolist(), strict=True)) | {"N": [-np.inf] * len(scores)})
        yield np.asarray(memoryview(matrix.calculate(sequence))).ravel()[: len(bases)].copy()


def match_starts(width: int) -> tuple[int, int]:
    """The first and last start, counted from a window's centre, of a match that belongs to the window."""
    return -MATCH_REACH - width // 2, MATCH_REACH - (width + 1) // 2


class MatchFinder:
    def __init__(self, pwms: Sequence[Pwm], pvalues: Sequence[float]) -> None:
        """`pvalues` gives the largest p-value of a match, for each matrix."""
        thresholds = [pwm.match_score(pvalue) for pwm, pvalue in zip(pwms, pvalues, strict=True)]
        strands = [steps for pwm in pwms for steps in (pwm.steps, pwm.steps[::-1, ::-1])]
        self._searches = lay_out(strands, np.repeat(thresholds, 2).tolist())
        self._limits = np.array([match_starts(len(pwm)) for pwm in pwms]) + dna.WINDOW // 2
        # One table holds -log10 p for the scores of every matrix, each from its best score down.
        self._strengths = -np.log10(np.concatenate([pwm.tail for pwm in pwms])).astype(np.float32)
        firsts = np.cumsum([0, *(len(pwm.tail) for pwm in pwms[:-1])])
        self._origins = firsts + [pwm.best_score for pwm in pwms]

    def strengths(self, bases: Bases, starts: Ints) -> Floats:
        """Return -log10 p of each scorable window's best match, or 0 if it has none, as (matrices, windows)."""
        dna.require_inside(bases, starts)
        found, order = find_matches(self._searches, bases, dna.covered_spans(starts)), np.argsort(starts)
        matrices, in_order = found.searches // 2, starts[order]
        first, last = self._limits[matrices].T
        windows = np.searchsorted(in_order, np.column_stack([found.starts - last, found.starts - first + 1]))
        counts = windows[:, 1] - windows[:, 0]
        cells = np.repeat(matrices * len(starts), counts) + order[spans.positions(windows)]
        best = np.zeros((len(self._limits), len(starts)), np.float32)
        np.maximum.at(best.ravel(), cells, np.repeat(self._strengths[self._origins[matrices] - found.scores], counts))
        return best
