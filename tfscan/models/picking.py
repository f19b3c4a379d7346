"""Pick models by the names of their factors."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tfscan.errors import TfscanError, UsageError
from tfscan.models.model import Model
from tfscan.models.names import factor_key, suggestions
from tfscan.text import a_few

ALL = "all"


def split_names(lists: Sequence[str]) -> list[str]:
    names = [name.strip() for each in lists for name in each.split(",") if name.strip()]
    if lists and not names:
        raise UsageError("A factor's name is empty. `tfscan models` lists the names.")
    return names


def pick(models: Sequence[Model], names: Sequence[str], files: Sequence[Path] | None) -> list[Model]:
    """In the order of the names, each once. Without `files`, the models are the bundled ones."""
    keys, chosen = [factor_key(model.card.factor) for model in models], dict[int, Model]()
    if unknown := [name for name in names if factor_key(name) not in keys and name.lower() != ALL]:
        raise _unknown(unknown, [model.card.factor for model in models], files)
    for name in names:
        for number, (key, model) in enumerate(zip(keys, models, strict=True)):
            if key == factor_key(name):
                chosen[number] = model
            elif name.lower() == ALL:
                chosen.setdefault(number, replace(model, is_one_of_all=True))
    return list(chosen.values())


def with_guesses(names: Sequence[str], factors: Sequence[str]) -> str:
    """Names that were not found, each with the factors that may have been meant."""
    guesses = {name: " or ".join(suggestions(name, factors)) for name in names}
    return a_few([repr(name) + f" (did you mean {guess}?)" * bool(guess) for name, guess in guesses.items()])


def _unknown(names: Sequence[str], factors: Sequence[str], files: Sequence[Path] | None) -> TfscanError:
    which = f"{with_guesses(names, factors)}."
    if files:
        return TfscanError(f"No head of {a_few(list(map(str, files)))} is named {which} It has {a_few(factors)}.")
    return TfscanError(
        f"There is no bundled model for {which} `tfscan models` lists the {len(factors)} that there are. For any "
        f"other factor, use its motif with `--matrix {shlex.quote(','.join(names))}`, or learn it with `tfscan train`."
    )
