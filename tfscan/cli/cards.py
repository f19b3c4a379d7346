"""Models' cards as tables for the terminal."""

from collections.abc import Sequence
from itertools import groupby

from rich.table import Table

from tfscan.models.card import CONTENT_BASELINE, Card, Figures
from tfscan.models.library import FACTORS
from tfscan.text import printable


def library_table(cards: Sequence[Card]) -> Table:
    """A row for each factor. The cards come in order of factor."""
    architectures = list(dict.fromkeys(card.architecture for card in cards))
    table = Table("factor", *architectures, "matrix", "GC, CpG", "peaks seen", "also called", box=None, pad_edge=False)
    table.caption, table.caption_justify = "Chromosome-wide AUPRC on chr21, which no model learned from.", "left"
    for factor, group in groupby(cards, lambda card: card.factor):
        own = list(group)
        by_architecture = {card.architecture: card.metrics.test.chromosome_wide for card in own}
        whole, baselines = map(by_architecture.get, architectures), own[0].metrics.baselines
        matrix = next((auprc for name, auprc in baselines.items() if name != CONTENT_BASELINE), None)
        shares = [*(each.auprc if each else None for each in whole), matrix, baselines.get(CONTENT_BASELINE)]
        cells = ["" if share is None else f"{share:.3f}" for share in shares]
        table.add_row(factor, *cells, f"{own[0].share_seen():.0%}", ", ".join(FACTORS[factor]))
    return table


def facts_table(card: Card) -> Table:
    table = Table.grid(padding=(0, 2))
    for label, text in card.facts().items():
        table.add_row(f"  {label}", printable(text))
    return table


def figures_table(card: Card) -> Table:
    table = Table("held out", "against", "AUROC", "AUPRC", "F1", "positives", "negatives", box=None)
    for part, figures in (("validation", card.metrics.validation), ("test", card.metrics.test)):
        table.add_row(part, "matched negatives", *_cells(figures.matched))
        if figures.chromosome_wide:
            table.add_row(part, "chromosome-wide", *_cells(figures.chromosome_wide))
    for name, auprc in card.metrics.baselines.items():
        table.add_row("  baseline", printable(name), "", f"{auprc:.3f}")
    return table


def _cells(figures: Figures) -> list[str]:
    shares = (figures.auroc, figures.auprc, figures.f1)
    return [*(f"{share:.3f}" for share in shares), f"{figures.positives:,}", f"{figures.negatives:,}"]
