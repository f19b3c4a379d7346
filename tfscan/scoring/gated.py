"""Run a cascade: a cheap screening network scores every window, and the full one only those that pass the gate."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.engines.engine import DeviceEngine, Engine
from tfscan.networks.config import Gate
from tfscan.networks.tables import Array


class Stage(NamedTuple):
    engine: Engine
    gate: Gate


class GatedEngine:
    """Runs cascades. If all engines work on tensors, the bases go to their device once, and are gated there."""

    def __init__(self, screen: Engine, stages: Mapping[int, Stage], rows: Sequence[int] | None = None) -> None:
        """`rows` selects among the screen's output rows, and `stages` is keyed by position in that selection."""
        self._screen, self._stages, self._rows = screen, stages, rows
        engines = [screen, *(stage.engine for stage in stages.values())]
        self._is_on_device = bool(stages) and all(isinstance(engine, DeviceEngine) for engine in engines)
        self.name = " and ".join(dict.fromkeys(engine.name for engine in engines))
        self.workers, self.windows_per_call = screen.workers, screen.windows_per_call

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        if self._is_on_device and len(starts):
            assert isinstance(self._screen, DeviceEngine)
            return self._screen.on_device(partial(self._scores, attrgetter("tensor_scores")), bases, starts)
        scores: Floats = self._scores(attrgetter("scores"), bases, starts)
        return scores

    def _scores(self, method: Callable[[Engine], Any], bases: Any, starts: Any) -> Any:
        scores = method(self._screen)(bases, starts)
        by_row = scores if scores.ndim == 2 else scores[None]
        if self._rows is not None:
            scores = by_row = by_row[self._rows]
        for row, (engine, gate) in self._stages.items():
            passes = by_row[row] > gate.start
            by_row[row][passes] = blended(by_row[row][passes], method(engine)(bases, starts[passes]), gate)
        return scores


def blended(screened: Array, full: Array, gate: Gate) -> Array:
    """Blend the cheap and the full score of windows that passed the gate."""
    opening = ((screened - gate.start) / gate.width).clip(0, 1)
    scores: Array = screened + opening * (full + gate.shift - screened) / 2
    return scores
