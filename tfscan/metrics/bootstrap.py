"""How far a chromosome-wide AUPRC could be from what was measured."""

import numpy as np
from numpy.typing import NDArray

from tfscan.arrays import Ints
from tfscan.datasets.examples import Labelled

BLOCKS = 200  # neighbouring bins are alike, so the bootstrap draws whole stretches
RESAMPLES = 1000
AT_ONCE = 100


def draw_blocks(random: np.random.Generator) -> Ints:
    """How often each block is in each resample. Contenders that share these can be compared resample by resample."""
    return random.multinomial(BLOCKS, np.full(BLOCKS, 1 / BLOCKS), RESAMPLES)


def resampled_auprc(sample: Labelled, draws: Ints) -> NDArray[np.float64]:
    """Average precision needs only the counts at or above each positive's score, so each block is counted once."""
    thresholds = np.unique(-sample.scores[sample.labels])
    levels, blocks = len(thresholds) + 1, draws.shape[1]
    cells = np.arange(len(sample.scores)) * blocks // len(sample.scores) * levels
    cells += np.searchsorted(thresholds, -sample.scores)
    every, bound = (
        np.bincount(chosen, minlength=blocks * levels).reshape(blocks, levels)[:, :-1].astype(float)
        for chosen in (cells, cells[sample.labels])
    )
    found = []
    for counts in np.split(draws.astype(float), range(AT_ONCE, len(draws), AT_ONCE)):
        hits, called = counts @ bound, np.cumsum(counts @ every, axis=1)
        precisions = np.cumsum(hits, axis=1) / np.maximum(called, 1)
        found.append((hits * precisions).sum(axis=1) / np.maximum(hits.sum(axis=1), 1))
    return np.concatenate(found)


def interval(resampled: NDArray[np.float64]) -> tuple[float, float]:
    low, high = np.quantile(resampled, [0.025, 0.975]).round(4).tolist()
    return low, high
