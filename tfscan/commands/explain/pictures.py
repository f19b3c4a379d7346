"""Draw the bases that matter along a region, or in a variant's two alleles."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from tfscan.commands.explain.targets import Profile, Target
from tfscan.core import dna
from tfscan.core.errors import TfscanError
from tfscan.core.text import plot_label
from tfscan.genome.genome import Genome
from tfscan.genome.names import find_record
from tfscan.interpret.logos import draw_logo
from tfscan.interpret.mutations import REACH
from tfscan.models.card import Card
from tfscan.output.figures import FAINT, MODEL
from tfscan.scoring.scorer import Scorer, probabilities
from tfscan.variant_effects.alleles import Haplotypes, place_alleles
from tfscan.variant_effects.effects import score_alleles, statuses_of
from tfscan.variant_effects.table import open_variants

LOGO_BASES = 200  # with more, the letters would be unreadable
SIDE = 30  # bases that are shown on each side of the change
MOST_VARIANTS = 1000
ALLELES = ("REF", "ALT")


def region_picture(profile: Profile, card: Card) -> Figure:
    target = profile.target
    figure = Figure((14, 4.4), layout="constrained")
    upper, lower = figure.subplots(2, height_ratios=(1, 1.5))
    positions = target.start + np.arange(target.length)
    dot_size = 3 if np.isfinite(profile.probabilities).sum() > 10 else 12  # without flanks, 200 bp have one value
    upper.plot(positions, profile.probabilities, ".-", color=MODEL, markersize=dot_size, linewidth=1)
    upper.axhline(card.thresholds.sites, color=MODEL, linestyle=":", linewidth=1)
    upper.set(xlim=(positions[0] - 0.5, positions[-1] + 0.5), ylim=(0, None), ylabel="Probability")
    # A name made of coordinates is left out: it counts from 1, unlike the axes and the table.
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


@dataclass(frozen=True)
class Change:
    name: str
    alleles: tuple[str, str]
    haplotypes: Haplotypes
    targets: tuple[Target, Target]

    @classmethod
    def of(cls, genome: Genome, name: str, alleles: tuple[str, str], haplotypes: Haplotypes) -> Self:
        record, start, margin = haplotypes.record, haplotypes.start + REACH, SIDE + dna.WINDOW
        end = haplotypes.start + len(haplotypes.ref) - REACH
        left, right = genome.letters(record, start - margin, start), genome.letters(record, end, end + margin)
        ref, alt = (
            Target(f"{name} {label}", record, start - SIDE, dna.encode(left + letters[REACH:-REACH] + right))
            for label, letters in zip(ALLELES, (haplotypes.ref, haplotypes.alt), strict=True)
        )
        return cls(name, alleles, haplotypes, (ref, alt))


def read_changes(genome: Genome, path: Path) -> Iterator[Change]:
    with closing(open_variants(path, is_written_back=False)) as reader:
        variants = list(islice(reader, MOST_VARIANTS + 1))
    if not 0 < len(variants) <= MOST_VARIANTS:
        raise TfscanError(
            f"{path}: give from 1 to {MOST_VARIANTS:,} variants to explain. `tfscan variants` ranks more."
        )
    records = [find_record(variant.chrom, genome, "--variant") for variant in variants]
    for variant, placed in place_alleles(genome, records, variants):
        for alt, haplotypes, status in zip(variant.alts or ".", placed, statuses_of(placed), strict=True):
            place = f"{variant.chrom}:{variant.pos}:{variant.ref}:{alt}"
            if isinstance(haplotypes, str) or status != "ok":
                raise TfscanError(f"{place} cannot be scored in {genome.path}: its status is {status}.")
            is_named = variant.id != "." and str(variant.pos) not in variant.id
            yield Change.of(genome, f"{variant.id} ({place})" if is_named else place, (variant.ref, alt), haplotypes)


def variant_picture(change: Change, profiles: list[Profile], scorer: Scorer, card: Card) -> Figure:
    """Draw the importance logo of REF above that of ALT, on the same scale."""
    _, logits = score_alleles(scorer, [change.haplotypes])
    figure = Figure((12, 4.6), layout="constrained")
    panels, widest = figure.subplots(2, sharey=True), max(profile.target.length for profile in profiles)
    heights = [profile.heights() for profile in profiles]
    for axes, label, allele, probability, profile, allele_heights in zip(
        panels, ALLELES, change.alleles, probabilities(logits).ravel(), profiles, heights, strict=True
    ):
        length = profile.target.length
        draw_logo(axes, allele_heights, 0)
        axes.axvspan(SIDE - 0.55, length - SIDE - 0.45, color=FAINT, alpha=0.5, linewidth=0, zorder=-5)
        axes.set_xticks(range(length), list(dna.decode(profile.bases)), family="monospace", size=9)
        axes.tick_params(bottom=False)
        axes.set_title(f"{label} {plot_label(allele)}: probability {probability:.3g}", loc="left", size=11)
        axes.set(xlim=(-0.5, widest - 0.5), ylabel="Importance, log-odds")
        axes.spines[["top", "right"]].set_visible(False)
    every = np.concatenate(heights)
    panels[0].set_ylim(1.05 * every.min(), 1.05 * max(every.max(), 0.1))
    figure.suptitle(
        f"{plot_label(change.name)}: {plot_label(card.factor)} ({card.architecture}), by the sequence alone"
    )
    return figure
