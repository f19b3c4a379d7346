"""The few numbers that turn any matrix's best match into a probability. `benchmarks/matrix_join.py` fits them."""

import math
from functools import cache
from typing import NamedTuple

import msgspec
from msgspec import Struct

from tfscan.matrix_heads.network import bits_above_chance, rounding_bits
from tfscan.models.calibration import OpenCalibration
from tfscan.models.card import Calibration
from tfscan.models.library import FOLDER
from tfscan.pwm.matrix import Pwm, log_odds

FILE = FOLDER / "matrix_join.json"
PRIOR = 1e-3  # the share of windows taken to be bound, which is about the bundled factors' median
USUAL_INFORMATION = 14  # bits
FITTED_INFORMATION = (7, 24)
CLEAR_PVALUE = 1e-5  # a matrix used alone calls a site at this p-value, unless `--match-p` says otherwise


def log_information(information: float) -> float:
    """Return the log of a matrix's information relative to the usual, clipped to the range that was fitted."""
    return math.log(min(max(information, FITTED_INFORMATION[0]), FITTED_INFORMATION[1]) / USUAL_INFORMATION)


class Traits(NamedTuple):
    """The properties of a matrix that its calibration depends on."""

    information: float
    gain: float  # what a clear match adds to a window's score
    # These tell how high a joined matrix's general score is at its matches.
    similarity: float = 0  # the mean similarity to the matrix of the heads in that score
    gc: float = 0
    cpg: float = 0  # the expected number of CpGs in a site

    @property
    def top_terms(self) -> list[float]:
        return [1, self.gain, self.similarity, self.gc, self.cpg]


class Curves(Struct, frozen=True):
    """The calibration of a matrix with the usual information, whose scores are counted from its `top`.

    The curves for open chromatin take the score after the plain curve's slope and intercept.
    """

    top_weights: list[float]
    plain: Calibration
    slope_power: float  # the slope scales with this power of the information
    intercept_shift: float  # added to the intercept for each unit of log information
    ranked: OpenCalibration
    unranked: OpenCalibration
    open_sites: float  # the threshold with open chromatin

    def top(self, traits: Traits) -> float:
        """Estimate the score that the top windows reach, where their share of all windows is the prior."""
        return sum(weight * term for weight, term in zip(self.top_weights, traits.top_terms, strict=True))

    def calibration(self, traits: Traits) -> Calibration:
        distance, plain = log_information(traits.information), self.plain
        slope = plain.slope * math.exp(self.slope_power * distance)
        intercept = plain.intercept + self.intercept_shift * distance - slope * self.top(traits)
        return msgspec.structs.replace(plain, slope=slope, intercept=intercept)


class Join(Struct, frozen=True):
    """A joined matrix's score is the general score, plus a weight times -log10 p of the window's best match."""

    usual_weight: float
    power: float  # the weight grows with this power of the information

    def weight(self, information: float) -> float:
        return self.usual_weight * math.exp(self.power * log_information(information))

    def traits(self, pwm: Pwm, similarity: float) -> Traits:
        clear_strength = -math.log10(max(CLEAR_PVALUE, pwm.tail[0]))
        _, c, g, _ = 2 ** log_odds(pwm.counts).T / 4
        gain = self.weight(pwm.information) * clear_strength
        return Traits(pwm.information, gain, similarity, float((c + g).mean()), float(c[:-1] @ g[1:]))


class MatrixFit(Struct, frozen=True):
    library_sha256: str
    join: Join
    joined: Curves
    alone: Curves  # for a matrix used alone, whose score is the bits by which the best match is above chance


def lone_traits(pwm: Pwm) -> Traits:
    return Traits(pwm.information, bits_above_chance(pwm, CLEAR_PVALUE))


def lone_threshold(pwm: Pwm, calibration: Calibration, pvalue: float) -> float:
    """Return the probability threshold at which a matrix used alone calls matches with this p-value as sites."""
    bits = bits_above_chance(pwm, pvalue)
    return calibration.probability(max(bits - rounding_bits(pwm), bits / 2))  # a window without any match scores 0


@cache
def bundled_fit() -> MatrixFit:
    return msgspec.json.decode(FILE.read_bytes(), type=MatrixFit)
