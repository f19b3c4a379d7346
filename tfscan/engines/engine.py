"""One network on one device: bases and window starts in, scores out."""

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
        """One for each window and both its strands, or a shared network's (outputs, windows). All must be scorable."""


@runtime_checkable
class DeviceEngine(Protocol):
    """One whose work can be joined with another's, without a trip back from the device."""

    def tensor_scores(self, bases: Any, starts: Any) -> Any:
        """As `scores`, from tensors to a tensor."""

    def on_device(self, function: Callable[[Any, Any], Any], bases: Bases, starts: Ints) -> Floats:
        """What a function like `tensor_scores` makes of some windows."""


def score_all(engine: Engine, bases: Bases, starts: Ints) -> Floats:
    """`engine.scores` for any number of windows, on all of the engine's workers."""
    batches = np.array_split(starts, max(engine.workers, -(-len(starts) // engine.windows_per_call)))
    return np.concatenate(list(ordered_map(partial(engine.scores, bases), batches, engine.workers)), axis=-1)


def score_rows(engine: Engine, rows: Bases) -> Floats:
    """Of separate (windows, 200) bases."""
    return score_all(engine, rows.ravel(), np.arange(len(rows)) * WINDOW)
