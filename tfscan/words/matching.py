"""Make each window's sentence of a motif library's matches."""

from collections.abc import Iterator

import numpy as np

from tfscan import dna, spans
from tfscan.arrays import Bases, Ints
from tfscan.parallel import ordered_map
from tfscan.pwm.search import find_matches, lay_out
from tfscan.words.matrices import Matrices
from tfscan.words.sentences import Sentences

WINDOWS_PER_SEARCH = 2048  # so that their bases stay in the processor's cache
MATCHES_PER_MERGE = 1 << 20  # a simple repeat has thousands in each window


class Matcher:
    def __init__(self, matrices: Matrices, threads: int = 1) -> None:
        self._threads = threads
        scores, thresholds, patterns = zip(*matrices.both_strands(), strict=True)
        self._searches = lay_out(scores, thresholds)
        self._widths, self._patterns = np.array([len(each) for each in scores]), np.array(patterns)

    def sentences(self, bases: Bases, starts: Ints) -> Sentences:
        """Of scorable windows. Where they overlap, their bases are searched once."""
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
        for own in np.split(np.arange(len(starts)), np.flatnonzero(np.diff(counts.cumsum() // MATCHES_PER_MERGE)) + 1):
            matches, windows = spans.positions(nearby[own]), np.repeat(np.arange(len(own)), counts[own])
            firsts, found_by = places[matches] - starts[own][windows], searches[matches]
            ends = firsts + self._widths[found_by]
            inside = ends <= dna.WINDOW
            yield Sentences.from_matches(
                len(own), windows[inside], self._patterns[found_by[inside]], firsts[inside], ends[inside]
            )
