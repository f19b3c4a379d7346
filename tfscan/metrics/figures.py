"""Figures of merit, calibration, and the test for a model at chance."""

import math

import numpy as np
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from tfscan.arrays import Flags, Floats
from tfscan.datasets.examples import Labelled
from tfscan.models.card import Calibration, Figures, OperatingPoint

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


def calibrate(sample: Labelled, prior: float | None) -> Calibration:
    """Platt scaling. With a prior, the odds move from the sample's share of positives to that."""
    fit = LogisticRegression(tol=1e-9, solver="newton-cholesky").fit(
        sample.scores[:, None].astype(float), sample.labels
    )
    shift = 0.0 if prior is None else math.log(_positive_weight(sample.labels, prior))
    return Calibration(float(fit.coef_[0, 0]), float(fit.intercept_[0]) + shift, prior)


def best_f1(sample: Labelled) -> float:
    precision, recall, _ = metrics.precision_recall_curve(sample.labels, sample.scores)
    return float(_f1(precision, recall).max())


def best_f1_threshold(sample: Labelled, calibration: Calibration, prior: float | None = None) -> float:
    probability, precision, recall = _curve(sample, calibration, prior)
    return float(probability[_f1(precision, recall).argmax()])


def operating_points(sample: Labelled, calibration: Calibration, prior: float | None) -> list[OperatingPoint]:
    """The highest threshold that reaches each 2% of recall."""
    probability, precision, recall = _curve(sample, calibration, prior)
    chosen = np.unique(np.searchsorted(recall, np.linspace(0.02, 1, 50) - 1e-9))
    return [
        OperatingPoint(float(probability[at]), round(float(precision[at]), 4), round(float(recall[at]), 4))
        for at in chosen
    ]


def measure(sample: Labelled, calibration: Calibration, threshold: float) -> Figures:
    called = calibration.probabilities(sample.scores) >= np.float32(threshold)
    return Figures(
        auroc=round(auroc(sample), 4),
        auprc=round(auprc(sample), 4),
        f1=round(float(metrics.f1_score(sample.labels, called)), 4),
        positives=int(sample.labels.sum()),
        negatives=int((~sample.labels).sum()),
    )


def _f1(precision: Floats, recall: Floats) -> Floats:
    scores: Floats = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    return scores


def _curve(sample: Labelled, calibration: Calibration, prior: float | None) -> tuple[Floats, Floats, Floats]:
    """Probability, precision and recall, from the highest score down. A prior reweights the positives."""
    weights = None if prior is None else np.where(sample.labels, _positive_weight(sample.labels, prior), 1)
    precision, recall, scores = metrics.precision_recall_curve(sample.labels, sample.scores, sample_weight=weights)
    return calibration.probabilities(scores[::-1].astype(np.float32)), precision[-2::-1], recall[-2::-1]


def _positive_weight(labels: Flags, prior: float) -> float:
    return prior / (1 - prior) * float((~labels).sum() / labels.sum())
