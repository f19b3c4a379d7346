"""The interface between models and commands: bases and window starts in, calibrated logits of all factors out."""

import logging
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Self

import numpy as np

from tfscan.chromatin.features import Openness, openness
from tfscan.chromatin.peaks import OpenChromatin, Places
from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.engines.choice import misses_kernel, open_engine
from tfscan.engines.engine import Engine
from tfscan.engines.hardware import Hardware
from tfscan.models.card import calibrated
from tfscan.models.cautions import say_cautions
from tfscan.models.model import UNMATCHED_LOGIT, Model, TrainedNetwork
from tfscan.networks.config import Sizes
from tfscan.scoring.gated import GatedEngine, Stage
from tfscan.scoring.grid import Threads
from tfscan.scoring.match_rules import NO_MATCH, MatchedEngine, UnmatchedLogits

KEPT_ENGINES = 32
MOST_SCORES = {"cpu": 1 << 20, "cuda": 1 << 23}  # per call, as each thread keeps several calls' scores in memory

Opener = Callable[[Sizes, Mapping[str, Floats], Hardware], Engine]

log = logging.getLogger(__name__)


class Scorer:
    """Scores windows with any number of models.

    A first network that several heads have in common runs once, and a shared network computes only the outputs in use.
    """

    def __init__(
        self,
        models: Sequence[Model],
        hardware: Hardware,
        opener: Opener = open_engine,
        references: Sequence[Model] = (),
    ) -> None:
        """`references` are scored after the models. The user did not ask for them, so they get no cautions."""
        say_cautions(models)
        models = [*models, *references]
        self.heads = [model.card for model in models]
        self.chromatin: OpenChromatin | None = None
        outputs: dict[TrainedNetwork, list[int | None]] = {}
        for model in models:
            outputs.setdefault(model.networks[0], []).append(model.card.output)
        outputs = {network: list(dict.fromkeys(indices)) for network, indices in outputs.items()}
        engines: dict[TrainedNetwork, Engine] = {}
        for model in models:
            for network in model.networks:
                if network not in engines:
                    used = tuple(output for output in outputs.get(network, []) if output is not None)
                    engines[network] = _opened(network, used, hardware, opener)
                    if misses_kernel(network.sizes, hardware.device):
                        log.info(f"{model.path} has sizes outside the kernel's, so it runs on the slower torch engine.")
        by_first = {first: [at for at, model in enumerate(models) if model.networks[0] == first] for first in outputs}
        self._cascades = [
            _cascades([models[at] for at in by_first[first]], indices, engines) for first, indices in outputs.items()
        ]
        self._rows = np.argsort(np.concatenate(list(by_first.values())))
        self._terms = np.array([head.calibration.terms for head in self.heads]).T
        self._unmatched = UnmatchedLogits(models)
        self.engine_names = [
            " and ".join(dict.fromkeys(engines[network].name for network in model.networks)) for model in models
        ]
        self.workers = max(engine.workers for engine in self._cascades)  # how many threads should call at once
        most = MOST_SCORES[hardware.device] // len(models)
        self.windows_per_call = min(most, *(engine.windows_per_call for engine in self._cascades))

    def with_chromatin(self, chromatin: OpenChromatin | None) -> Self:
        """Return a copy that shares the engines, but predicts binding in cells with this open chromatin."""
        scorer = copy(self)
        scorer.chromatin = chromatin
        return scorer

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        """Return (heads, windows) scores before calibration, or NO_MATCH. Every window must be scorable."""
        parts = [np.atleast_2d(engine.scores(bases, starts)) for engine in self._cascades]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)[self._rows]

    def calibrate(self, scores: Floats, heads: Ints) -> Floats:
        """Turn scores into logits, from the sequence alone. `heads` gives the head of each score."""
        are_unmatched = self._unmatched.need_match[heads] & (scores == NO_MATCH)
        logits = calibrated(np.where(are_unmatched, 0, scores), *self._terms[:, heads])
        return np.where(
            are_unmatched, self._unmatched.logits[heads], np.logaddexp(logits, self._unmatched.floors[heads])
        )

    def logits(self, bases: Bases, starts: Ints, places: Places = ()) -> Floats:
        """Return (heads, windows) logits. With open chromatin, `places` must give the windows' starts in the genome."""
        scores = self.scores(bases, starts)
        around = cache(lambda peaks: openness(peaks, bases, starts, places))
        logits = np.empty(scores.shape, np.float32)
        for row, raw in enumerate(scores):
            if self._unmatched.need_match[row]:
                matched = np.flatnonzero(raw != NO_MATCH)
                logits[row] = self._unmatched.logits[row]
                logits[row, matched] = np.logaddexp(
                    self._head_logits(row, raw, matched, around), self._unmatched.floors[row]
                )
            else:
                logits[row] = self._head_logits(row, raw, slice(None), around)
        if self.chromatin is not None:
            self._unmatched.discount_lone(logits, bases, starts, self.chromatin, places)
        return logits

    def _head_logits(
        self, row: int, scores: Floats, windows: Ints | slice, around: Callable[[OpenChromatin], Openness]
    ) -> Floats:
        """Calibrate one head's scores of some of the windows."""
        head, scores = self.heads[row], scores[windows]
        if self.chromatin is None:
            return head.calibration.logits(scores)
        peaks = self.chromatin if head.reads_ranks else self.chromatin.unranked
        calibration = head.chromatin_fit(peaks.is_ranked).calibration
        logits = calibration.logits(scores, around(peaks).logit_offset(calibration)[windows])
        if (are_unknown := around(peaks).are_unknown[windows]).any():
            logits[are_unknown] = head.calibration.logits(scores[are_unknown])
        return logits

    def threads(self) -> Threads:
        return Threads(self.logits, self.workers, self.windows_per_call)

    def alone(self) -> Engine:
        """Return an engine that gives the only head's logits, for code that expects one score per window."""
        (name,) = self.engine_names
        return _OneRow(name, self.workers, self.windows_per_call, self.logits)

    def uncalibrated(self) -> Engine:
        """Return an engine of the only head's raw scores. They do not saturate, so they can explain its best sites."""
        (name,), (head,) = self.engine_names, self.heads
        unmatched = head.calibration.score_below(UNMATCHED_LOGIT)

        def finite_scores(bases: Bases, starts: Ints) -> Floats:
            scores = self.scores(bases, starts)
            return np.where(scores == NO_MATCH, unmatched, scores)

        return _OneRow(name, self.workers, self.windows_per_call, finite_scores)


def _cascades(models: Sequence[Model], outputs: list[int | None], engines: Mapping[TrainedNetwork, Engine]) -> Engine:
    """Build one engine for models that start with the same network, whose engine has these `outputs`."""
    rows = [outputs.index(model.card.output) for model in models]
    stages = {
        at: Stage(engines[model.networks[-1]], model.card.gate) for at, model in enumerate(models) if model.card.gate
    }
    engine = GatedEngine(engines[models[0].networks[0]], stages, None if len(rows) == len(outputs) else rows)
    return MatchedEngine(engine, models) if any(model.needs_match for model in models) else engine


@lru_cache(KEPT_ENGINES)  # for a notebook's many small calls
def _opened(network: TrainedNetwork, outputs: tuple[int, ...], hardware: Hardware, opener: Opener) -> Engine:
    used = network.only(outputs)
    return opener(used.sizes, used.weights, hardware)


@dataclass
class _OneRow:
    name: str
    workers: int
    windows_per_call: int
    function: Callable[[Bases, Ints], Floats]

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        return self.function(bases, starts).ravel()


def open_output(network: TrainedNetwork, output: int, hardware: Hardware) -> Engine:
    """Open an engine for one output of a shared network, for a head that has no model card yet."""
    single = network.only([output])
    engine = open_engine(single.sizes, single.weights, hardware)
    return _OneRow(engine.name, engine.workers, engine.windows_per_call, engine.scores)


def probabilities(logits: Floats) -> Floats:
    found: Floats = (1 / (1 + np.exp(-logits.astype(float).clip(-700)))).astype(np.float32)
    return found
