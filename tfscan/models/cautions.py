"""Tell the user about the limits of the chosen models, such as weak heads and unvalidated matrices."""

import logging
from collections.abc import Sequence
from functools import cache

from tfscan.core.text import a_few
from tfscan.models.card import MATRIX_BASELINE, Card
from tfscan.models.model import Model
from tfscan.pwm.jaspar import VERTEBRATES

MOST_EXPLAINED = 3

log = logging.getLogger(__name__)


def say_cautions(models: Sequence[Model]) -> None:
    cards = [model.card for model in models]
    _say_matrices(cards)
    _say_joined([model for model in models if model.is_joined])
    _say_weak_heads([model for model in models if model.card.is_weak])
    if len(cards) <= MOST_EXPLAINED:
        for card in cards:
            if card.relatives:
                log.info(f"{card.factor}'s head cannot tell its sites from those of {', '.join(card.relatives)}.")


def _say_weak_heads(weak: Sequence[Model]) -> None:
    named = [model.card for model in weak if not model.is_one_of_all]
    what = "weak heads, which on validation data are not clearly ahead of their matrix, or of the other heads' mean"
    if len(named) < len(weak):
        warn_once(f"{len(weak)} of these factors have {what}. `tfscan models` marks them.")
    if len(named) > MOST_EXPLAINED:
        warn_once(f"These factors have {what}: {', '.join(card.factor for card in named)}. See `tfscan models`.")
    else:
        for card in named:
            warn_once(f"{card.factor} has a weak head: on validation data it is not clearly ahead of {_rivals(card)}.")


@cache  # a notebook makes many calls with the same models
def warn_once(message: str) -> None:
    log.warning(message)


def _say_matrices(cards: Sequence[Card]) -> None:
    by_score: dict[tuple[str, float | None], list[str]] = {}
    for card in cards:
        if card.matrix:
            label = card.factor if card.matrix.id in card.factor else f"{card.factor} ({card.matrix.id})"
            by_score.setdefault((card.matrix.describe(), card.calibration.prior), []).append(label)
    for (score, prior), labels in by_score.items():
        log.info(
            f"{a_few(labels)}: a matrix, {score}. Its probabilities rest on a prior of {prior:g} of the windows "
            "being bound, and were not validated."
        )


def _say_joined(joined: Sequence[Model]) -> None:
    if others := [model.card.factor for model in joined if model.matrix and model.matrix.group != VERTEBRATES]:
        log.warning(
            f"{a_few(others)}: not known to be a vertebrate's, and joined with a score of human DNA. In other species "
            "that does great harm: leave out --matrix-score joined."
        )


def _rivals(card: Card) -> str:
    assert card.specificity
    others = "the other heads' mean, so it may find just DNA that many factors bind"
    names = card.specificity.not_ahead_of
    return ", nor of ".join(f"the {name}" if name.startswith(MATRIX_BASELINE) else others for name in names)
