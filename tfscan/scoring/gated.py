"""A cascade's fast path: the full network scores only the windows that pass the gate."""

import numpy as np

from tfscan.arrays import Bases, Floats, Ints
from tfscan.engines.engine import Engine
from tfscan.models.sizes import Gate


class GatedEngine:
    def __init__(self, screen: Engine, full: Engine, gate: Gate) -> None:
        self._screen, self._full, self._gate = screen, full, gate
        self.name = " and ".join(dict.fromkeys([screen.name, full.name]))
        self.workers, self.windows_per_call = screen.workers, screen.windows_per_call

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        return self.refine(self._screen.scores(bases, starts), bases, starts)

    def refine(self, screened: Floats, bases: Bases, starts: Ints) -> Floats:
        """From the screen's scores of these windows."""
        passed, scores = np.flatnonzero(screened > self._gate.start), screened.copy()
        opening = np.minimum((screened[passed] - self._gate.start) / self._gate.width, 1)
        full = self._full.scores(bases, starts[passed]) + self._gate.shift
        scores[passed] += opening * (full - screened[passed]) / 2
        return scores
