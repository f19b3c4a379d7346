"""The pictures of an evaluation's page."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter
from sklearn.metrics import precision_recall_curve, roc_curve

from tfscan import dna, spans
from tfscan.evaluation.report import CalibrationFigures
from tfscan.formats.genome import Genome
from tfscan.formats.motifs import Motif
from tfscan.models.card import Card, Checkpoint
from tfscan.models.sizes import Sizes
from tfscan.pictures import CONTENT, FAINT, MATRIX, MODEL
from tfscan.text import plot_label
from tfscan.training.baselines import match_scores
from tfscan.training.examples import Labelled
from tfscan.training.survey import BIN, STRIDE, SurveyedRecord

SQUARE, WIDE = (4.8, 3.7), (10, 3.7)  # inches
LOCUS = 20_000


def precision_recall(names: Sequence[str], samples: Sequence[Labelled]) -> Figure:
    figure, axes = _square("Recall", "Precision")
    for name, sample, colour in zip(names, samples, _colours(names), strict=True):
        precision, recall, _ = precision_recall_curve(sample.labels, sample.scores, drop_intermediate=True)
        axes.step(recall[:-1], precision[:-1], where="post", color=colour, label=plot_label(name))
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def roc(names: Sequence[str], samples: Sequence[Labelled]) -> Figure:
    figure, axes = _square("Share of negatives called", "Share of peaks called")
    axes.plot([0, 1], [0, 1], ":", color=FAINT)
    for name, sample, colour in zip(names, samples, _colours(names), strict=True):
        axes.plot(*roc_curve(sample.labels, sample.scores)[:2], color=colour, label=plot_label(name))
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def calibration(figures: CalibrationFigures) -> Figure:
    figure, axes = _square("Probability given", "Share of windows bound")
    given, bound, windows = np.array([(band.mean_probability, band.bound, band.windows) for band in figures.bands]).T
    share = bound / windows
    lowest = min(given.min(), share[bound > 0].min()) / 2
    axes.plot([lowest, 1], [lowest, 1], ":", color=FAINT)
    spread = np.sqrt(share * (1 - share) / windows)
    axes.errorbar(given[bound > 0], share[bound > 0], spread[bound > 0], fmt="o", color=MODEL, markersize=4)
    axes.plot(given[bound == 0], np.full((bound == 0).sum(), lowest), "v", color=MODEL, clip_on=False)
    axes.set(xscale="log", yscale="log", xlim=(lowest, 1), ylim=(lowest, 1))
    return figure


def history(checkpoints: Sequence[Checkpoint]) -> Figure:
    figure, (upper, lower) = _stacked(2, SQUARE)
    steps = [each.step for each in checkpoints]
    upper.plot(steps, [each.loss for each in checkpoints], ".-", color=MODEL)
    lower.plot(steps, [each.validation_auroc for each in checkpoints], ".-", color=MODEL)
    upper.set(ylabel="Training loss")
    lower.set(ylabel="Validation AUROC", xlabel="Step")
    lower.locator_params(axis="x", nbins=5)
    return figure


def locus(genome: Genome, records: Sequence[SurveyedRecord], card: Card[Sizes], motif: Motif | None) -> Figure:
    record, start = _busiest_stretch(records)
    end = min(start + LOCUS, genome.lengths[record.name])
    figure, panels = _stacked(2 if motif else 1, WIDE)
    edges = np.arange(start // STRIDE, -(-end // STRIDE) + 1)
    shown = spans.cover(spans.single(edges[0], edges[-1]), record.windows)
    probabilities = np.full(len(edges) - 1, np.nan)
    probabilities[record.windows[shown] - edges[0]] = card.calibration.probabilities(record.scores[shown])
    panels[0].stairs(probabilities, edges * STRIDE, fill=True, color=MODEL)
    panels[0].axhline(card.thresholds.sites, color=MODEL, linestyle=":", linewidth=1)
    panels[0].set(ylabel="Probability", ylim=(0, None))
    if motif:
        bits = match_scores(motif, dna.encode(genome.letters(record.name, start, end)))
        panels[1].vlines(start + np.flatnonzero(bits > 0), 0, bits[bits > 0], color=MATRIX, linewidth=1)
        panels[1].set(ylabel="Matrix score, bits", ylim=(0, None))
    for panel in panels:
        for summit in record.summits[spans.cover(spans.single(start, end), record.summits)]:
            panel.axvspan(summit - BIN / 2, summit + BIN / 2, color=FAINT, alpha=0.5, linewidth=0, zorder=0)
    panels[-1].set(xlim=(start, end), xlabel=plot_label(record.name))
    panels[-1].xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    panels[-1].locator_params(axis="x", nbins=5)
    return figure


def _busiest_stretch(records: Sequence[SurveyedRecord]) -> tuple[SurveyedRecord, int]:
    """Chosen by the peaks alone, so that it flatters no scorer."""
    candidates = []
    for record in records:
        summits = record.summits[np.isin(record.summits // BIN, record.bins)]
        if len(summits):
            counts = np.searchsorted(summits, summits + 0.9 * LOCUS) - np.arange(len(summits))
            first = counts.argmax()
            middle = (summits[first] + summits[first + counts[first] - 1]) // 2
            candidates.append((counts[first], record, max(0, int(middle) - LOCUS // 2)))
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _colours(names: Sequence[str]) -> list[str]:
    return [MODEL, MATRIX, CONTENT] if len(names) == 3 else [MODEL, CONTENT]


def _stacked(panels: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    figure = Figure(size, layout="constrained")
    every = list(figure.subplots(panels, sharex=True, squeeze=False)[:, 0])
    for axes in every:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, every


def _square(across: str, up: str) -> tuple[Figure, Axes]:
    figure, (axes,) = _stacked(1, SQUARE)
    axes.set(xlabel=across, ylabel=up)
    return figure, axes
