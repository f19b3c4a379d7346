"""Figures of merit, and the test for a model at chance."""

import math

import numpy as np
from sklearn import metrics

from tfscan.arrays import Flags, Floats
from tfscan.datasets.examples import Labelled
from tfscan.models.card import Figures
from tfscan.scoring.scorer import probabilities

LEAST_AUROC = 0.6
STANDARD_ERRORS = 3


def auroc(sample: Labelled) -> float:
    return float(metrics.roc_auc_score(sample.labels, sample.scores))


def auprc(sample: Labelled) -> float:
    return float(metrics.average_precision_score(sample.labels, sample.scores))


def least_credible_auroc(labels: Flags) -> float:
    """Below this, a model is useless or may just be lucky (by the Mann-Whitney test's spread)."""
    positives, negatives = int(labels.sum()), int((~labels).sum())
    spread_by_chance = math.sqrt((positives + negatives + 1) / (12 * positives * negatives))
    return max(LEAST_AUROC, 0.5 + STANDARD_ERRORS * spread_by_chance)


def best_f1(sample: Labelled) -> float:
    precision, recall, _ = metrics.precision_recall_curve(sample.labels, sample.scores)
    return float(f1_of(precision, recall).max())


def measure(sample: Labelled, threshold: float) -> Figures:
    """Of calibrated logits."""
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
