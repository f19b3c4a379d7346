"""The words of many windows, and their order.

A word is a run of overlapping matches of one pattern, on either strand, that lie wholly inside the window. Words go in
order of their centres, and those with one centre in order of pattern. Because of these ties, the other strand's
sentence is not simply this one reversed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tfscan.arrays import Ints
from tfscan.dna import WINDOW

# Several fields are packed into one integer, since sorting that is many times faster than sorting by several keys.
PLACE_BITS = WINDOW.bit_length()
PATTERN_BITS = 15


@dataclass(frozen=True)
class Sentences:
    """End to end. All but `lengths` have an entry for each word."""

    lengths: Ints
    patterns: NDArray[np.int16]
    firsts: NDArray[np.uint8]  # from the window's start
    ends: NDArray[np.uint8]

    @classmethod
    def from_matches(cls, count: int, windows: Ints, patterns: Ints, firsts: Ints, ends: Ints) -> Self:
        """From the matches of `count` windows, in any order."""
        keys = np.sort(((windows << PATTERN_BITS | patterns) << PLACE_BITS | firsts) << PLACE_BITS | ends)
        # On one line, each window's patterns lie far apart, so a single pass merges them all.
        origins, firsts = keys >> 2 * PLACE_BITS << PLACE_BITS, keys >> PLACE_BITS
        reach = np.maximum.accumulate(origins | _low(keys, PLACE_BITS))
        opens = np.ones(len(keys), bool)
        opens[1:] = firsts[1:] >= reach[:-1]
        firsts, ends = firsts[opens], _low(reach[np.roll(opens, -1)], PLACE_BITS)
        owners = firsts >> PLACE_BITS
        return cls._ordered(count, owners >> PATTERN_BITS, _low(owners, PATTERN_BITS), _low(firsts, PLACE_BITS), ends)

    @classmethod
    def _ordered(cls, count: int, windows: Ints, patterns: Ints, firsts: Ints, ends: Ints) -> Self:
        places = windows << PLACE_BITS + 1 | firsts + ends
        keys = np.sort((places << PATTERN_BITS | patterns) << PLACE_BITS | firsts)
        firsts, twice_centres = _low(keys, PLACE_BITS), _low(keys >> PLACE_BITS + PATTERN_BITS, PLACE_BITS + 1)
        return cls(
            np.bincount(windows, minlength=count),
            _low(keys >> PLACE_BITS, PATTERN_BITS).astype(np.int16),
            firsts.astype(np.uint8),
            (twice_centres - firsts).astype(np.uint8),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.lengths)

    def windows(self) -> Ints:
        """Which each word belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def lists(self) -> list[list[int]]:
        return [each.tolist() for each in np.split(self.patterns, self.lengths.cumsum())[:-1]]

    def other_strand(self) -> Self:
        firsts, ends = (WINDOW - places.astype(np.int64) for places in (self.ends, self.firsts))
        return self._ordered(len(self), self.windows(), self.patterns.astype(np.int64), firsts, ends)

    def frames(self, slots: int, blank: int) -> NDArray[np.int16]:
        """(windows, slots) words. The window's middle is the frame's, and what does not fit falls off the ends."""
        windows = self.windows()
        middles = self.lengths.cumsum() - self.lengths + self._on_the_left()
        places = np.arange(len(windows)) - middles[windows] + slots // 2
        fits = (places >= 0) & (places < slots)
        frames = np.full((len(self), slots), blank, np.int16)
        frames[windows[fits], places[fits]] = self.patterns[fits]
        return frames

    def slots_needed(self) -> Ints:
        """For each to fit its frame whole."""
        left = self._on_the_left()
        slots: Ints = 2 * np.maximum(left, self.lengths - left)
        return slots

    def _on_the_left(self) -> Ints:
        return np.bincount(self.windows()[self.firsts < WINDOW - self.ends], minlength=len(self))


def _low(keys: Ints, bits: int) -> Ints:
    return keys & (1 << bits) - 1
