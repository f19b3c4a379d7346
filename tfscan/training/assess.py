"""Judge a trained network on held-out data, and choose its calibration, gate and thresholds."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve

from tfscan.core.arrays import Flags, Floats, Numbers
from tfscan.core.errors import TfscanError
from tfscan.datasets.dataset import HeldOut
from tfscan.datasets.examples import Labelled
from tfscan.datasets.held_out import Survey
from tfscan.engines.engine import Engine
from tfscan.genome.genome import Genome
from tfscan.metrics import metrics
from tfscan.metrics.baselines import baselines
from tfscan.metrics.metrics import f1_of
from tfscan.models.card import KNEE_REACH, Calibration, HeldOutFigures, Metrics, OperatingPoint, Thresholds
from tfscan.networks.config import Gate
from tfscan.pwm.matrix import Motif
from tfscan.scoring.scorer import probabilities

LEAST_PASSED = 0.01  # the smallest share of unbound windows that a gate lets through
MOST_PASSED = 0.5
PASSED_PER_BOUND = 5
GATE_WIDTH = 0.5
SURE_WINDOWS = 2  # pseudocount of bound, top-scoring windows, so that a few unlucky sites do not set the ceiling
CEILINGS = (0.05, 0.99)  # limits of the top probability; no experiment has enough sites to show a higher one
MOST_FLATTENING = 0.85  # below 1, so that better sites still get higher probabilities
LEVELS = 4096
BLOCKS = 20  # for the bootstrap; few, since the share of sites that are bound varies over megabases
RESAMPLES = 2000
RISK = 0.1
LEAST_SPREAD = 1e-3  # the smallest range of scores that is not rounding error: the engines' tolerance


def choose_gate(screened: Labelled, prior: float | None, times: float = 1) -> Gate:
    """Choose the cheap score that a window needs to pass the gate.

    Where binding is common, as in a small genome, more windows pass. `times` scales the share that does.
    """
    rate = float(screened.labels.mean()) if prior is None else prior
    share = min(times * max(PASSED_PER_BOUND * rate, LEAST_PASSED), MOST_PASSED)
    unbound = screened.scores[~screened.labels]
    start = float(np.quantile(unbound, 1 - share))
    if prior is not None:  # a user's negatives may be so hard that the gate would shut on most positives
        start = min(start, float(np.median(screened.scores[screened.labels])) - GATE_WIDTH)
    return Gate(start, GATE_WIDTH, round(float((unbound > start).mean()), 4))


def calibrate(sample: Labelled, prior: float | None) -> Calibration:
    """Fit the curve that turns scores into probabilities.

    With a prior it is a plain logistic curve, since a reweighted sample cannot show where binding levels off.
    """
    scores = sample.scores.astype(float)
    plain = LogisticRegression(tol=1e-9, solver="newton-cholesky").fit(scores[:, None], sample.labels)
    slope, intercept = float(plain.coef_[0, 0]), float(plain.intercept_[0])
    if prior is not None:
        return Calibration(slope, intercept + math.log(_positive_weight(sample.labels, prior)), prior)
    # Similar scores are binned together, which makes each evaluation of the loss far cheaper.
    bound, edges = np.histogram(scores[sample.labels], LEVELS, (scores.min(), scores.max()))
    unbound, levels = np.histogram(scores[~sample.labels], edges)[0], (edges[1:] + edges[:-1]) / 2

    def loss(curve: Numbers) -> float:
        """Return the negative log-likelihood, plus the same slight penalty on the slope as in the plain fit."""
        slope, intercept, ceiling, knee, flattening = curve
        linear = slope * levels + intercept
        logs = math.log(ceiling) + log_expit(linear - flattening * np.logaddexp(0, linear - knee))
        likelihood = bound @ logs + unbound @ np.log(-np.expm1(logs)) + SURE_WINDOWS * math.log(ceiling)
        return float(slope**2 / 2 - likelihood)

    limits = [(None, None), (None, None), CEILINGS, (-KNEE_REACH, KNEE_REACH), (0, MOST_FLATTENING)]
    fit = minimize(loss, [slope, intercept, 0.9, -1, 0.5], jac="3-point", bounds=limits, options={"ftol": 1e-13})
    slope, intercept, *shape = fit.x.tolist()
    return Calibration(slope, intercept, None, *shape)


def best_f1_threshold(logits: Labelled, prior: float | None = None) -> float:
    levels, precision, recall = _curve(logits, prior)
    return float(probabilities(levels)[f1_of(precision, recall).argmax()])


def operating_points(logits: Labelled, prior: float | None) -> list[OperatingPoint]:
    """Find the highest threshold that reaches each 2% of recall. With no prior, `logits` must be in genome order."""
    levels, precision, recall = _curve(logits, prior)
    chosen = np.unique(np.searchsorted(recall, np.linspace(0.02, 1, 50) - 1e-9))
    shares = (precision[chosen], recall[chosen], _least_precisions(logits, levels[chosen], prior))
    rows = np.column_stack(shares).round(4).tolist()
    return [OperatingPoint(at, *row) for at, row in zip(probabilities(levels[chosen]).tolist(), rows, strict=True)]


def _least_precisions(logits: Labelled, levels: Floats, prior: float | None) -> Numbers:
    """Estimate a lower confidence bound on the precision at each level, by a block bootstrap.

    A bootstrap of a few calls that are all right never shows an error, so the binomial bound caps the result.
    """
    count = len(logits.labels)
    cells = np.arange(count) * BLOCKS // count * (len(levels) + 1) + np.searchsorted(-levels, -logits.scores)
    hits, misses = (
        np.bincount(cells[in_class], minlength=BLOCKS * (len(levels) + 1)).reshape(BLOCKS, -1)[:, :-1].cumsum(axis=1)
        for in_class in (logits.labels, ~logits.labels)
    )
    least = beta.ppf(RISK, hits.sum(axis=0), misses.sum(axis=0) + 1)
    if prior is not None:  # separate sequences, which have no neighbours
        weighted = least * _positive_weight(logits.labels, prior)
        return np.asarray(weighted / (weighted + 1 - least))
    draws = np.random.default_rng(0).multinomial(BLOCKS, np.full(BLOCKS, 1 / BLOCKS), RESAMPLES)
    resampled = draws @ hits / np.maximum(draws @ (hits + misses), 1)
    return np.asarray(np.minimum(least, np.quantile(resampled, RISK, axis=0)))


def _curve(logits: Labelled, prior: float | None) -> tuple[Floats, Floats, Floats]:
    """Return logit, precision and recall, from the highest logit down. A prior reweights the positives."""
    weights = None if prior is None else np.where(logits.labels, _positive_weight(logits.labels, prior), 1)
    precision, recall, levels = precision_recall_curve(logits.labels, logits.scores, sample_weight=weights)
    return levels[::-1].astype(np.float32), precision[-2::-1], recall[-2::-1]


def _positive_weight(labels: Flags, prior: float) -> float:
    return prior / (1 - prior) * float((~labels).sum() / labels.sum())


class AtChanceError(TfscanError):
    def __init__(self, evidence: str) -> None:
        self.evidence = evidence
        super().__init__(
            f"The model is near chance, so it was not written. {evidence}. The usual cause is peaks from another "
            "assembly than the genome; others are too few peaks or --steps, binding that does not follow the sequence, "
            "and, for motif-cnn, --motifs that lack the factor's."
        )


def assess(
    dataset: HeldOut, engine: Engine, genome: Genome | None, motifs: Sequence[Motif]
) -> tuple[Calibration, Thresholds, Metrics]:
    """Choose calibration and thresholds on validation data, and measure the model. Test data can only reject it."""
    validation, test = dataset.validation.scored(engine), dataset.test.scored(engine) if dataset.test else None
    _require_skill(Labelled.join([validation, test]) if test else validation)
    survey = dataset.survey_validation(engine)
    calibration = calibrate(survey.windows, dataset.prior)
    if calibration.slope <= 0:
        raise AtChanceError("On validation data, higher scores are not bound more often")

    def logits(sample: Labelled) -> Labelled:
        return Labelled(calibration.logits(sample.scores), sample.labels)

    thresholds = Thresholds(
        sites=best_f1_threshold(logits(survey.bins), dataset.prior),
        matched=best_f1_threshold(logits(validation)),
        curve=operating_points(logits(survey.bins), dataset.prior),
    )

    def held_out(matched: Labelled, whole: Survey | None) -> HeldOutFigures:
        return HeldOutFigures(
            metrics.measure(logits(matched), thresholds.matched),
            metrics.measure(logits(whole.bins), thresholds.sites) if whole else None,
        )

    test_survey = dataset.survey_test(engine) if dataset.survey_test else None
    rivals = baselines(genome, test_survey, motifs) if genome and test_survey else []
    return (
        calibration,
        thresholds,
        Metrics(
            held_out(validation, survey if dataset.prior is None else None),
            held_out(test, test_survey) if test else None,
            {rival.name: round(metrics.auprc(rival.bins), 4) for rival in rivals},
        ),
    )


def _require_skill(held_out: Labelled) -> None:
    if np.ptp(held_out.scores) < LEAST_SPREAD:
        raise TfscanError(
            "Training collapsed: every held-out window gets the same score, so no model was written. "
            "Try another --seed, and check that the peaks and the genome are of one assembly."
        )
    found, least = metrics.auroc(held_out), metrics.least_credible_auroc(held_out.labels)
    if found < least:
        raise AtChanceError(f"Its held-out AUROC is {found:.2f}, where {least:.2f} is needed")
