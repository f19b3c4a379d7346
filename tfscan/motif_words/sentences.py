"""Turn windows into sentences, whose words are the matches of a motif library.

A word is a run of overlapping matches of one pattern, on either strand, that lie wholly inside the window. Words go in
order of their centres, and those with one centre in order of pattern. Because of these ties, the other strand's
sentence is not simply this one reversed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tfscan.core import dna, spans
from tfscan.core.arrays import Bases, Ints
from tfscan.core.dna import WINDOW
from tfscan.core.parallel import ordered_map
from tfscan.motif_words.matrices import Matrices
from tfscan.pwm.matching import find_matches, lay_out

# Several fields are packed into one integer, since sorting that is many times faster than sorting by several keys.
PLACE_BITS = WINDOW.bit_length()
PATTERN_BITS = 15
WINDOWS_PER_SEARCH = 2048  # so that their bases stay in the processor's cache
MATCHES_PER_MERGE = 1 << 20  # a simple repeat has thousands in each window


@dataclass(frozen=True)
class Sentences:
    """The sentences of many windows, concatenated. Every array but `lengths` has an entry for each word."""

    lengths: Ints
    patterns: NDArray[np.int16]
    firsts: NDArray[np.uint8]  # each word's start, counted from its window's start
    ends: NDArray[np.uint8]

    @classmethod
    def from_matches(cls, count: int, windows: Ints, patterns: Ints, firsts: Ints, ends: Ints) -> Self:
        """Build the sentences of `count` windows from their matches, which may come in any order."""
        keys = np.sort(((windows << PATTERN_BITS | patterns) << PLACE_BITS | firsts) << PLACE_BITS | ends)
        # Each (window, pattern) pair gets its own range of one axis, so a single pass merges all overlapping matches.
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
        """Return the index of the window that each word belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def lists(self) -> list[list[int]]:
        return [sentence.tolist() for sentence in np.split(self.patterns, self.lengths.cumsum())[:-1]]

    def other_strand(self) -> Self:
        firsts, ends = (WINDOW - places.astype(np.int64) for places in (self.ends, self.firsts))
        return self._ordered(len(self), self.windows(), self.patterns.astype(np.int64), firsts, ends)

    def frames(self, slots: int, blank: int) -> NDArray[np.int16]:
        """Return (windows, slots) words, centred on each window's middle. Words that do not fit fall off the ends."""
        windows = self.windows()
        middles = self.lengths.cumsum() - self.lengths + self._on_the_left()
        places = np.arange(len(windows)) - middles[windows] + slots // 2
        fits = (places >= 0) & (places < slots)
        frames = np.full((len(self), slots), blank, np.int16)
        frames[windows[fits], places[fits]] = self.patterns[fits]
        return frames

    def slots_needed(self) -> Ints:
        """Return how many slots each sentence needs to fit its frame whole."""
        left = self._on_the_left()
        slots: Ints = 2 * np.maximum(left, self.lengths - left)
        return slots

    def _on_the_left(self) -> Ints:
        return np.bincount(self.windows()[self.firsts < WINDOW - self.ends], minlength=len(self))


def _low(keys: Ints, bits: int) -> Ints:
    return keys & (1 << bits) - 1


class Matcher:
    def __init__(self, matrices: Matrices, threads: int = 1) -> None:
        self._threads = threads
        scores, thresholds, patterns = zip(*matrices.both_strands(), strict=True)
        self._searches = lay_out(scores, thresholds)
        self._widths, self._patterns = np.array([len(matrix) for matrix in scores]), np.array(patterns)

    def sentences(self, bases: Bases, starts: Ints) -> Sentences:
        """Return the sentences of scorable windows. Bases that windows share are searched once."""
        searches = np.split(starts, range(WINDOWS_PER_SEARCH, len(starts), WINDOWS_PER_SEARCH))
        found = ordered_map(lambda own: list(self._search(bases, own)), searches, self._threads)
        return Sentences.join([part for parts in found for part in parts])

    def of_rows(self, rows: Bases) -> Sentences:
        return self.sentences(rows.ravel(), np.arange(len(rows)) * dna.WINDOW)

    def _search(self, bases: Bases, starts: Ints) -> Iterator[Sentences]:
        found = find_matches(self._searches, bases, dna.covered_spans(starts))
        places, searches = np.divmod(np.sort(found.starts * len(self._widths) + found.searches), len(self._widths))
        nearby = np.searchsorted(places, starts[:, None] + np.array([0, dna.WINDOW]))
        counts = nearby[:, 1] - nearby[:, 0]
        for batch in np.split(
            np.arange(len(starts)), np.flatnonzero(np.diff(counts.cumsum() // MATCHES_PER_MERGE)) + 1
        ):
            matches, windows = spans.positions(nearby[batch]), np.repeat(np.arange(len(batch)), counts[batch])
            firsts, found_by = places[matches] - starts[batch][windows], searches[matches]
            ends = firsts + self._widths[found_by]
            inside = ends <= dna.WINDOW
            yield Sentences.from_matches(
                len(batch), windows[inside], self._patterns[found_by[inside]], firsts[inside], ends[inside]
            )
