"""`tfscan models`, and the tables that show models' cards in the terminal."""

from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple

import msgspec
from rich.table import Table
from typer import Argument, Option

from tfscan.cli.choice import choose_models
from tfscan.cli.messages import stdout
from tfscan.cli.options import AnyArchitecture, Factors, Heads, Matrices, MatrixScore, ModelFiles, Quiet
from tfscan.core.errors import TfscanError
from tfscan.core.text import a_few, printable
from tfscan.models.card import MATRIX_BASELINE, OTHERS_BASELINE, Card, Figures
from tfscan.models.library import bundled_models
from tfscan.models.model import Model
from tfscan.models.names import is_found_by, same_factor, suggestions
from tfscan.models.own_motif import families_of, partner_family

MOST_RELATIVES = 3
WIDE = 110  # the terminal width from which the list also has room for relatives and other names
LISTED_BASELINES = (MATRIX_BASELINE, OTHERS_BASELINE)
MOST_MATRIX_CARDS = 12  # more matrices than this are shown as a list, not as cards


class Motifs(NamedTuple):
    """The motif families that are shown for a model."""

    family: str | None
    partner: str | None  # the family whose motif the head has mostly learned, if that is not the factor's family


def motifs_of(models: Sequence[Model]) -> list[Motifs]:
    families = families_of([model.own_motif for model in models])
    return list(map(Motifs, families, (partner_family(model.card, model.own_motif) for model in models)))


def card_fields(model: Model, motifs: Motifs) -> dict[str, object]:
    """Return a model's card as `--json` prints it."""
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
    """Build a table with a row for each head: its family, and its test AUPRC beside those of its baselines."""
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


def models(
    search: Annotated[
        str | None,
        Argument(metavar="TEXT", help="List only the factors whose names begin so, or else those of this family."),
    ] = None,
    tf: Factors = None,
    model: ModelFiles = None,
    head: Heads = None,
    arch: AnyArchitecture = None,
    matrix: Matrices = None,
    matrix_score: MatrixScore = "alone",
    as_json: Annotated[bool, Option("--json", help="Print the whole cards, as a JSON list.")] = False,
    quiet: Quiet = False,
) -> None:
    """List the bundled factors beside their baselines, or show the cards of those named."""
    if tf or model or head or matrix:
        chosen = choose_models(tf, model, head, arch or "cascade", matrix, matrix_score)
    else:
        chosen = bundled_models(arch if as_json else arch or "cascade")
    is_whole_file = not head and any([entry.path for entry in chosen].count(file) > 1 for file in model or [])
    is_list = is_whole_file or not (tf or model or matrix) or any(entry.is_one_of_all for entry in chosen)
    found = _found(chosen, search or "")
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(list(map(card_fields, found, motifs_of(found))))).decode())
    elif is_list or sum(bool(entry.matrix) for entry in found) > MOST_MATRIX_CARDS:
        if heads := [entry for entry in found if not entry.matrix]:
            stdout.print(heads_table(heads, stdout.width))
        if matrices := [entry for entry in found if entry.matrix]:
            stdout.print(matrices_table(matrices))
    else:
        for entry, motifs in zip(found, motifs_of(found), strict=True):
            stdout.print(f"{printable(entry.card.factor)} ({entry.card.architecture})", style="bold")
            stdout.print(facts_table(entry, motifs), figures_table(entry.card), "")


def _found(models: list[Model], search: str) -> list[Model]:
    if found := [model for model in models if is_found_by(search, model.card.factor)]:
        return found
    families = families_of([model.own_motif for model in models])
    if found := [model for model, family in zip(models, families, strict=True) if same_factor(search, family or "")]:
        return found
    guesses = " or ".join(suggestions(search, [model.card.factor for model in models]))
    raise TfscanError(
        f"No factor's name begins with {search!r}{f' (did you mean {guesses}?)' * bool(guesses)}. "
        "For any other factor, use its motif with --matrix, or learn it with `tfscan train`."
    )
