from typing import Annotated

import msgspec
from rich.console import Console
from rich.table import Table
from typer import Option

from tfscan.cli.options import AnyArchitecture, Factors, ModelFiles
from tfscan.models.card import Card, Figures
from tfscan.models.library import bundled_models, choose_models
from tfscan.models.sizes import Sizes
from tfscan.text import printable


def models(
    tf: Factors = None,
    model: ModelFiles = None,
    arch: AnyArchitecture = None,
    as_json: Annotated[bool, Option("--json", help="Print the whole cards, as a JSON list.")] = False,
) -> None:
    """List the bundled models with their cards, or show the cards of those named."""
    chosen = choose_models(tf or [], model or [], arch or "deepd2v") if tf or model else bundled_models(arch)
    cards = [each.card for each in chosen]
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(cards)).decode())
        return
    console = Console(markup=False, highlight=False, emoji=False)
    for card in cards:
        table = Table.grid(padding=(0, 2))
        for label, text in _facts(card).items():
            table.add_row(f"  {label}", printable(text))
        console.print(f"{printable(card.factor)} ({card.architecture})", style="bold")
        console.print(table, figures_table(card), "")


def figures_table(card: Card[Sizes]) -> Table:
    table = Table("held out", "against", "AUROC", "AUPRC", "F1", "positives", "negatives", box=None)
    for part, figures in (("validation", card.metrics.validation), ("test", card.metrics.test)):
        table.add_row(part, "matched negatives", *_cells(figures.matched))
        if figures.chromosome_wide:
            table.add_row(part, "chromosome-wide", *_cells(figures.chromosome_wide))
    return table


def _cells(figures: Figures) -> list[str]:
    shares = (figures.auroc, figures.auprc, figures.f1)
    return [*(f"{share:.3f}" for share in shares), f"{figures.positives:,}", f"{figures.negatives:,}"]


def _facts(card: Card[Sizes]) -> dict[str, str]:
    prior = card.calibration.prior
    return {
        "data": ", ".join(file.name for file in card.data.files.values()),
        "negatives": f"from {card.data.negatives}",
        **card.split.describe(),
        "network": card.sizes.describe(),
        "recipe": f"{card.training.preset}, seed {card.training.seed}",
        "calibration": "at the validation data's rate of binding" if prior is None else f"to a prior of {prior:.2g}",
        "threshold": f"{card.thresholds.sites:.3g}",
    }
