from typing import Annotated

import msgspec
from typer import Argument, Option

from tfscan.cli.cards import card_fields, facts_table, figures_table, heads_table, matrices_table, motifs_of
from tfscan.cli.choice import choose_models
from tfscan.cli.messages import stdout
from tfscan.cli.options import AnyArchitecture, Factors, Heads, Matrices, MatrixScore, ModelFiles, Quiet
from tfscan.errors import TfscanError
from tfscan.models.library import bundled_models
from tfscan.models.model import Model
from tfscan.models.names import is_found_by, same_factor, suggestions
from tfscan.models.own_motif import families_of
from tfscan.text import printable

MOST_MATRIX_CARDS = 12  # more are shown as a list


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
    is_whole_file = not head and any([each.path for each in chosen].count(file) > 1 for file in model or [])
    is_list = is_whole_file or not (tf or model or matrix) or any(each.is_one_of_all for each in chosen)
    found = _found(chosen, search or "")
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(list(map(card_fields, found, motifs_of(found))))).decode())
    elif is_list or sum(bool(each.matrix) for each in found) > MOST_MATRIX_CARDS:
        if heads := [each for each in found if not each.matrix]:
            stdout.print(heads_table(heads, stdout.width))
        if matrices := [each for each in found if each.matrix]:
            stdout.print(matrices_table(matrices))
    else:
        for each, motifs in zip(found, motifs_of(found), strict=True):
            stdout.print(f"{printable(each.card.factor)} ({each.card.architecture})", style="bold")
            stdout.print(facts_table(each, motifs), figures_table(each.card), "")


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
