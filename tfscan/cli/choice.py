"""Load the models that --tf, --model, --head, --arch and --matrix name."""

import logging
from collections.abc import Sequence
from pathlib import Path

import tfscan
from tfscan.core.errors import UsageError
from tfscan.core.text import a_few
from tfscan.models.file import load_models, why_not_run_as
from tfscan.models.library import ALL, bundled_models, check_architecture, is_bundled, pick, split_names
from tfscan.models.model import Model
from tfscan.models.names import same_factor

log = logging.getLogger(__name__)


def choose_models(
    factors: Sequence[str] | None,
    files: Sequence[Path] | None,
    heads: Sequence[str] | None,
    arch: str,
    matrices: Sequence[str] | None,
    matrix_score: str,
) -> list[Model]:
    if not (factors or files or heads or matrices):
        raise UsageError(
            "Name a model: --tf NAME for a bundled one (see `tfscan models`), --model FILE, or --matrix ID for a motif."
        )
    if matrix_score != "alone" and not matrices:
        raise UsageError("--matrix-score goes with --matrix. Add that, or leave it out.")
    if heads and not (files or matrices):
        raise UsageError("--head picks factors from a --model or --matrix file. For a bundled one, use --tf.")
    check_architecture(arch)
    trained = [model for file in files or [] for model in _from_file(file, arch, may_differ=bool(factors))]
    _refuse_trained_as_bundled(split_names(factors or []), trained)
    # A --head name selects from the model files if they have that factor, and otherwise from the matrices.
    names = split_names(heads or [])
    of_matrices = [name for name in names if matrices and not _picks_from(name, trained)]
    if of_models := [name for name in names if name not in of_matrices]:
        trained = pick(trained, of_models, files)
    learned = (bundled_models(arch, factors) if factors else []) + trained
    return learned + (tfscan.matrix_models(matrices, matrix_score, learned, of_matrices) if matrices else [])


def _from_file(file: Path, arch: str, may_differ: bool) -> list[Model]:
    """Load a model file as `arch`. With --tf, --arch may be meant for the bundled factors only, so a mismatch warns."""
    if may_differ and (reason := why_not_run_as(models := load_models(file), arch)):
        log.warning(f"--arch {arch} is not used for {file}, which {reason}.")
        return models
    return load_models(file, arch)


def _picks_from(name: str, models: Sequence[Model]) -> bool:
    return any(name.lower() == ALL or same_factor(name, model.card.factor) for model in models)


def _refuse_trained_as_bundled(names: Sequence[str], trained: Sequence[Model]) -> None:
    for name in names:
        if any(same_factor(name, model.card.factor) for model in trained) and not is_bundled(name):
            raise UsageError(f"--tf means a bundled factor. To pick {name} from --model, use --head {name}.")


def only_one(models: Sequence[Model]) -> Model:
    model, *others = models
    if others:
        raise UsageError(
            f"This takes one model at a time, and was given {a_few([given.card.factor for given in models])}. "
            "Give one --tf, one --matrix, or one --model and, if it holds several factors, one --head."
        )
    return model
