"""The bundled models, which are named FACTOR.ARCHITECTURE.safetensors."""

import re
from collections.abc import Sequence
from pathlib import Path

from tfscan.arguments import checked
from tfscan.errors import TfscanError, UsageError
from tfscan.models.file import load_model, load_models
from tfscan.models.model import Model
from tfscan.models.sizes import CASCADE, NETWORKS

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, and beside it in a checkout.
FOLDER = (_PACKAGE if (_PACKAGE / "pretrained").is_dir() else _PACKAGE.parent) / "pretrained"

BUNDLED_ARCHITECTURES = (CASCADE, "deepd2v", "kmer-cnn")

# Each bundled factor's gene symbol, and its other common names.
FACTORS: dict[str, tuple[str, ...]] = {
    "BATF": ("BATF1",),
    "CTCF": (),
    "EBF1": ("EBF", "COE1"),
    "EGR1": ("ZIF268", "KROX24", "NGFI-A"),
    "ELF1": (),
    "GABPA": ("GABP", "E4TF1A"),
    "NRF1": ("ALPHA-PAL",),
    "REST": ("NRSF",),
    "RUNX3": ("AML2", "CBFA3"),
    "SPI1": ("PU.1", "SFPI1"),
    "USF1": (),
    "YY1": (),
}


def symbol_of(name: str) -> str:
    """A bundled factor's symbol, however it is cased or punctuated (Pu.1, PU1, EGR-1). Other names stay as they are."""
    return _SYMBOLS.get(_bare(name), name)


def same_factor(name: str, other: str) -> bool:
    return symbol_of(name).casefold() == symbol_of(other).casefold()


def _bare(name: str) -> str:
    return re.sub(r"[ ._-]", "", name).upper()


_SYMBOLS = {_bare(alias): symbol for symbol, aliases in FACTORS.items() for alias in (symbol, *aliases)}


def file_name(factor: str, arch: str) -> str:
    return f"{factor}.{arch}.safetensors"


@checked
def bundled_models(arch: str | None = None) -> list[Model]:
    """Every model that comes with tfscan, or those of one architecture."""
    if arch is not None:
        check_bundled(arch)
    return [load_model(path) for path in sorted(FOLDER.glob(file_name("*", arch or "*")))]


@checked
def bundled_model(tf: str, arch: str = CASCADE) -> Model:
    """The bundled model of a factor, by its symbol or another common name."""
    check_bundled(arch)
    return load_model(FOLDER / file_name(bundled_factor(tf), arch))


def bundled_factor(tf: str) -> str:
    if (factor := symbol_of(tf)) not in FACTORS:
        raise TfscanError(
            f"There is no bundled model for {tf!r}. The bundled ones are: {', '.join(FACTORS)}. "
            "`tfscan train` makes a model of any other factor."
        )
    return factor


def choose_models(factors: Sequence[str], files: Sequence[Path], arch: str) -> list[Model]:
    check_architecture(arch)
    if not factors and not files:
        raise UsageError("Name a model: --tf NAME for a bundled one (see `tfscan models`), or --model FILE.")
    bundled = [bundled_model(factor, arch) for factor in dict.fromkeys(map(symbol_of, factors))]
    return bundled + [model for file in files for model in load_models(file)]


def choose_one_model(factors: Sequence[str], files: Sequence[Path], arch: str) -> Model:
    if len(factors) + len(files) > 1:
        raise UsageError("This takes one model at a time: give one --tf for a bundled model, or one --model.")
    model, *others = choose_models(factors, files, arch)
    if others:
        raise UsageError(f"This takes one model at a time, but {model.path} holds {len(others) + 1}.")
    return model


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
