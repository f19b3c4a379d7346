"""The probability along a stretch of DNA, above a logo of the bases that matter."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from tfscan.commands.explain.profile import Profile
from tfscan.models.card import Card
from tfscan.mutagenesis.logos import draw_logo
from tfscan.pictures import FAINT, MODEL
from tfscan.text import plot_label

LOGO_BASES = 200  # any more, and no letter could be read


def region_picture(profile: Profile, card: Card) -> Figure:
    target = profile.target
    figure = Figure((14, 4.4), layout="constrained")
    upper, lower = figure.subplots(2, height_ratios=(1, 1.5))
    positions = target.start + np.arange(target.length)
    dot_size = 3 if np.isfinite(profile.probabilities).sum() > 10 else 12  # without flanks, 200 bp have one value
    upper.plot(positions, profile.probabilities, ".-", color=MODEL, markersize=dot_size, linewidth=1)
    upper.axhline(card.thresholds.sites, color=MODEL, linestyle=":", linewidth=1)
    upper.set(xlim=(positions[0] - 0.5, positions[-1] + 0.5), ylim=(0, None), ylabel="Probability")
    # A region's own name counts from 1, unlike the axes and the table.
    name = "" if target.name in (target.place, target.record) else f"{plot_label(target.name)}: "
    stretch = f"{plot_label(target.record)}, positions {positions[0]:,} to {positions[-1]:,}"
    stretch += ", inside flanks" * bool(target.in_other_flanks)
    upper.set_title(f"{name}{plot_label(card.factor)} ({card.architecture}) on {stretch}")

    first = min(max(profile.focus() - LOGO_BASES // 2, 0), max(target.length - LOGO_BASES, 0))
    shown = slice(first, first + LOGO_BASES)
    if target.length > LOGO_BASES:
        upper.axvspan(*positions[shown][[0, -1]], color=FAINT, alpha=0.5, linewidth=0, zorder=0)
    draw_logo(lower, profile.heights()[shown], positions[first])
    lower.set(ylabel="Importance, log-odds", xlabel="Position, from 0 as in the table")
    for axes in (upper, lower):
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.locator_params(axis="x", nbins=8, integer=True, min_n_ticks=1)
    return figure
