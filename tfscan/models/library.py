"""The bundled models, and picking models by the names of their factors."""

import logging
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from tfscan.core.arguments import checked
from tfscan.core.errors import TfscanError, UsageError
from tfscan.core.text import a_few
from tfscan.models.file import read_models, with_architecture
from tfscan.models.model import Model, TrainedNetwork
from tfscan.models.names import factor_key, same_factor, suggestions
from tfscan.networks.config import CASCADE, NETWORKS

ALL = "all"
_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, and beside it in a checkout.
FOLDER = (_PACKAGE if (_PACKAGE / "pretrained").is_dir() else _PACKAGE.parent) / "pretrained"
LIBRARY = FOLDER / "library.safetensors"

BUNDLED_ARCHITECTURES = (CASCADE, "deepd2v", "kmer-cnn")

log = logging.getLogger(__name__)


def split_names(lists: Sequence[str]) -> list[str]:
    names = [name.strip() for listed in lists for name in listed.split(",") if name.strip()]
    if lists and not names:
        raise UsageError("A factor's name is empty. `tfscan models` lists the names.")
    return names


def pick(models: Sequence[Model], names: Sequence[str], files: Sequence[Path] | None) -> list[Model]:
    """Pick models by factor name, each once and in the order named. No `files` means that they are bundled."""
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
    """List the names that were not found, each with the factors that may have been meant."""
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


def file_name(factor: str, arch: str) -> str:
    return f"{factor}.{arch}.safetensors"


def deepd2v_factors() -> list[str]:
    """List the bundled factors that have a DeepD2V model."""
    return sorted(path.name.split(".")[0] for path in FOLDER.glob(file_name("*", "deepd2v")))


@checked
def bundled_models(arch: str | None = None, tf: str | Sequence[str] | None = None) -> list[Model]:
    """Return the bundled models that `--tf` and `--arch` choose. Without `tf`, return all, or all of one `arch`."""
    if arch is not None:
        check_bundled(arch)
    if tf is None:
        every = [model for name in ([arch] if arch else BUNDLED_ARCHITECTURES) for model in _bundled(name)]
        return sorted(every, key=lambda model: model.card.factor)
    names = split_names([tf] if isinstance(tf, str) else tf)
    if arch == "deepd2v":
        having = deepd2v_factors()
        chosen = pick(_bundled(CASCADE), names, None)
        named = [model.card.factor for model in chosen if not model.is_one_of_all]
        if lacking := [factor for factor in named if factor not in having]:
            raise TfscanError(
                f"No deepd2v is bundled for {a_few(lacking)}. Leave out --arch to use the shared network, or make "
                f"one with `tfscan train --arch deepd2v`. These have one: {', '.join(having)}."
            )
        if len(chosen) > len(named):
            log.warning(f"Of the {len(chosen)} factors, only these have a deepd2v: {', '.join(having)}.")
    return pick(_bundled(arch or CASCADE), names, None)


@checked
def bundled_model(tf: str, arch: str = CASCADE) -> Model:
    """Return the bundled model of a factor, given its gene symbol or another common name."""
    model, *others = bundled_models(arch, [tf])
    if others:
        raise UsageError(f"{tf!r} names several factors. For a list of models, call `bundled_models(tf=...)`.")
    return model


def library_network() -> TrainedNetwork:
    return _library()[0].networks[0]


def is_bundled(tf: str) -> bool:
    return any(same_factor(tf, model.card.factor) for model in _library())


@cache
def _bundled(arch: str) -> list[Model]:
    if arch == "deepd2v":
        return [model for factor in deepd2v_factors() for model in _read(FOLDER / file_name(factor, arch))]
    return with_architecture(_library(), arch)


@cache  # the cache also lets models from separate calls share their network
def _library() -> list[Model]:
    return _read(LIBRARY)


def _read(path: Path) -> list[Model]:
    return [replace(model, is_bundled=True) for model in read_models(path)]


def require_distinct_factors(models: Sequence[Model]) -> None:
    if not models:
        raise UsageError("Give at least one model.")
    if len({model.card.factor for model in models}) < len(models):
        raise UsageError("Give models of different factors, or run one at a time: only the tf column tells rows apart.")


def check_architecture(arch: str) -> None:
    if arch not in NETWORKS:
        raise UsageError(f"--arch {arch!r} is not available. Choose from: {', '.join(NETWORKS)}.")


def check_bundled(arch: str) -> None:
    check_architecture(arch)
    if arch not in BUNDLED_ARCHITECTURES:
        raise UsageError(
            f"No {arch} model is bundled. Make one with `tfscan train --arch {arch}` and give it as --model, "
            f"or choose --arch {', '.join(BUNDLED_ARCHITECTURES)}."
        )
