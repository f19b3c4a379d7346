"""Sequence logos."""

import logomaker
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from tfscan.core.text import plot_label
from tfscan.models.card import LearnedMotif
from tfscan.pwm.jaspar import jaspar_motifs
from tfscan.pwm.similarity import align

COLOURS = {"A": "#009e73", "C": "#0072b2", "G": "#e69f00", "T": "#d55e00"}


def motif_picture(motif: LearnedMotif) -> Figure:
    """Draw the learned motif's logo above that of its closest JASPAR match, which is oriented and shifted to fit."""
    assert motif.closest
    counts, (known,) = np.array(motif.counts, float), jaspar_motifs(motif.closest.id)
    (_, offset), strand, note = max(
        (align(counts, known.counts), 1, ""), (align(counts, known.counts[::-1, ::-1]), -1, ", reversed")
    )
    figure = Figure((10, 3.7), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True)
    draw_logo(upper, information(counts), 1)
    draw_logo(lower, information(known.counts[::strand, ::strand]), 1 + offset)
    upper.set_title(f"Learned, from {motif.sites:,} sites", loc="left", size=10)
    match = f"{plot_label(known.name)} ({known.id}{note}), similarity {motif.closest.similarity:.2f}"
    lower.set_title(f"Closest in JASPAR 2020: {match}", loc="left", size=10)
    for axes in (upper, lower):
        axes.set(ylim=(0, 2), ylabel="Bits", xticks=[])
        axes.spines[["top", "right"]].set_visible(False)
    lower.set_xlim(min(offset, 0), max(len(counts), offset + len(known.counts)) + 1)
    return figure


def information(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    shares = (counts + 1e-9) / (counts + 1e-9).sum(axis=1, keepdims=True)  # a user's matrix may have an empty position
    bits: NDArray[np.float64] = shares * (2 + (shares * np.log2(shares + 1e-12)).sum(axis=1, keepdims=True))
    return bits


def draw_logo(axes: Axes, heights: NDArray[np.floating], first: int) -> None:
    if heights.any():
        table = pd.DataFrame(heights, first + np.arange(len(heights)), list(COLOURS))
        logomaker.Logo(table, ax=axes, color_scheme=COLOURS, flip_below=False)
