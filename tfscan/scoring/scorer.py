"""The seam between models and commands: bases and window starts in, calibrated logits of all factors out."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tfscan.arrays import Bases, Floats, Ints
from tfscan.engines.choice import misses_kernel, open_engine
from tfscan.engines.engine import Engine
from tfscan.engines.hardware import Hardware
from tfscan.models.model import Model, TrainedNetwork
from tfscan.models.sizes import Sizes
from tfscan.scoring.gated import GatedEngine

Opener = Callable[[Sizes, Mapping[str, Floats], Hardware], Engine]

log = logging.getLogger(__name__)


class Scorer:
    """A network that several heads start with is run once for all of them."""

    def __init__(self, models: Sequence[Model], hardware: Hardware, opener: Opener = open_engine) -> None:
        engines: dict[TrainedNetwork, Engine] = {}
        for model in models:
            for network in model.networks:
                if network not in engines:
                    engines[network] = opener(network.sizes, network.weights, hardware)
                    if misses_kernel(network.sizes, hardware.device):
                        log.info(f"{model.path} has sizes outside the kernel's, so it runs on the slower torch engine.")
        self.heads = [model.card for model in models]
        self._engines: list[Engine] = []  # of each head
        for model in models:
            first, last, gate = engines[model.networks[0]], engines[model.networks[-1]], model.card.gate
            self._engines.append(GatedEngine(first, last, gate) if gate else first)
        self._firsts = [engines[model.networks[0]] for model in models]
        self.engine_names = [engine.name for engine in self._engines]
        self.workers = max(engine.workers for engine in self._engines)  # how many threads should call at once
        self.windows_per_call = min(engine.windows_per_call for engine in self._engines)

    def logits(self, bases: Bases, starts: Ints) -> Floats:
        """(heads, windows). Every window must be scorable."""
        screened, rows = {first: first.scores(bases, starts) for first in dict.fromkeys(self._firsts)}, []
        for head, first, engine in zip(self.heads, self._firsts, self._engines, strict=True):
            scores = (
                engine.refine(screened[first], bases, starts) if isinstance(engine, GatedEngine) else screened[first]
            )
            rows.append(head.calibration.logits(scores))
        return np.stack(rows)

    def alone(self) -> Engine:
        """The logits of the only head, for code that takes any one score."""
        (name,) = self.engine_names
        return _OneHead(name, self.workers, self.windows_per_call, self)

    def uncalibrated(self) -> Engine:
        """The only head's own scores. They do not level off, so they show what its best sites rest on."""
        (engine,) = self._engines
        return engine


@dataclass
class _OneHead:
    name: str
    workers: int
    windows_per_call: int
    scorer: Scorer

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        return self.scorer.logits(bases, starts).ravel()


def probabilities(logits: Floats) -> Floats:
    found: Floats = (1 / (1 + np.exp(-logits.astype(float).clip(-700)))).astype(np.float32)
    return found
