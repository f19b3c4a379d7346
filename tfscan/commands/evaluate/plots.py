"""The plots on an evaluation's HTML page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter
from sklearn.metrics import precision_recall_curve, roc_curve

from tfscan.commands.evaluate.measures import Locus
from tfscan.commands.evaluate.report import CalibrationFigures
from tfscan.core import dna, spans
from tfscan.core.text import plot_label
from tfscan.datasets.examples import Labelled
from tfscan.datasets.held_out import BIN, STRIDE
from tfscan.genome.genome import Genome
from tfscan.metrics.baselines import IN_OPEN_PEAKS, PEAKS_BASELINE, SEQUENCE_BASELINE, match_scores
from tfscan.models.card import CONTENT_BASELINE, MATRIX_BASELINE, Checkpoint
from tfscan.output.figures import CONTENT, FAINT, MATRIX, MODEL, OPEN, SEQUENCE
from tfscan.pwm.matrix import Motif
from tfscan.scoring.scorer import probabilities

SQUARE, WIDE = (4.8, 3.7), (10, 3.7)  # inches
LOCUS = 2000


def precision_recall(samples: Mapping[str, Labelled]) -> Figure:
    figure, axes = _square("Recall", "Precision")
    for name, sample in samples.items():
        precision, recall, _ = precision_recall_curve(sample.labels, sample.scores, drop_intermediate=True)
        axes.step(recall[:-1], precision[:-1], where="post", **_style(name))
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def roc(samples: Mapping[str, Labelled]) -> Figure:
    figure, axes = _square("Share of negatives called", "Share of peaks called")
    axes.plot([0, 1], [0, 1], ":", color=FAINT)
    for name, sample in samples.items():
        axes.plot(*roc_curve(sample.labels, sample.scores)[:2], **_style(name))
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
    steps = [checkpoint.step for checkpoint in checkpoints]
    upper.plot(steps, [checkpoint.loss for checkpoint in checkpoints], ".-", color=MODEL)
    lower.plot(steps, [checkpoint.validation_auroc for checkpoint in checkpoints], ".-", color=MODEL)
    upper.set(ylabel="Training loss")
    lower.set(ylabel="Validation AUROC", xlabel="Step")
    lower.locator_params(axis="x", nbins=5)
    return figure


def loci(genome: Genome, examples: Sequence[Locus], threshold: float, motif: Motif | None) -> Figure:
    figure = Figure(WIDE, layout="constrained")
    grid = figure.subplots(2 if motif else 1, len(examples), sharex="col", sharey="row", squeeze=False)
    for (kind, among, record, position), panels in zip(examples, grid.T, strict=True):
        start, end = max(position - LOCUS // 2, 0), min(position + LOCUS // 2, genome.lengths[record.name])
        edges = np.arange(start // STRIDE, -(-end // STRIDE) + 1)
        shown = spans.cover(spans.single(edges[0], edges[-1]), record.windows)
        values = np.full(len(edges) - 1, np.nan)
        values[record.windows[shown] - edges[0]] = probabilities(record.scores[shown])
        panels[0].stairs(values, edges * STRIDE, fill=True, color=MODEL)
        panels[0].axhline(threshold, color=MODEL, linestyle=":", linewidth=1)
        panels[0].set_title(f"{kind}, of {among:,}", size=11)
        if motif:
            bits = match_scores(motif, dna.encode(genome.letters(record.name, start, end)))
            panels[1].vlines(start + np.flatnonzero(bits > 0), 0, bits[bits > 0], color=MATRIX, linewidth=1.5)
        for panel in panels:
            panel.spines[["top", "right"]].set_visible(False)
            for summit in record.summits[spans.cover(spans.single(start, end), record.summits)]:
                panel.axvspan(summit - BIN / 2, summit + BIN / 2, color=FAINT, alpha=0.5, linewidth=0, zorder=0)
        panels[-1].set(xlim=(start, end), xticks=[position], xlabel=f"{plot_label(record.name)}, {end - start:,} bp")
        panels[-1].xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    for panel, label in zip(grid[:, 0], ("Probability", "Matrix score, bits"), strict=False):
        panel.set(ylabel=label, ylim=(0, None))
    return figure


def _style(name: str) -> dict[str, Any]:
    colours = {MATRIX_BASELINE: MATRIX, CONTENT_BASELINE: CONTENT, PEAKS_BASELINE: OPEN, SEQUENCE_BASELINE: SEQUENCE}
    colour = next((colour for kind, colour in colours.items() if name.startswith(kind)), MODEL)
    return {"color": colour, "linestyle": "--" if name.endswith(IN_OPEN_PEAKS) else "-", "label": plot_label(name)}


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
