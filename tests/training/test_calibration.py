import math

import numpy as np
import pytest
from scipy.special import expit

from tfscan.datasets.examples import Labelled
from tfscan.models.card import Calibration
from tfscan.scoring.scorer import probabilities
from tfscan.training.assess import best_f1_threshold, calibrate, choose_gate, operating_points


def test_calibration_recovers_known_log_odds(random):
    # Unit normals 2 apart have log odds of 2 * (score - 1) plus the prior's.
    labels = np.arange(200_000) % 4 == 0
    sample = Labelled((random.normal(size=len(labels)) + 2 * labels).astype(np.float32), labels)
    scores = np.float32([-1, 1, 2])
    for prior, odds in ((None, 1 / 3), (0.001, 1 / 999)):
        assert calibrate(sample, prior).logits(scores) == pytest.approx(2 * (scores - 1) + math.log(odds), abs=0.1)


@pytest.mark.parametrize(("ceiling", "flattening"), [(0.6, 0), (0.95, 0.6)])
def test_calibration_levels_off_where_binding_does(ceiling, flattening, random):
    scores = random.normal(-2, 3, 400_000).astype(np.float32)
    chances = ceiling * expit(2 * scores - 1 - flattening * np.logaddexp(0, 2 * scores))
    found = calibrate(Labelled(scores, random.random(len(scores)) < chances), None)
    assert found.ceiling == pytest.approx(ceiling, abs=0.02)
    assert abs(probabilities(found.logits(scores)) - chances).max() < 0.02


def test_logits_rise_strictly_up_to_the_ceiling_and_are_finite_for_any_score():
    curve = Calibration(2, -3, None, 0.8, -1, 0.5)
    assert (np.diff(curve.logits(np.arange(-30, 10, 0.1, np.float32))) > 0).all()
    assert probabilities(curve.logits(np.float32([-1e9, 1e9]))) == pytest.approx([0, 0.8])


def test_thresholds_on_a_ranking_worked_by_hand():
    sample = Labelled(np.float32([3, 2, 1, 0, -1, -2]), np.array([1, 0, 1, 0, 0, 0], bool))
    at_three, at_one = (pytest.approx(expit(score)) for score in (3, 1))
    assert best_f1_threshold(sample) == at_one
    assert best_f1_threshold(sample, prior=0.001) == at_three
    points = operating_points(sample, None)
    assert [(each.probability, each.precision, each.recall) for each in points] == [
        (at_three, 1, 0.5),
        (at_one, 0.6667, 1),
    ]
    assert points[0].least_precision <= 0.1  # one right call happens one time in ten at that precision


def test_a_precision_that_differs_between_regions_promises_less():
    places = np.arange(10_000)
    even, regional = (
        operating_points(Labelled(np.zeros(10_000, np.float32), labels), None)[0]
        for labels in (places % 2 == 0, places < 5000)
    )
    assert even.precision == regional.precision == 0.5
    # 1.28 standard errors: of 10,000 calls, and of 20 blocks.
    assert (even.least_precision, regional.least_precision) == pytest.approx((0.4936, 0.35), abs=0.002)


@pytest.mark.parametrize(("bound", "share"), [(10, 0.01), (100, 0.05)])
def test_the_gate_passes_more_where_binding_is_common(bound, share):
    labels = np.arange(10_000) < bound
    sample = Labelled(np.linspace(1, 0, 10_000, dtype=np.float32), labels)
    gate = choose_gate(sample, None)
    assert [gate.share, (sample.scores[~labels] > gate.start).mean()] == pytest.approx([share] * 2, abs=2e-4)


def test_hard_negatives_do_not_shut_the_gate_on_most_positives(random):
    labels = np.arange(2000) < 1000
    scores = (random.normal(size=2000) + labels).astype(np.float32)
    assert (scores[labels] > choose_gate(Labelled(scores, labels), 0.001).start).mean() > 0.5
