"""The probability from which a bin is part of a site."""

import logging
from collections.abc import Sequence

from tfscan.errors import TfscanError, UsageError
from tfscan.models.card import OperatingPoint
from tfscan.models.model import Model

log = logging.getLogger(__name__)


def check_threshold(models: Sequence[Model], min_probability: float | None, precision: float | None) -> None:
    if min_probability is not None and precision is not None:
        raise UsageError("Give --min-probability or --precision, not both: each sets the threshold for sites.")
    if min_probability is not None and not 0 <= min_probability <= 1:
        raise UsageError(f"--min-probability must be from 0 to 1, not {min_probability}.")
    for card in (model.card for model in models):
        if min_probability is not None and min_probability > card.calibration.ceiling:
            raise TfscanError(
                f"--min-probability {min_probability} is above the ceiling of the {card.factor} model, "
                f"{int(1000 * card.calibration.ceiling) / 1000}, since not even its best sites are all bound. "
                "Ask for less, or leave it out."
            )
    if precision is None:
        return
    if not 0 < precision <= 1:
        raise UsageError(f"--precision must be above 0 and at most 1, not {precision}.")
    for model in models:
        point, prior = _operating_point(model, precision), model.card.calibration.prior
        figures = model.card.metrics.validation
        peaks = (figures.chromosome_wide or figures.matched).positives
        bound = "" if point.least_precision is None else f" (at least {point.least_precision:.2f}, with 90% confidence)"
        log.info(
            f"{model.card.factor}: on validation data, a threshold of {point.probability:.3g} gave a precision of "
            f"{point.precision:.2f}{bound} and found {point.recall:.0%} of {peaks:,} peaks"
            + ("." if prior is None else f", if {prior:.2g} of all windows are bound.")
        )


def site_threshold(model: Model, min_probability: float | None, precision: float | None) -> float:
    if precision is not None:
        return _operating_point(model, precision).probability
    return model.card.thresholds.sites if min_probability is None else min_probability


def _operating_point(model: Model, precision: float) -> OperatingPoint:
    """The one with the most recall, among those that are precise enough."""
    curve = model.card.thresholds.curve
    for point in reversed(curve):
        if point.promise >= precision:
            return point
    best = max(reversed(curve), key=lambda point: point.promise)
    raise TfscanError(
        f"The {model.card.factor} model ({model.path.name}) cannot promise a precision of {precision} from its "
        f"validation data. Ask for {int(100 * best.promise) / 100} or less; at that, it found {best.recall:.0%} "
        "of the peaks."
        + " Too few negatives may be the cause: train it with --genome."
        * (model.card.calibration.prior is not None)
    )
