"""The probability from which a bin is part of a site."""

import logging
from collections.abc import Sequence
from functools import partial

from tfscan.errors import TfscanError, UsageError
from tfscan.models.card import OperatingPoint
from tfscan.models.model import Model

log = logging.getLogger(__name__)


def models_that_reach(models: Sequence[Model], min_probability: float | None, precision: float | None) -> list[Model]:
    """One that cannot is an error, unless it was only chosen as one of all."""
    if min_probability is not None and precision is not None:
        raise UsageError("Give --min-probability or --precision, not both: each sets the threshold for sites.")
    if min_probability is not None and not 0 <= min_probability <= 1:
        raise UsageError(f"--min-probability must be from 0 to 1, not {min_probability}.")
    if precision is not None and not 0 < precision <= 1:
        raise UsageError(f"--precision must be above 0 and at most 1, not {precision}.")
    if precision is None:
        short = [model for model in models if model.card.calibration.ceiling < (min_probability or 0)]
        describe = partial(_above_the_ceiling, min_probability)
    else:
        short = [model for model in models if _most_precise(model).promise < precision]
        describe = partial(_too_precise, precision)
    kept, named = [model for model in models if model not in short], [each for each in short if not each.is_one_of_all]
    if named or not kept:
        raise TfscanError(describe(named or short))
    if short:
        asked = f"--min-probability {min_probability}" if precision is None else f"--precision {precision}"
        factors = ", ".join(model.card.factor for model in short)
        log.warning(f"Leaving out {len(short)} of {len(models)} factors, which cannot reach {asked}: {factors}.")
    for model in kept:
        if precision is not None and not model.is_one_of_all:
            _say_precision(model, precision)
    return kept


def site_threshold(model: Model, min_probability: float | None, precision: float | None) -> float:
    if precision is not None:
        return _operating_point(model, precision).probability
    return model.card.thresholds.sites if min_probability is None else min_probability


def _operating_point(model: Model, precision: float) -> OperatingPoint:
    """The one with the most recall, among those that are precise enough."""
    return next(point for point in reversed(model.card.thresholds.curve) if point.promise >= precision)


def _most_precise(model: Model) -> OperatingPoint:
    return max(reversed(model.card.thresholds.curve), key=lambda point: point.promise)


def _above_the_ceiling(min_probability: float | None, models: Sequence[Model]) -> str:
    ceilings = (f"the {each.card.factor} model, {int(1000 * each.card.calibration.ceiling) / 1000}" for each in models)
    return (
        f"--min-probability {min_probability} is above the ceiling of {', and '.join(ceilings)}, since not even "
        "the best sites are all bound. Ask for less, or leave it out."
    )


def _too_precise(precision: float, models: Sequence[Model]) -> str:
    model, *others = models
    most = {each.card.factor: int(100 * _most_precise(each).promise) / 100 for each in models}
    if others:
        return (
            f"{len(models)} models cannot promise a precision of {precision} from their validation data. Leave them "
            f"out, or ask for no more than each can: {', '.join(f'{name} {share}' for name, share in most.items())}."
        )
    return (
        f"The {model.card.factor} model ({model.path.name}) cannot promise a precision of {precision} from its "
        f"validation data. Ask for {most[model.card.factor]} or less; at that, it found "
        f"{_most_precise(model).recall:.0%} of the peaks."
        + " Too few negatives may be the cause: train it with --genome."
        * (model.card.calibration.prior is not None)
    )


def _say_precision(model: Model, precision: float) -> None:
    point, prior = _operating_point(model, precision), model.card.calibration.prior
    figures = model.card.metrics.validation
    peaks = (figures.chromosome_wide or figures.matched).positives
    bound = "" if point.least_precision is None else f" (at least {point.least_precision:.2f}, with 90% confidence)"
    log.info(
        f"{model.card.factor}: on validation data, a threshold of {point.probability:.3g} gave a precision of "
        f"{point.precision:.2f}{bound} and found {point.recall:.0%} of {peaks:,} peaks"
        + ("." if prior is None else f", if {prior:.2g} of all windows are bound.")
    )
