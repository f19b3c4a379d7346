"""Figures of merit, calibration, and the test for a model at chance."""

import math

import numpy as np
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from tfscan.arrays import Flags, Floats
from tfscan.models.card import Calibration, Figures
from tfscan.training.examples import Labelled

LEAST_AUROC = 0.6
STANDARD_ERRORS = 3


def auroc(sample: Labelled) -> float:
    return float(metrics.roc_auc_score(sample.labels, sample.scores))


def least_credible_auroc(labels: Flags) -> float:
    """Below this, a model is useless or may just be lucky (by the Mann-Whitney test's spread)."""
    positives, negatives = int(labels.sum()), int((~labels).sum())
    spread_by_chance = math.sqrt((positives + negatives + 1) / (12 * positives * negatives))
    return max(LEAST_AUROC, 0.5 + STANDARD_ERRORS * spread_by_chance)


def calibrate(sample: Labelled, prior: float | None) -> Calibration:
    """Platt scaling. With a prior, the odds move from the sample's share of positives to that."""
    fit = LogisticRegression(tol=1e-9, solver="newton-cholesky").fit(
        sample.scores[:, None].astype(float), sample.labels
    )
    shift = 0.0 if prior is None else math.log(_positive_weight(sample.labels, prior))
    return Calibration(float(fit.coef_[0, 0]), float(fit.intercept_[0]) + shift, prior)


def best_f1_threshold(sample: Labelled, calibration: Calibration, prior: float | None = None) -> float:
    """As a probability. With a prior, positives are weighted to make up that share."""
    weights = None if prior is None else np.where(sample.labels, _positive_weight(sample.labels, prior), 1)
    precision, recall, scores = metrics.precision_recall_curve(sample.labels, sample.scores, sample_weight=weights)
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    best: Floats = scores[[f1.argmax()]].astype(np.float32)
    return float(calibration.probabilities(best)[0])


def figures(sample: Labelled, calibration: Calibration, threshold: float) -> Figures:
    called = calibration.probabilities(sample.scores) >= np.float32(threshold)
    return Figures(
        auroc=round(auroc(sample), 4),
        auprc=round(float(metrics.average_precision_score(sample.labels, sample.scores)), 4),
        f1=round(float(metrics.f1_score(sample.labels, called)), 4),
        positives=int(sample.labels.sum()),
        negatives=int((~sample.labels).sum()),
    )


def _positive_weight(labels: Flags, prior: float) -> float:
    return prior / (1 - prior) * float((~labels).sum() / labels.sum())
