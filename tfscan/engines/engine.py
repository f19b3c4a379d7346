"""The engine interface. An engine runs one network on one device, from bases and window starts to scores."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np

from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.core.dna import WINDOW
from tfscan.core.parallel import ordered_map


class Engine(Protocol):
    name: str
    workers: int  # how many threads should call `scores` at once
    windows_per_call: int  # enough to keep one of them busy

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        """Score windows on both strands: (windows,), or (outputs, windows) for a shared network.

        Every window must be scorable.
        """


@runtime_checkable
class DeviceEngine(Protocol):
    """An engine whose work can be chained with another's, without copying results back from the device."""

    def tensor_scores(self, bases: Any, starts: Any) -> Any:
        """Score windows as `scores` does, but take and return tensors."""

    def on_device(self, function: Callable[[Any, Any], Any], bases: Bases, starts: Ints) -> Floats:
        """Copy windows to the device, run a function like `tensor_scores` on them, and return its result."""


def score_all(engine: Engine, bases: Bases, starts: Ints) -> Floats:
    """Run `engine.scores` on any number of windows, in batches spread over all of the engine's workers."""
    batches = np.array_split(starts, max(engine.workers, -(-len(starts) // engine.windows_per_call)))
    return np.concatenate(list(ordered_map(partial(engine.scores, bases), batches, engine.workers)), axis=-1)


def score_rows(engine: Engine, rows: Bases) -> Floats:
    """Score separate windows, given as a (windows, 200) array of bases."""
    return score_all(engine, rows.ravel(), np.arange(len(rows)) * WINDOW)
