"""What `--match-p` and `--direct` make of the chosen models."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from tfscan.errors import TfscanError, UsageError
from tfscan.models.matrix_join import lone_threshold
from tfscan.models.model import Model
from tfscan.text import a_few

LARGEST_MATCH_P = 1e-3  # beyond it, most windows of random DNA would have a match

log = logging.getLogger(__name__)


def with_match_rules(models: Sequence[Model], direct: bool, match_p: float | None) -> list[Model]:
    """`direct` leaves out a model that has no motif of its own, or refuses it if it was chosen by name."""
    if match_p is not None and not 0 < match_p <= LARGEST_MATCH_P:
        raise UsageError(f"--match-p must be above 0 and at most {LARGEST_MATCH_P}, not {match_p}.")
    if direct:
        if lacking := require_own_motifs(models, "--direct"):
            log.warning(f"--direct leaves out {', '.join(lacking)}, for lack of a motif of their own.")
        models = [replace(model, is_direct=True) for model in models if model.own_motif]
    return [model if match_p is None else _with_match_p(model, match_p) for model in models]


def require_own_motifs(models: Sequence[Model], option: str) -> list[str]:
    """Refuse a model that has no motif of its own, unless `all` chose it. Return the names of those."""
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
