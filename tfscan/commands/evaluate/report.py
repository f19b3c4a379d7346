"""An evaluation's metrics, as they are written to JSON, and as text tables for the terminal and the HTML page."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from tfscan.models.card import LearnedMotif, SourceFile

Standing = Literal["test", "validation", "unknown", "training"]
Interval = tuple[float, float]  # a 95% confidence interval

RECALLS = (0.1, 0.25, 0.5)
FEW_BOUND_BINS = 20
SAME_SITE = 100  # bp; summits at most this far apart count as the same site


class MatchedFigures(Struct, frozen=True):
    auroc: float
    auprc: float
    f1: float


class Contender(Struct, frozen=True):
    """The metrics of one method: the model or a baseline."""

    name: str
    auprc: float  # chromosome-wide
    auprc_interval: Interval
    model_lead_interval: Interval | None  # of the model's AUPRC minus this baseline's
    margin: int | None
    precision_at_recall: dict[float, float]
    matched: MatchedFigures | None  # None for methods that use open chromatin


class CalibrationBand(Struct, frozen=True):
    windows: int
    bound: int
    mean_probability: float


class CalibrationFigures(Struct, frozen=True):
    expected_bound: float  # the sum of the probabilities
    bound: int
    bands: list[CalibrationBand]


class SiteFigures(Struct, frozen=True):
    threshold: float
    called: int
    at_a_peak: int
    median_summit_distance: float | None


class Evaluation(Struct, frozen=True):
    tfscan_version: str
    factor: str
    architecture: str
    weights_sha256: str
    inputs: dict[str, SourceFile]
    records: list[str]
    standing: Standing
    ground: str
    bound_bins: int
    unbound_bins: int
    matched_pairs: int
    card_auprc: float | None  # the AUPRC on the model's card, from its own test data and peaks
    has_matrix: bool
    model: Contender
    baselines: list[Contender]
    calibration: CalibrationFigures
    sites: SiteFigures
    learned_motif: LearnedMotif | None
    files: dict[str, Path]  # by extension

    def verdicts(self) -> list[str]:
        sentences = []
        for baseline in self.baselines:
            assert baseline.model_lead_interval
            low, high = baseline.model_lead_interval
            relation = "Ahead of" if low > 0 else "Behind" if high < 0 else "Not clearly different from"
            sentences.append(
                f"{relation} {baseline.name}: AUPRC {self.model.auprc:.3f} against {baseline.auprc:.3f} "
                f"(95% interval of the difference: {low:+.3f} to {high:+.3f})."
            )
        doubts = {
            "These figures are not from the model's test data.": self.standing != "test",
            f"JASPAR 2020 has no matrix named {self.factor}. Give one with --motif.": not self.has_matrix,
            f"With only {self.bound_bins} bound bins, the intervals are too narrow to rely on.": (
                self.bound_bins < FEW_BOUND_BINS
            ),
            f"This is far below the {self.card_auprc or 0:.3f} on the model's card. Check that the peaks are this "
            "factor's, and from the genome's assembly. Fewer peaks, or another cell type, also lower it.": (
                self.model.auprc_interval[1] < (self.card_auprc or 0) / 2
            ),
        }
        return sentences + [doubt for doubt, applies in doubts.items() if applies]

    def tables(self) -> dict[str, list[list[str]]]:
        """Return the tables of metrics by title. The first row of a table is its header."""
        contenders = [self.model, *self.baselines]
        whole = [
            [
                contender.name,
                f"{contender.auprc:.3f}",
                "{:.3f} to {:.3f}".format(*contender.auprc_interval),
                *(f"{contender.precision_at_recall[recall]:.3f}" for recall in RECALLS),
            ]
            for contender in contenders
        ]
        matched = [
            [
                contender.name,
                *(f"{share:.3f}" for share in (contender.matched.auroc, contender.matched.auprc, contender.matched.f1)),
            ]
            for contender in contenders
            if contender.matched
        ]
        bins = self.bound_bins + self.unbound_bins
        return {
            f"Chromosome-wide: {self.bound_bins:,} of {bins:,} bins are bound (chance: {self.bound_bins / bins:.2g})": [
                ["", "AUPRC", "95% interval", *(f"precision at {recall:.0%} recall" for recall in RECALLS)],
                *whole,
            ],
            f"Against matched negatives: {self.matched_pairs:,} of each (a baseline's F1 is its best)": [
                ["", "AUROC", "AUPRC", "F1"],
                *matched,
            ],
        }

    def notes(self) -> list[str]:
        calibration, sites = self.calibration, self.sites
        motif = self.learned_motif.describe() if self.learned_motif else "none, as too few of the top sites share one"
        distance = sites.median_summit_distance
        return [
            f"Calibration: the probabilities add up to {calibration.expected_bound:,.0f}, where "
            f"{calibration.bound:,} windows are bound (two to a peak).",
            f"Sites: {sites.called:,} at the default threshold of {sites.threshold:.3g}, of which {sites.at_a_peak:,} "
            f"lie within {SAME_SITE} bp of a peak's summit"
            + ("." if distance is None else f" (median {distance:.0f} bp)."),
            f"Learned motif: {motif}.",
        ]
