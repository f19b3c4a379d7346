"""Motif matrices as a shared network, so that every engine can run them.

Each matrix is a first-layer filter. Its head is a screen that reads the filter's best match, and its gate never opens.
"""

import math
from collections.abc import Sequence

import numpy as np

from tfscan.core.arrays import Numbers
from tfscan.models.model import TrainedNetwork
from tfscan.networks.config import GATES, TABLE_STEPS, VECTORS, SharedSizes
from tfscan.pwm.matrix import STEPS_PER_BIT, Pwm, log_odds, word_losses

K, TABLE_STEP = 3, 2
USUAL_TAPS, MOST_TAPS = 8, 13  # k-mers that a filter reads. Only wide matrices pay for the larger number
WIDEST = K * MOST_TAPS
BYTE_LEVELS = 254


def bits_above_chance(pwm: Pwm, pvalue: float) -> float:
    """Return the score of a matrix used alone, in a window whose best match just reaches this p-value."""
    return pwm.match_score(pvalue) / STEPS_PER_BIT - chance_bits(pwm)


def chance_bits(pwm: Pwm) -> float:
    """Return the bits that a window's best word reaches by chance. A poorer word counts as no match."""
    return min((pwm.best_score + 1 - len(pwm.tail)) / STEPS_PER_BIT, _best_bits(pwm) - 1)


def rounding_bits(pwm: Pwm) -> float:
    """Return the bits that a match may lose to the rounding of tables: over two standard deviations of that error."""
    return 1.3 * math.sqrt(len(pwm) / K) / _steps_per_bit(pwm) + 2 / STEPS_PER_BIT


def taps_for(pwm: Pwm) -> int:
    return USUAL_TAPS if len(pwm) <= K * USUAL_TAPS else MOST_TAPS


def network_alone(pwms: Sequence[Pwm]) -> TrainedNetwork:
    """Make a network that scores each matrix's best match in bits above chance. All must need equally many taps."""
    count, (taps,) = len(pwms), set(map(taps_for, pwms))
    sizes = SharedSizes(K, K, 4**K, (count, 1), (taps, 1), dense=1, table_step=TABLE_STEP, outputs=count)
    steps_per_bit = np.array([_steps_per_bit(pwm) for pwm in pwms])
    tables = np.array([_losses(pwm) for pwm in pwms]) * -steps_per_bit[:, None, None]
    bits = np.diag(TABLE_STEPS / steps_per_bit)
    given = {
        VECTORS: np.eye(sizes.vocabulary),
        "convolutions.0.weight": tables / TABLE_STEPS,
        "convolutions.0.bias": np.full(count, BYTE_LEVELS * TABLE_STEP / TABLE_STEPS),
        "screen.weight": np.hstack([bits, 0 * bits]),
        GATES: np.full(count, np.finfo(np.float32).max),
    }
    weights = {name: np.zeros(shape) for name, shape in sizes.weight_shapes().items()} | given
    return TrainedNetwork(sizes, {name: np.ascontiguousarray(values, np.float32) for name, values in weights.items()})


def _steps_per_bit(pwm: Pwm) -> float:
    """Return the scale at which the outputs of a matrix's filter fit in a byte."""
    return BYTE_LEVELS * TABLE_STEP / (_best_bits(pwm) - chance_bits(pwm))


def _best_bits(pwm: Pwm) -> float:
    return float(log_odds(pwm.counts).max(axis=1).sum())


def _losses(pwm: Pwm) -> Numbers:
    """Return the bits that each k-mer loses against the best: (k-mers, taps). The matrix is centred in the filter."""
    # A matrix may lie half a base off centre. To which side must not depend on the strand that it was given on.
    odds = log_odds(max(pwm.counts, pwm.counts[::-1, ::-1], key=np.ndarray.tolist))
    spare = K * taps_for(pwm) - len(odds)
    return word_losses(np.pad(odds, [(spare // 2, spare - spare // 2), (0, 0)]), K).T.astype(float)
