from typing import Annotated

import msgspec
from typer import Option

from tfscan.cli.cards import facts_table, figures_table, library_table
from tfscan.cli.messages import stdout
from tfscan.cli.options import AnyArchitecture, Factors, ModelFiles, Quiet
from tfscan.models.library import bundled_models, choose_models
from tfscan.text import printable


def models(
    tf: Factors = None,
    model: ModelFiles = None,
    arch: AnyArchitecture = None,
    as_json: Annotated[bool, Option("--json", help="Print the whole cards, as a JSON list.")] = False,
    quiet: Quiet = False,
) -> None:
    """List the bundled models beside their baselines, or show the cards of those named."""
    chosen = choose_models(tf or [], model or [], arch or "cascade") if tf or model else bundled_models(arch)
    cards = [each.card for each in chosen]
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(cards)).decode())
    elif tf or model:
        for card in cards:
            stdout.print(f"{printable(card.factor)} ({card.architecture})", style="bold")
            stdout.print(facts_table(card), figures_table(card), "")
    else:
        stdout.print(library_table(cards))
