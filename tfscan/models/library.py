"""The bundled models, which are named FACTOR.ARCHITECTURE.safetensors."""

from collections.abc import Sequence
from pathlib import Path

from tfscan.errors import TfscanError, UsageError
from tfscan.models.file import Model, load_model
from tfscan.models.sizes import ARCHITECTURES

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, and beside it in a checkout.
FOLDER = (_PACKAGE if (_PACKAGE / "pretrained").is_dir() else _PACKAGE.parent) / "pretrained"


def bundled_models(arch: str | None = None) -> list[Model]:
    """Every model that comes with tfscan, or those of one architecture."""
    if arch is not None:
        check_architecture(arch)
    return [load_model(path) for path in sorted(FOLDER.glob(f"*.{arch or '*'}.safetensors"))]


def bundled_model(tf: str, arch: str = "deepd2v") -> Model:
    """The bundled model of a factor, whose name may be in either case."""
    check_architecture(arch)
    suffix = f".{arch}.safetensors"
    paths = {path.name.removesuffix(suffix): path for path in sorted(FOLDER.glob(f"*{suffix}"))}
    for factor, path in paths.items():
        if factor.casefold() == tf.casefold():
            return load_model(path)
    raise TfscanError(
        f"There is no bundled {arch} model for {tf!r}. The bundled ones are: {', '.join(paths)}. "
        "Make your own with `tfscan train`, and give it as --model."
    )


def choose_models(factors: Sequence[str], files: Sequence[Path], arch: str) -> list[Model]:
    check_architecture(arch)
    if not factors and not files:
        raise UsageError("Name a model: --tf NAME for a bundled one (see `tfscan models`), or --model FILE.")
    return [bundled_model(factor, arch) for factor in factors] + [load_model(file) for file in files]


def check_architecture(arch: str) -> None:
    if arch not in ARCHITECTURES:
        raise UsageError(f"--arch {arch!r} is not available. Choose from: {', '.join(ARCHITECTURES)}.")
