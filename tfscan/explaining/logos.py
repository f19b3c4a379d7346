"""Sequence logos: of the bases that matter in a region, and of a learned motif."""

import logomaker
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter
from numpy.typing import NDArray

from tfscan.explaining.motif import align
from tfscan.explaining.profile import Profile
from tfscan.formats.motifs import jaspar_motifs
from tfscan.models.card import Card, LearnedMotif
from tfscan.models.sizes import Sizes
from tfscan.pictures import FAINT, MODEL
from tfscan.text import plot_label

LOGO_BASES = 200  # any more, and no letter could be read
COLOURS = {"A": "#009e73", "C": "#0072b2", "G": "#e69f00", "T": "#d55e00"}


def region_picture(profile: Profile, card: Card[Sizes]) -> Figure:
    target = profile.target
    figure = Figure((14, 4.4), layout="constrained")
    upper, lower = figure.subplots(2, height_ratios=(1, 1.5))
    positions = target.start + np.arange(target.length)
    dot_size = 3 if np.isfinite(profile.probabilities).sum() > 10 else 12  # a record of 200 bp has one value
    upper.plot(positions, profile.probabilities, ".-", color=MODEL, markersize=dot_size, linewidth=1)
    upper.axhline(card.thresholds.sites, color=MODEL, linestyle=":", linewidth=1)
    upper.set(xlim=(positions[0] - 0.5, positions[-1] + 0.5), ylim=(0, None), ylabel="Probability")
    # A region's own name counts from 1, unlike the axes and the table.
    name = "" if target.name in (target.place, target.record) else f"{plot_label(target.name)}: "
    stretch = f"{plot_label(target.record)}, positions {positions[0]:,} to {positions[-1]:,}"
    upper.set_title(f"{name}{plot_label(card.factor)} ({card.architecture}) on {stretch}")

    first = min(max(profile.focus() - LOGO_BASES // 2, 0), max(target.length - LOGO_BASES, 0))
    shown = slice(first, first + LOGO_BASES)
    if target.length > LOGO_BASES:
        upper.axvspan(*positions[shown][[0, -1]], color=FAINT, alpha=0.5, linewidth=0, zorder=0)
    heights = np.eye(5)[profile.bases, :4] * np.nan_to_num(profile.importance)[:, None]
    _draw_logo(lower, heights[shown], positions[first])
    lower.set(ylabel="Importance, log-odds", xlabel="Position, from 0 as in the table")
    for axes in (upper, lower):
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.locator_params(axis="x", nbins=8, integer=True, min_n_ticks=1)
    return figure


def motif_picture(motif: LearnedMotif) -> Figure:
    """Above its closest match in JASPAR, turned and moved to fit."""
    counts, (known,) = np.array(motif.counts, float), jaspar_motifs(motif.closest.id)
    (_, offset), strand, note = max(
        (align(counts, known.counts), 1, ""), (align(counts, known.counts[::-1, ::-1]), -1, ", reversed")
    )
    figure = Figure((10, 3.7), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True)
    _draw_logo(upper, _information(counts), 1)
    _draw_logo(lower, _information(known.counts[::strand, ::strand]), 1 + offset)
    upper.set_title(f"Learned, from {motif.sites:,} sites", loc="left", size=10)
    match = f"{plot_label(known.name)} ({known.id}{note}), similarity {motif.closest.similarity:.2f}"
    lower.set_title(f"Closest in JASPAR 2020: {match}", loc="left", size=10)
    for axes in (upper, lower):
        axes.set(ylim=(0, 2), ylabel="Bits", xticks=[])
        axes.spines[["top", "right"]].set_visible(False)
    lower.set_xlim(min(offset, 0), max(len(counts), offset + len(known.counts)) + 1)
    return figure


def _information(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    shares = counts / counts.sum(axis=1, keepdims=True)
    bits: NDArray[np.float64] = shares * (2 + (shares * np.log2(shares + 1e-12)).sum(axis=1, keepdims=True))
    return bits


def _draw_logo(axes: Axes, heights: NDArray[np.floating], first: int) -> None:
    if heights.any():
        table = pd.DataFrame(heights, first + np.arange(len(heights)), list(COLOURS))
        logomaker.Logo(table, ax=axes, color_scheme=COLOURS, flip_below=False)
