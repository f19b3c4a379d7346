"""The HTML page and the figure of `enrich`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from tfscan import __version__
from tfscan.commands.enrich.report import SIGNIFICANT, EnrichedFactor, Enrichment
from tfscan.core.text import a_few, plot_label
from tfscan.interpret.logos import draw_logo, information
from tfscan.models.model import Model
from tfscan.output.figures import FAINT, MODEL, figure_bytes, render_page
from tfscan.output.files import staged

GROUPS_SHOWN = 10


def write_page(
    enrichment: Enrichment,
    models: Sequence[Model],
    partners: Mapping[str, str | None],
    peaks: Path,
    genome: Path,
    force: bool,
    outdated: Sequence[Path],
) -> None:
    """Write the page and figure. `partners` maps a factor to the other family whose motif its head mostly learned."""
    # Such a head measures the other family's enrichment, so it should not be drawn beside the factor's own motif.
    drawn = [row for row in enrichment.rows if not partners[row.tf]] or enrichment.rows
    figure, files = _figure(drawn, {model.card.factor: model for model in models}), enrichment.files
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


def _figure(rows: Sequence[EnrichedFactor], models: Mapping[str, Model]) -> Figure:
    groups = list(dict.fromkeys(row.group for row in rows))[:GROUPS_SHOWN]
    leaders = [next(row for row in rows if row.group == group) for group in groups]
    motifs = [models[row.tf].own_motif for row in leaders]
    figure = Figure((10, 1.2 + 0.6 * len(leaders)), layout="constrained")
    panels = figure.subplots(len(leaders), 2, sharex="col", squeeze=False)
    widest = max(len(motif.pwm) if motif else 1 for motif in motifs)
    for row, motif, (effect, logo) in zip(leaders, motifs, panels, strict=True):
        others = [member for member in rows if member.group == row.group and member is not row]
        effect.axvline(0, color=FAINT)
        effect.plot([member.log2_odds_ratio for member in others], [0] * len(others), "o", color=FAINT, markersize=4)
        effect.plot([row.low, row.high], [0, 0], color=MODEL)
        effect.plot(row.log2_odds_ratio, 0, "o", color=MODEL, fillstyle="full" if row.q_value < SIGNIFICANT else "none")
        members = plot_label(a_few([member.tf + " (weak)" * member.weak_head for member in (row, *others)], 3))
        effect.set_ylabel(f"{plot_label(row.group)}\n{members}", rotation=0, ha="right", va="center")
        effect.set_yticks([])
        effect.spines[["top", "right", "left", "bottom"]].set_visible(False)
        effect.tick_params(bottom=row is leaders[-1])
        if motif:
            draw_logo(logo, information(motif.pwm.counts), 1)
        logo.set(xlim=(0, widest + 1), ylim=(0, 2))
        logo.set_axis_off()
    panels[-1, 0].spines["bottom"].set_visible(True)
    panels[-1, 0].set_xlabel("log2 odds ratio, with its 95% interval")
    panels[0, 0].set_title(f"Hollow unless q < {SIGNIFICANT}. Grey: the rest of the group", size=10, loc="left")
    panels[0, 1].set_title("The motif of its most enriched factor", size=10, loc="left")
    return figure
