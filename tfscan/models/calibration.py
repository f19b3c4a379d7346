"""The curves in a model file that turn a score into a probability, and a variant's effect into a p-value."""

import math
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from tfscan.core.arrays import Floats, Numbers
from tfscan.core.errors import TfscanError

FEATURES = 11
LARGEST_LOGIT = 300  # so that a product of two odds does not overflow

Weight = Annotated[float, Meta(ge=-1e6, le=1e6)]
STEPS_PER_DECADE = 10


class OpenCalibration(Struct, frozen=True, forbid_unknown_fields=True):
    """A calibration with accessibility: ceiling * P(the sequence fits) * P(the chromatin is open enough).

    Both terms are logistic, and a better site needs less accessibility.
    In one logistic curve, a tandem repeat full of motifs would outvote closed chromatin.
    """

    ceiling: Annotated[float, Meta(gt=0, lt=1)]
    slope: Weight
    intercept: Weight
    open_slope: Weight
    open_intercept: Weight
    weights: Annotated[list[Weight], Meta(min_length=FEATURES, max_length=FEATURES)]
    depth_weight: Weight

    def after(self, slope: float, intercept: float) -> "OpenCalibration":
        """Return the same curves, for scores that must first be mapped to `slope * score + intercept`."""
        return replace(
            self,
            slope=self.slope * slope,
            intercept=self.slope * intercept + self.intercept,
            open_slope=self.open_slope * slope,
            open_intercept=self.open_slope * intercept + self.open_intercept,
        )

    def logits(self, scores: Floats, logit_offset: Floats) -> Floats:
        """Turn scores into logits. `logit_offset` is the weighted sum of each window's accessibility features."""
        if not np.isfinite(scores).all():
            raise TfscanError("A model's scores are not finite numbers, so it is corrupt. Copy or train it again.")
        exact = scores.astype(float)
        unfit, closed = (
            np.exp(-linear.clip(-LARGEST_LOGIT, LARGEST_LOGIT))
            for linear in (
                self.slope * exact + self.intercept,
                self.open_slope * exact + self.open_intercept + logit_offset,
            )
        )
        logits: Floats = (math.log(self.ceiling) - np.log((1 + unfit) * (1 + closed) - self.ceiling)).astype(np.float32)
        return logits


class NullDistribution(Struct, frozen=True, forbid_unknown_fields=True):
    """The null distribution of variant effects: the absolute effects of random base changes."""

    changes: int  # how many random changes were drawn
    # sizes[n] is the absolute effect that a share of 10 ** (-n / STEPS_PER_DECADE) of the changes reach.
    sizes: Annotated[list[Annotated[float, Meta(ge=0, le=4)]], Meta(min_length=1, max_length=1000)]

    @classmethod
    def of(cls, effects: Floats, shares: Numbers) -> Self:
        """Summarise effects that each stand for a share of all changes. The tail ends at the smallest share."""
        order = np.argsort(-abs(effects))
        steps = int(-STEPS_PER_DECADE * math.log10(shares.min(initial=1)) + 1e-9)
        ranks = np.searchsorted(shares[order].cumsum(), _share(np.arange(1.0, steps + 1)) * (1 - 1e-9))
        return cls(len(effects), [0, *(float(f"{size:.4g}") for size in abs(effects[order[ranks]]))])

    @property
    def least_p_value(self) -> float:
        return float(_share(np.array(len(self.sizes) - 1)))

    def p_values(self, effects: Numbers) -> Numbers:
        """Return the share of random changes whose effect is at least as large, in either direction."""
        return _share(np.where(effects == 0, 0, np.interp(abs(effects), self.sizes, np.arange(len(self.sizes)))))


def _share(steps: Numbers) -> Numbers:
    return np.asarray(10.0 ** (-steps / STEPS_PER_DECADE))
