"""Calibrate a head to the chromatin accessibility of its experiment's cell type, on validation data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from tfscan.chromatin.checks import open_dna_ahead
from tfscan.chromatin.features import Openness, openness
from tfscan.chromatin.peaks import OpenChromatin
from tfscan.core.arrays import Bases, Flags, Floats, Ints, Numbers
from tfscan.datasets.dataset import HeldOut, source_file
from tfscan.datasets.examples import Labelled
from tfscan.datasets.held_out import Survey
from tfscan.engines.engine import Engine
from tfscan.engines.hardware import Hardware
from tfscan.genome.genome import Genome
from tfscan.metrics import metrics
from tfscan.models.calibration import FEATURES, OpenCalibration
from tfscan.models.card import Calibration, Chromatin, ChromatinFit
from tfscan.models.model import TrainedNetwork
from tfscan.scoring.grid import read_windows
from tfscan.training.assess import best_f1_threshold, operating_points

# A fit starts from these values, about the bundled factors' mean, and stays close if it has few peaks. In order:
# the ceiling's logit; each curve's slope and intercept, on the sequence-only logit; the accessibility weights.
USUAL = np.array([3.6, 0.4, 0.35, 0.5, -2.8, *[0.9, 1.3, 1.0, 0.6], *[0.85, 0.45, 1.4, 0.65], *[1.0, -0.9, 0.1], -1.0])
STIFFNESS = np.array([1] * 5 + [3] * (FEATURES + 1))
# A better sequence, or a nearer or stronger peak, never lowers a probability.
LIMITS = [(-3, 4.6), (0.05, None), (None, None), (0, None), (None, None), *[(0, None)] * (FEATURES - 3)]


def versions(peaks: OpenChromatin) -> list[OpenChromatin]:
    half = strongest(peaks, 1 / 2)
    return [
        peaks,
        of_width(peaks, 150),
        half,
        strongest(peaks, 1 / 9),
        of_width(peaks, 500),
        merged(of_width(peaks, 500), np.add),
        merged(of_width(peaks, 1000), np.maximum),
        merged(of_width(half, 2000), np.maximum),
    ]


def strongest(peaks: OpenChromatin, share: float) -> OpenChromatin:
    """Keep the strongest `share` of the peaks. A chromosome that loses all its peaks still counts as having data."""
    tie_breaks = peaks.summits % 997  # as good as random, and the same whatever the order of the file
    return peaks[np.sort(np.lexsort((tie_breaks, -peaks.strengths))[: int(share * len(peaks)) + 1])]


def of_width(peaks: OpenChromatin, width: int) -> OpenChromatin:
    resized = replace(peaks, starts=peaks.summits - width // 2, ends=peaks.summits + width // 2)
    return resized[np.argsort(resized.starts, kind="stable")]


def merged(peaks: OpenChromatin, combine: np.ufunc) -> OpenChromatin:
    starts, ends = peaks.covered.T
    strengths = combine.reduceat(peaks.strengths, np.searchsorted(peaks.starts, starts))
    return replace(peaks, starts=starts, ends=ends, summits=(starts + ends) // 2, strengths=strengths)


LIMITS += [*[(None, None)] * 3, (None, 0)]
UNBOUND_SAMPLE = 40_000


@dataclass(frozen=True)
class ChromatinFitter:
    genome: Genome
    chromatin: OpenChromatin
    _open_dna_ahead: dict[TrainedNetwork, float] = field(default_factory=dict)

    @cached_property
    def _versions(self) -> dict[bool, list[OpenChromatin]]:
        """Group the versions of the peaks by whether they are ranked, which needs a file with strengths."""
        every = versions(self.chromatin)
        return {False: [version.unranked for version in every]} | ({True: every} if self.chromatin.is_ranked else {})

    def fit(
        self, held_out: HeldOut, engine: Engine, plain: Calibration, first: TrainedNetwork, hardware: Hardware
    ) -> Chromatin:
        """Fit the head to accessibility, without and (if possible) with peak ranks. `first` is its first network."""
        validation, test = (
            self._surveyed(surveyor, engine) for surveyor in (held_out.survey_validation, held_out.survey_test)
        )
        assert validation
        fits = {is_ranked: _fit(peak_sets, validation, test, plain) for is_ranked, peak_sets in self._versions.items()}
        if first not in self._open_dna_ahead:
            shares = open_dna_ahead(first, self.chromatin, self.genome, hardware)
            self._open_dna_ahead[first] = round(float(shares.mean()), 3) if len(shares) else 0.5
        ahead = self._open_dna_ahead[first]
        return Chromatin(source_file(self.chromatin.path, self.chromatin.sha256), ahead, fits[False], fits.get(True))

    def _surveyed(self, surveyor: Callable[[Engine], Survey] | None, engine: Engine) -> "_Surveyed | None":
        """Score the held-out chromosomes that have accessibility peaks. Return None if no bin on them is bound."""
        survey = surveyor(engine).on(self.chromatin.origins) if surveyor else None
        return (
            _Surveyed(survey, *read_windows(self.genome, survey.places()))
            if survey and survey.bins.labels.any()
            else None
        )


@dataclass(frozen=True)
class _Surveyed:
    """A head's held-out predictions, with the DNA of their windows."""

    survey: Survey
    bases: Bases
    starts: Ints

    def openness(self, chromatin: OpenChromatin, chosen: Ints | None = None) -> Openness:
        """Compute the accessibility features of all windows, or of those at the ascending indices `chosen`."""
        places, first = [], 0
        every = np.arange(len(self.starts)) if chosen is None else chosen
        for record, window_starts in self.survey.places():
            places.append(
                (
                    record,
                    window_starts[every[slice(*np.searchsorted(every, [first, first + len(window_starts)]))] - first],
                )
            )
            first += len(window_starts)
        return openness(chromatin, self.bases, self.starts[every], places)

    def bins(self, chromatin: OpenChromatin, calibration: OpenCalibration) -> Labelled:
        logit_offset = self.openness(chromatin).logit_offset(calibration)
        return self.survey.rescored(calibration.logits(self.survey.windows.scores, logit_offset)).bins


def _fit(
    own: Sequence[OpenChromatin], validation: _Surveyed, test: _Surveyed | None, plain: Calibration
) -> ChromatinFit:
    """Fit one calibration to all versions of the peaks. Thresholds and metrics are for the first, the original."""
    calibration = _calibrate(own, validation, plain)
    bins = validation.bins(own[0], calibration)
    sites = best_f1_threshold(bins)
    tested = metrics.measure(test.bins(own[0], calibration), sites) if test else None
    return ChromatinFit(calibration, sites, operating_points(bins, None), metrics.measure(bins, sites), tested)


def _calibrate(own: Sequence[OpenChromatin], validation: _Surveyed, plain: Calibration) -> OpenCalibration:
    """Fit the calibration, using each bound window with every version of the peaks, and a sampled unbound with one."""
    scores, labels = validation.survey.windows.scores, validation.survey.windows.labels
    linear = plain.slope * scores.astype(float) + plain.intercept
    chances = _chances(plain.logits(scores), labels, validation.openness(own[0]))
    drawn = np.flatnonzero(~labels & (np.random.default_rng(0).random(len(labels)) < chances))
    parts = [np.union1d(np.flatnonzero(labels), drawn[first :: len(own)]) for first in range(len(own))]
    features = [validation.openness(version, part).matrix() for version, part in zip(own, parts, strict=True)]
    chosen = np.concatenate(parts)
    weights = np.where(labels[chosen], 1 / len(own), 1 / chances[chosen])
    found = most_likely(linear[chosen], np.vstack(features).astype(float), labels[chosen], weights)
    return found.after(plain.slope, plain.intercept)


def _chances(logits: Floats, labels: Flags, around: Openness) -> Numbers:
    """Return each window's chance of being sampled. Those that look bound decide the fit, so nearly all are taken."""
    doubt = np.exp(0.6 * logits.astype(float))
    doubt[around.near] *= 1 + 20 * around.features[:, 0]
    chances: Numbers = (doubt * UNBOUND_SAMPLE / doubt[~labels].sum()).clip(1e-3, 1)
    return chances


def most_likely(linear: Numbers, features: Numbers, labels: Flags, weights: Numbers) -> OpenCalibration:
    def loss(values: Numbers) -> tuple[float, Numbers]:
        """Return the penalised negative log-likelihood and its gradient."""
        top, slope, intercept, open_slope, open_intercept = values[:5]
        fits, opens = (
            log_expit(slope * linear + intercept),
            log_expit(open_slope * linear + open_intercept + features @ values[5:]),
        )
        logs = log_expit(top) + fits + opens
        unbound = -np.expm1(logs)
        by_log = weights * np.where(labels, -1, (1 - unbound) / unbound)
        by_fit, by_open = -by_log * np.expm1(fits), -by_log * np.expm1(opens)
        gradient = [by_log.sum() * expit(-top), by_fit @ linear, by_fit.sum(), by_open @ linear, by_open.sum()]
        penalty_gradient = STIFFNESS * (values - USUAL)
        total = penalty_gradient @ (values - USUAL) / 2 - weights @ np.where(labels, logs, np.log(unbound))
        return float(total), np.r_[gradient, by_open @ features] + penalty_gradient

    top, *found = minimize(loss, USUAL, jac=True, bounds=LIMITS, options={"maxcor": 30}).x.tolist()
    slope, intercept, open_slope, open_intercept = found[:4]
    *by_feature, by_depth = (round(weight, 4) for weight in found[4:])
    return OpenCalibration(float(expit(top)), slope, intercept, open_slope, open_intercept, by_feature, by_depth)
