"""Models' cards as tables for the terminal."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from rich.table import Table

from tfscan.models.card import MATRIX_BASELINE, OTHERS_BASELINE, Card, Figures
from tfscan.models.model import Model
from tfscan.models.own_motif import families_of, partner_family
from tfscan.text import a_few, printable

MOST_RELATIVES = 3
WIDE = 110  # characters, from which the list has room for relatives and other names too
LISTED_BASELINES = (MATRIX_BASELINE, OTHERS_BASELINE)


class Motifs(NamedTuple):
    """What is shown of a model's motifs."""

    family: str | None
    partner: str | None  # the family whose motif the head has mostly learned, if it is another


def motifs_of(models: Sequence[Model]) -> list[Motifs]:
    families = families_of([model.own_motif for model in models])
    return list(map(Motifs, families, (partner_family(model.card, model.own_motif) for model in models)))


def card_fields(model: Model, motifs: Motifs) -> dict[str, object]:
    """A card as `--json` prints it."""
    motif = model.own_motif
    own_motif = motif and motif.summary() | {"counts": motif.pwm.counts.tolist()}
    fields: dict[str, object] = msgspec.to_builtins(model.card)
    return fields | {"own_motif": own_motif, "group": motifs.family, "learned_group": motifs.partner}


def matrices_table(models: Sequence[Model]) -> Table:
    table = Table("factor", "family", "ID", "motif", box=None, pad_edge=False, padding=(0, 0, 0, 1))
    for model, motifs in zip(models, motifs_of(models), strict=True):
        assert model.matrix
        cells = (model.card.factor, motifs.family or "", model.matrix.id, model.matrix.pwm.consensus)
        table.add_row(*map(printable, cells))
    return table


def heads_table(models: Sequence[Model], width: int) -> Table:
    """A row for each head: its family, and how good it is on its test data beside its baselines."""
    cards = [model.card for model in models]
    titles = ["factor", "AUPRC", "matrix", "others", "peaks", "cells", "family", "learned"]
    table = Table(*titles, box=None, pad_edge=False, padding=(0, 0, 0, 1), caption_justify="left")
    for column in table.columns:
        column.no_wrap = True
    if width >= WIDE:
        table.add_column("close relatives")
        table.add_column("also called")
    untested = []
    every_motifs = motifs_of(models)
    for card, motifs in zip(cards, every_motifs, strict=True):
        test, baselines = (card.metrics.test, card.metrics.baselines) if card.metrics else (None, {})
        whole = test.chromosome_wide if test else None
        if whole is None and card.metrics and card.specificity:
            whole, baselines = card.metrics.validation.chromosome_wide, card.specificity.baselines
            untested.append(card.factor)
        shares = [whole.auprc if whole else None, *(_baseline(baselines, kind) for kind in LISTED_BASELINES)]
        cells = [
            card.factor + "!" * card.is_weak + "*" * (card.factor in untested),
            *("" if share is None else f"{share:.3f}" for share in shares),
            f"{whole.positives:,}" if whole else "",
            card.data.cell_type or "",
            motifs.family or "",
            motifs.partner or "",
            " ".join(card.relatives[:MOST_RELATIVES]) + " ..." * (len(card.relatives) > MOST_RELATIVES),
            ", ".join(card.also_called),
        ]
        table.add_row(*map(printable, cells[: len(table.columns)]))
    tuned, tested = (
        printable(a_few({record: None for card in cards for record in card.split.territories[part]})) for part in (1, 2)
    )
    notes = {
        f"Chromosome-wide AUPRC on {tested}, which no model learned from, against the peaks of the experiment that "
        "each is calibrated to. Beside it: that of its JASPAR matrix, and of the mean of all other heads.": True,
        f"! Weak: on {tuned}, it is not clearly ahead of its matrix, or of the others.": any(
            card.is_weak for card in cards
        ),
        "learned: the head has mostly learned this other family's motif. --direct keeps it to its own.": any(
            motifs.partner for motifs in every_motifs
        ),
        f"* On {tuned}, as its experiment says too little of {tested}.": untested,
    }
    table.caption = "\n".join(note for note, applies in notes.items() if applies)
    return table


def _baseline(baselines: Mapping[str, float], kind: str) -> float | None:
    return next((auprc for name, auprc in baselines.items() if name.startswith(kind)), None)


def facts_table(model: Model, motifs: Motifs) -> Table:
    facts = {"own motif": model.own_motif.describe() if model.own_motif else "none"}
    if motifs.family:
        facts["family"] = motifs.family
    if motifs.partner:
        facts["caution"] = f"its head has mostly learned the motif of another family, {motifs.partner}"
    table = Table.grid(padding=(0, 2))
    for label, text in (facts | model.card.facts()).items():
        table.add_row(f"  {label}", printable(text))
    return table


def figures_table(card: Card) -> Table:
    if card.metrics is None:
        return Table.grid()
    table = Table("held out", "against", "AUROC", "AUPRC", "F1", "positives", "negatives", box=None)
    parts = (
        ("validation", card.metrics.validation, card.specificity.baselines if card.specificity else {}),
        ("test", card.metrics.test, card.metrics.baselines),
    )
    fit = card.chromatin_fit(is_ranked=True) if card.chromatin else None
    for (part, figures, baselines), in_cells in zip(
        parts, (fit.validation, fit.test) if fit else (None, None), strict=True
    ):
        if figures:
            table.add_row(part, "matched negatives", *_cells(figures.matched))
        if figures and figures.chromosome_wide:
            table.add_row(part, "chromosome-wide", *_cells(figures.chromosome_wide))
        for name, auprc in baselines.items():
            table.add_row("  baseline", printable(name), "", f"{auprc:.3f}")
        if in_cells:
            table.add_row(part, "chromosome-wide, with open chromatin", *_cells(in_cells))
    return table


def _cells(figures: Figures) -> list[str]:
    shares = (figures.auroc, figures.auprc, figures.f1)
    return [*(f"{share:.3f}" for share in shares), f"{figures.positives:,}", f"{figures.negatives:,}"]
