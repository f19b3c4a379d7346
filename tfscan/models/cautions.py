"""What a user of some heads should know of them."""

import logging
from collections.abc import Sequence

from tfscan.models.card import MATRIX_BASELINE, Card

MOST_EXPLAINED = 3

log = logging.getLogger(__name__)


def say_cautions(cards: Sequence[Card]) -> None:
    weak = [card for card in cards if card.is_weak]
    if len(weak) > MOST_EXPLAINED:
        log.warning(
            f"{len(weak)} of these factors have weak heads, which on validation data are not clearly ahead of their "
            f"matrix, or of the other heads' mean: {', '.join(card.factor for card in weak)}. See `tfscan models`."
        )
    else:
        for card in weak:
            log.warning(
                f"{card.factor} has a weak head: on validation data it is not clearly ahead of {_rivals(card)}."
            )
    if len(cards) <= MOST_EXPLAINED:
        for card in cards:
            if card.relatives:
                log.info(f"{card.factor}'s head cannot tell its sites from those of {', '.join(card.relatives)}.")


def _rivals(card: Card) -> str:
    assert card.specificity
    others = "the other heads' mean, so it may find just DNA that many factors bind"
    names = card.specificity.not_ahead_of
    return ", nor of ".join(f"the {name}" if name.startswith(MATRIX_BASELINE) else others for name in names)
