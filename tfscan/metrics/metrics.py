"""AUROC, AUPRC and F1, bootstrap confidence intervals, and the test for a model at chance."""

import math

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from tfscan.core.arrays import Flags, Floats, Ints
from tfscan.datasets.examples import Labelled
from tfscan.models.card import Figures
from tfscan.scoring.scorer import probabilities

LEAST_AUROC = 0.6
STANDARD_ERRORS = 3
BLOCKS = 200  # neighbouring bins are alike, so the bootstrap draws whole blocks of them
RESAMPLES = 1000
AT_ONCE = 100


def auroc(sample: Labelled) -> float:
    return float(metrics.roc_auc_score(sample.labels, sample.scores))


def auprc(sample: Labelled) -> float:
    return float(metrics.average_precision_score(sample.labels, sample.scores))


def least_credible_auroc(labels: Flags) -> float:
    """Return the AUROC below which a model is useless or may just be lucky, by the Mann-Whitney standard error."""
    positives, negatives = int(labels.sum()), int((~labels).sum())
    spread_by_chance = math.sqrt((positives + negatives + 1) / (12 * positives * negatives))
    return max(LEAST_AUROC, 0.5 + STANDARD_ERRORS * spread_by_chance)


def best_f1(sample: Labelled) -> float:
    precision, recall, _ = metrics.precision_recall_curve(sample.labels, sample.scores)
    return float(f1_of(precision, recall).max())


def measure(sample: Labelled, threshold: float) -> Figures:
    """Compute the metrics of a sample of calibrated logits. F1 is taken at the probability `threshold`."""
    called = probabilities(sample.scores) >= np.float32(threshold)
    return Figures(
        auroc=round(auroc(sample), 4),
        auprc=round(auprc(sample), 4),
        f1=round(float(metrics.f1_score(sample.labels, called)), 4),
        positives=int(sample.labels.sum()),
        negatives=int((~sample.labels).sum()),
    )


def f1_of(precision: Floats, recall: Floats) -> Floats:
    scores: Floats = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    return scores


def draw_blocks(random: np.random.Generator) -> Ints:
    """Draw each block's count in each resample. Methods that share the draws can be compared resample by resample."""
    return random.multinomial(BLOCKS, np.full(BLOCKS, 1 / BLOCKS), RESAMPLES)


def resampled_auprc(sample: Labelled, draws: Ints) -> NDArray[np.float64]:
    """Compute the AUPRC of each bootstrap resample.

    Average precision needs only the counts at or above each positive's score, so each block is counted once.
    """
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
