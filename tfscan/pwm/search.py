"""The matches of many matrices at once, by a numba kernel. lightmotif takes one at a time, and holds Python's lock.

A vector holds a byte for each of 64 matrices: what is left of the score that a match may lose. Each three bases take
their loss from it, rounded down, so no match is missed. The few places with something left are then scored exactly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfscan.arrays import Bases, Ints
from tfscan.compiled import entry_point
from tfscan.pwm.matrix import word_losses
from tfscan.simd import CACHE_LINE, address, aligned, lines_ahead, load_integers, lowest_set_bit, nonzero_lanes, step

K = 3
WORDS = 4**K
FULL = 255


class Searches(NamedTuple):
    """In order of width, so that a group's are about as wide."""

    numbers: Ints  # in the order that they were given
    scores: Ints  # [search][position][base]
    thresholds: Ints
    taps: Ints  # that each group needs
    allowances: NDArray[np.uint8]  # [group][lane], with 0 where there is no search
    losses: NDArray[np.uint8]  # [group][tap][word][lane]


def lay_out(matrices: Sequence[Ints], thresholds: Sequence[int]) -> Searches:
    """Of (width, ACGT) scores."""
    widths = np.array([len(each) for each in matrices])
    numbers, spare, taps = np.argsort(widths, kind="stable"), -len(widths) % CACHE_LINE, -(-widths // K)
    scores, least = np.zeros((len(widths), K * taps.max(), 4), np.int64), np.array(thresholds)[numbers]
    for own, number in zip(scores, numbers, strict=True):
        own[: widths[number]] = matrices[number]
    allowed = (scores.max(axis=2).sum(axis=1) - least).clip(1)
    losses = (word_losses(scores, K) * (FULL - 1) // allowed[:, None, None]).clip(0, FULL).astype(np.uint8)

    def grouped(values: np.ndarray) -> np.ndarray:
        whole = np.pad(values, [(0, spare)] + [(0, 0)] * (values.ndim - 1))
        return np.moveaxis(whole.reshape(-1, CACHE_LINE, *values.shape[1:]), 1, -1)

    allowances = aligned(grouped(np.full(len(scores), FULL, np.uint8)))
    return Searches(numbers, scores, least, grouped(taps[numbers]).max(axis=1), allowances, aligned(grouped(losses)))


class Found(NamedTuple):
    """Matches, in no order."""

    starts: Ints
    searches: Ints  # by the order in which they were given
    scores: Ints


def find_matches(searches: Searches, bases: Bases, stretches: Ints) -> Found:
    """The matches that start in these merged spans of known bases. A match may run past the end of its span."""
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
    """The K-mer that starts at each base, in the stretches and `widest` bases beyond. The rest is never read."""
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
