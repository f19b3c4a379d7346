"""The page and the figure of an enrichment."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from tfscan import __version__
from tfscan.commands.enrich.report import SIGNIFICANT, EnrichedFactor, Enrichment
from tfscan.formats.outputs import staged
from tfscan.models.card import Card
from tfscan.mutagenesis.logos import draw_logo, information
from tfscan.pages import render_page
from tfscan.pictures import FAINT, MODEL, figure_bytes
from tfscan.text import a_few, plot_label

GROUPS_SHOWN = 10


def write_page(
    enrichment: Enrichment, cards: Sequence[Card], peaks: Path, genome: Path, force: bool, outdated: Sequence[Path]
) -> None:
    """The cards are in the order of the rows."""
    figure, files = _figure(enrichment.rows, cards), enrichment.files
    facts = {
        "enrichment": enrichment,
        "titles": EnrichedFactor._fields,
        "peaks": peaks,
        "genome": genome,
        "version": __version__,
    }
    with staged(list(files.values()), force, outdated) as drafts:
        for kind in files.keys() - {"html"}:
            drafts[files[kind]].write_bytes(figure_bytes(figure, kind))
        drafts[files["html"]].write_text(render_page("commands/enrich", {"groups": figure}, **facts), "utf-8")


def _figure(rows: Sequence[EnrichedFactor], cards: Sequence[Card]) -> Figure:
    groups, card_of = list(dict.fromkeys(row.group for row in rows)), {card.factor: card for card in cards}
    leaders = [(next(row for row in rows if row.group == name), card_of[name]) for name in groups[:GROUPS_SHOWN]]
    figure = Figure((10, 1.2 + 0.6 * len(leaders)), layout="constrained")
    panels = figure.subplots(len(leaders), 2, sharex="col", squeeze=False)
    widest = max(len(card.learned_motif.counts) if card.learned_motif else 1 for _, card in leaders)
    for (row, card), (effect, logo) in zip(leaders, panels, strict=True):
        others = [each for each in rows if each.group == row.group and each is not row]
        effect.axvline(0, color=FAINT)
        effect.plot([each.log2_odds_ratio for each in others], [0] * len(others), "o", color=FAINT, markersize=4)
        effect.plot([row.low, row.high], [0, 0], color=MODEL)
        effect.plot(row.log2_odds_ratio, 0, "o", color=MODEL, fillstyle="full" if row.q_value < SIGNIFICANT else "none")
        members = f" group\n{plot_label(a_few([each.tf for each in (row, *others)], 3))}" if others else ""
        effect.set_ylabel(
            plot_label(row.group) + " (weak)" * card.is_weak + members, rotation=0, ha="right", va="center"
        )
        effect.set_yticks([])
        effect.spines[["top", "right", "left", "bottom"]].set_visible(False)
        effect.tick_params(bottom=row is leaders[-1][0])
        if card.learned_motif:
            draw_logo(logo, information(np.array(card.learned_motif.counts, float)), 1)
        logo.set(xlim=(0, widest + 1), ylim=(0, 2))
        logo.set_axis_off()
    panels[-1, 0].spines["bottom"].set_visible(True)
    panels[-1, 0].set_xlabel("log2 odds ratio, with its 95% interval")
    panels[0, 0].set_title(f"Hollow unless q < {SIGNIFICANT}. Grey: the rest of the group", size=10, loc="left")
    panels[0, 1].set_title("The motif that its best head has learned", size=10, loc="left")
    return figure
