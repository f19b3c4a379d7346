"""Choose the threshold: the probability at which a bin becomes part of a site."""

import logging
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from tfscan.chromatin.peaks import OpenChromatin, OpenChromatinFile
from tfscan.core.errors import TfscanError, UsageError
from tfscan.core.text import a_few
from tfscan.models.card import OperatingPoint
from tfscan.models.model import UNMATCHED_LOGIT, Model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scale:
    """How a model's probabilities performed on validation data, from the sequence alone or with open chromatin."""

    model: Model
    ceiling: float
    sites: float
    curve: list[OperatingPoint]
    peaks: int

    @classmethod
    def of(cls, model: Model, cells: OpenChromatinFile | OpenChromatin | None) -> Self:
        card = model.card
        if cells is not None:
            fit = card.chromatin_fit(cells.is_ranked)
            peaks = fit.validation.positives if fit.validation else 0
            return cls(model, fit.calibration.ceiling, fit.sites, fit.curve, peaks)
        metrics = card.metrics.validation if card.metrics else None
        peaks = (metrics.chromosome_wide or metrics.matched).positives if metrics else 0
        return cls(model, card.calibration.ceiling, card.thresholds.sites, card.thresholds.curve, peaks)

    @property
    def factor(self) -> str:
        return self.model.card.factor

    def threshold(self, min_probability: float | None, precision: float | None) -> float:
        """Return the threshold for sites. If none is precise enough, return 1, which no bin reaches."""
        if precision is not None:
            return self.point(precision).probability if self.most_precise().promise >= precision else 1
        return self.sites if min_probability is None else min_probability

    def point(self, precision: float) -> OperatingPoint:
        """Return the operating point with the highest recall among those that are precise enough."""
        return next(point for point in reversed(self.curve) if point.promise >= precision)

    def most_precise(self) -> OperatingPoint:
        return max(reversed(self.curve), key=lambda point: point.promise)


class SiteThreshold:
    """A model's threshold. Chromosomes without open-chromatin peaks are scored and thresholded by sequence alone."""

    def __init__(
        self, model: Model, chromatin: OpenChromatin | None, min_probability: float | None, precision: float | None
    ) -> None:
        self.model = model
        self._known = {} if chromatin is None else chromatin.origins
        # However low it is set, a threshold must not make a site of a window that lacks the match it needs.
        least = math.exp(UNMATCHED_LOGIT) if model.is_joined else sys.float_info.epsilon if model.is_direct else 0
        self.usual, self.plain = (
            max(Scale.of(model, peaks).threshold(min_probability, precision), least) for peaks in (chromatin, None)
        )

    def on(self, record: str) -> float:
        return self.usual if record in self._known else self.plain


def models_that_reach(scales: Sequence[Scale], min_probability: float | None, precision: float | None) -> list[Model]:
    """Return the models that can reach the probability or precision. Any other is an error, unless `all` chose it."""
    if min_probability is not None and precision is not None:
        raise UsageError("Give --min-probability or --precision, not both: each sets the threshold for sites.")
    if min_probability is not None and not 0 <= min_probability <= 1:
        raise UsageError(f"--min-probability must be from 0 to 1, not {min_probability}.")
    if precision is not None and not 0 < precision <= 1:
        raise UsageError(f"--precision must be above 0 and at most 1, not {precision}.")
    if precision is not None and (matrices := [scale.factor for scale in scales if scale.model.card.matrix]):
        raise UsageError(
            f"--precision cannot be promised for a matrix ({a_few(matrices)}), as nothing was validated. "
            "Use --min-probability, or `tfscan train` on the factor's peaks."
        )
    if precision is None:
        short = [scale for scale in scales if scale.ceiling < (min_probability or 0)]
        describe = partial(_above_the_ceiling, min_probability)
    else:
        short = [scale for scale in scales if scale.most_precise().promise < precision]
        describe = partial(_too_precise, precision)
    kept, named = (
        [scale for scale in scales if scale not in short],
        [scale for scale in short if not scale.model.is_one_of_all],
    )
    if named or not kept:
        raise TfscanError(describe(named or short))
    if short:
        asked = f"--min-probability {min_probability}" if precision is None else f"--precision {precision}"
        factors = ", ".join(scale.factor for scale in short)
        log.warning(f"Leaving out {len(short)} of {len(scales)} factors, which cannot reach {asked}: {factors}.")
    for scale in kept:
        if precision is not None and not scale.model.is_one_of_all:
            _say_precision(scale, precision)
    return [scale.model for scale in kept]


def _above_the_ceiling(min_probability: float | None, scales: Sequence[Scale]) -> str:
    ceilings = (f"the {scale.factor} model, {int(1000 * scale.ceiling) / 1000}" for scale in scales)
    return (
        f"--min-probability {min_probability} is above the ceiling of {', and '.join(ceilings)}, since not even "
        "the best sites are all bound. Ask for less, or leave it out."
    )


def _too_precise(precision: float, scales: Sequence[Scale]) -> str:
    scale, *others = scales
    most = {scale.factor: int(100 * scale.most_precise().promise) / 100 for scale in scales}
    if others:
        return (
            f"{len(scales)} models cannot promise a precision of {precision} from their validation data. Leave them "
            f"out, or ask for no more than each can: {', '.join(f'{name} {share}' for name, share in most.items())}."
        )
    return (
        f"The {scale.factor} model ({scale.model.path.name}) cannot promise a precision of {precision} from its "
        f"validation data. Ask for {most[scale.factor]} or less; at that, it found "
        f"{scale.most_precise().recall:.0%} of the peaks."
        + " Too few negatives may be the cause: train it with --genome."
        * (scale.model.card.calibration.prior is not None)
    )


def _say_precision(scale: Scale, precision: float) -> None:
    point, prior = scale.point(precision), scale.model.card.calibration.prior
    bound = "" if point.least_precision is None else f" (at least {point.least_precision:.2f}, with 90% confidence)"
    log.info(
        f"{scale.factor}: on validation data, a threshold of {point.probability:.3g} gave a precision of "
        f"{point.precision:.2f}{bound} and found {point.recall:.0%} of {scale.peaks:,} peaks"
        + ("." if prior is None else f", if {prior:.2g} of all windows are bound.")
    )
