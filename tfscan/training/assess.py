"""Judge a trained network on held-out data, and calibrate it."""

from collections.abc import Sequence

import numpy as np

from tfscan.datasets.dataset import HeldOut
from tfscan.datasets.examples import Labelled
from tfscan.datasets.survey import Survey
from tfscan.engines.engine import Engine
from tfscan.errors import TfscanError
from tfscan.formats.genome import Genome
from tfscan.metrics import figures
from tfscan.metrics.baselines import baselines
from tfscan.models.card import Calibration, HeldOutFigures, Metrics, Thresholds
from tfscan.pwm.matrix import Motif
from tfscan.training.calibration import best_f1_threshold, calibrate, operating_points

LEAST_SPREAD = 1e-3  # of scores, the engines' own tolerance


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
    """Everything is chosen on validation data. The test data can only refuse a model."""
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
            figures.measure(logits(matched), thresholds.matched),
            figures.measure(logits(whole.bins), thresholds.sites) if whole else None,
        )

    test_survey = dataset.survey_test(engine) if dataset.survey_test else None
    rivals = baselines(genome, test_survey, motifs) if genome and test_survey else []
    return (
        calibration,
        thresholds,
        Metrics(
            held_out(validation, survey if dataset.prior is None else None),
            held_out(test, test_survey) if test else None,
            {rival.name: round(figures.auprc(rival.bins), 4) for rival in rivals},
        ),
    )


def _require_skill(held_out: Labelled) -> None:
    if np.ptp(held_out.scores) < LEAST_SPREAD:
        raise TfscanError(
            "Training collapsed: every held-out window gets the same score, so no model was written. "
            "Try another --seed, and check that the peaks and the genome are of one assembly."
        )
    found, least = figures.auroc(held_out), figures.least_credible_auroc(held_out.labels)
    if found < least:
        raise AtChanceError(f"Its held-out AUROC is {found:.2f}, where {least:.2f} is needed")
