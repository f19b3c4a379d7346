"""How large the effects of random single-base changes are, which tells how unusual a variant's is."""

import math
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct

from tfscan.arrays import Floats, Numbers

STEPS_PER_DECADE = 10


class RandomEffects(Struct, frozen=True, forbid_unknown_fields=True):
    changes: int  # that were drawn
    # The n-th, from 0, is the size that a share of 10 ** (-n / STEPS_PER_DECADE) of them reach.
    sizes: Annotated[list[Annotated[float, Meta(ge=0, le=4)]], Meta(min_length=1, max_length=1000)]

    @classmethod
    def of(cls, effects: Floats, shares: Numbers) -> Self:
        """Each of the effects stands for its share of all changes. The tail ends at the least of those."""
        order = np.argsort(-abs(effects))
        steps = int(-STEPS_PER_DECADE * math.log10(shares.min(initial=1)) + 1e-9)
        ranks = np.searchsorted(shares[order].cumsum(), _share(np.arange(1.0, steps + 1)) * (1 - 1e-9))
        return cls(len(effects), [0, *(float(f"{size:.4g}") for size in abs(effects[order[ranks]]))])

    @property
    def least_p_value(self) -> float:
        return float(_share(np.array(len(self.sizes) - 1)))

    def p_values(self, effects: Numbers) -> Numbers:
        """The share of changes with an effect as large, in either direction."""
        return _share(np.where(effects == 0, 0, np.interp(abs(effects), self.sizes, np.arange(len(self.sizes)))))


def _share(steps: Numbers) -> Numbers:
    return np.asarray(10.0 ** (-steps / STEPS_PER_DECADE))
