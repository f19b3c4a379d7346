"""The seam between models and everything that uses them: bases and window starts in, scores out."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from tfscan.arrays import Bases, Floats, Ints
from tfscan.engines.hardware import Hardware
from tfscan.models.file import Model
from tfscan.models.sizes import Sizes
from tfscan.parallel import ordered_map

log = logging.getLogger(__name__)


class Engine(Protocol):
    name: str
    workers: int  # how many threads should call `scores` at once
    windows_per_call: int  # enough to keep one of them busy

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        """The network's mean logit over both strands, not yet calibrated. Every window must be scorable."""


def open_engine(sizes: Sizes, weights: Mapping[str, Floats], hardware: Hardware) -> Engine:
    # Imported here so that a run loads numba or torch, not both.
    if hardware.device == "cpu":
        from tfscan.engines.deepd2v_cpu import CpuEngine, supports

        if supports(sizes):
            return CpuEngine(sizes, weights, hardware.threads)

    from tfscan.engines.deepd2v_torch import TorchEngine

    return TorchEngine(sizes, weights, hardware.device, hardware.threads)


def open_engines(models: Sequence[Model], hardware: Hardware) -> list[Engine]:
    engines = [open_engine(model.card.sizes, model.weights, hardware) for model in models]
    for model, engine in zip(models, engines, strict=True):
        if hardware.device == "cpu" and engine.name == "torch":
            log.info(f"{model.path} has sizes outside the compiled kernel's, so it runs on the slower PyTorch engine.")
    return engines


def score_all(engine: Engine, bases: Bases, starts: Ints) -> Floats:
    """`engine.scores` for any number of windows, on all of the engine's workers."""
    batches = np.array_split(starts, max(engine.workers, -(-len(starts) // engine.windows_per_call)))
    return np.concatenate(list(ordered_map(partial(engine.scores, bases), batches, engine.workers)))
