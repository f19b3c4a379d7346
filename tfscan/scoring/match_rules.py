"""How a match of a factor's own motif affects its model's scores: `--direct`, `--match-p` and joined matrices."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import msgspec
import numpy as np

from tfscan.chromatin.peaks import UNKNOWN, OpenChromatin, Places
from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.core.errors import TfscanError, UsageError
from tfscan.core.text import a_few
from tfscan.engines.engine import Engine
from tfscan.matrix_heads.calibration import lone_threshold
from tfscan.models.model import UNMATCHED_LOGIT, Model
from tfscan.pwm.matching import MatchFinder

LARGEST_MATCH_P = 1e-3  # beyond it, most windows of random DNA would have a match
NO_MATCH = -np.inf

log = logging.getLogger(__name__)


def with_match_rules(models: Sequence[Model], direct: bool, match_p: float | None) -> list[Model]:
    """Apply `--direct` and `--match-p` to the models.

    `direct` leaves out a model that has no motif of its own, or refuses it if it was chosen by name.
    """
    if match_p is not None and not 0 < match_p <= LARGEST_MATCH_P:
        raise UsageError(f"--match-p must be above 0 and at most {LARGEST_MATCH_P}, not {match_p}.")
    if direct:
        if lacking := require_own_motifs(models, "--direct"):
            log.warning(f"--direct leaves out {', '.join(lacking)}, for lack of a motif of their own.")
        models = [replace(model, is_direct=True) for model in models if model.own_motif]
    return [model if match_p is None else _with_match_p(model, match_p) for model in models]


def require_own_motifs(models: Sequence[Model], option: str) -> list[str]:
    """Refuse a model that has no motif of its own, unless `all` chose it. Return the factors that lack a motif."""
    lacking = [model for model in models if model.own_motif is None]
    named = [model for model in lacking if not model.is_one_of_all]
    if named or len(lacking) == len(models):
        factors = a_few([model.card.factor for model in named or lacking])
        raise TfscanError(
            f"{option} needs each factor's own motif. JASPAR has no matrix of {factors}, and no motif of its own was "
            "learned. Leave out the option or that factor, or give a file of its matrix as --matrix."
        )
    return [model.card.factor for model in lacking]


def _with_match_p(model: Model, match_p: float) -> Model:
    card = model.card
    if model.matrix and model.is_lone_matrix:
        sites = lone_threshold(model.matrix.pwm, card.calibration, match_p)
        card = msgspec.structs.replace(card, thresholds=msgspec.structs.replace(card.thresholds, sites=sites))
    return replace(model, card=card, match_p=match_p)


class MatchedEngine:
    """An engine with a row for each model, whose score becomes NO_MATCH where a model lacks the match that it needs."""

    def __init__(self, engine: Engine, models: Sequence[Model]) -> None:
        self._engine, self._models = engine, len(models)
        self.name, self.workers, self.windows_per_call = engine.name, engine.workers, engine.windows_per_call
        self._rows = [row for row, model in enumerate(models) if model.needs_match]
        needy = [models[row] for row in self._rows]
        self._finder = _finder(needy)
        self._weights = np.array([[model.match_weight] for model in needy], np.float32)

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        strengths = self._finder.strengths(bases, starts)
        # With one motif, the networks then score only a few percent of the windows.
        wanted = np.flatnonzero(strengths.any(axis=0) | (len(self._rows) < self._models))
        scores = np.zeros((self._models, len(starts)), np.float32)
        scores[:, wanted] = self._engine.scores(bases, starts[wanted])
        scores[self._rows] = np.where(strengths > 0, scores[self._rows] + self._weights * strengths, NO_MATCH)
        return scores


class UnmatchedLogits:
    """The logits that windows without a match get after calibration. Each array has an entry for each model."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.need_match = np.array([model.needs_match for model in models])
        # A joined matrix's odds are added to these floors, so that a match always scores higher than no match.
        self.floors = np.array([UNMATCHED_LOGIT if model.is_joined else -np.inf for model in models], np.float32)
        self.logits = np.where([model.is_direct for model in models], -np.inf, self.floors)
        self._lone = {row: model for row, model in enumerate(models) if model.is_lone_matrix and not model.is_direct}

    def discount_lone(
        self, logits: Floats, bases: Bases, starts: Ints, chromatin: OpenChromatin, places: Places
    ) -> None:
        """With open chromatin, scale a lone matrix's windows without a match to below its threshold, in place.

        Otherwise every strongly open promoter would be a site of every matrix.
        """
        if not self._lone:
            return
        in_cells = chromatin.locate(places) != UNKNOWN
        for (row, model), strengths in zip(self._lone.items(), self._lone_finder.strengths(bases, starts), strict=True):
            unmatched, threshold = in_cells & (strengths == 0), model.card.chromatin_fit(chromatin.is_ranked).sites
            logits[row, unmatched] = np.log(threshold) - np.logaddexp(np.log1p(-threshold), -logits[row, unmatched])

    @cached_property
    def _lone_finder(self) -> MatchFinder:
        return _finder(list(self._lone.values()))


def _finder(models: Sequence[Model]) -> MatchFinder:
    pwms = [model.own_motif.pwm for model in models if model.own_motif]
    return MatchFinder(pwms, [model.match_p for model in models])
