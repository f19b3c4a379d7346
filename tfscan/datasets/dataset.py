"""What training needs, whether it starts from peaks or from sequences."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tfscan.datasets.examples import Examples, NegativePools
from tfscan.datasets.survey import Survey
from tfscan.engines.engine import Engine
from tfscan.errors import TfscanError
from tfscan.formats.inputs import sha256
from tfscan.formats.open_chromatin import OpenChromatin
from tfscan.models.card import Data, SourceFile, SplitRecord

FEWEST_TRAINING = 50
FEWEST_HELD_OUT = 5


@dataclass(frozen=True)
class HeldOut:
    validation: Examples
    test: Examples | None
    survey_validation: Callable[[Engine], Survey]
    survey_test: Callable[[Engine], Survey] | None
    prior: float | None  # the real share of bound windows, if the surveys are only samples


@dataclass(frozen=True)
class Dataset(HeldOut):
    training: Examples
    pools: NegativePools
    data: Data
    split: SplitRecord
    chromatin: OpenChromatin | None = None


def describe_files(**paths: Path | None) -> dict[str, SourceFile]:
    return {
        option: source_file(path, sha256(path) if path.is_file() else "")
        for option, path in paths.items()
        if path is not None
    }


def source_file(path: Path, checksum: str) -> SourceFile:
    """The name only: a model file is passed around, and should not carry its maker's folders."""
    return SourceFile(path.name.encode(errors="replace").decode(), checksum)


def require_enough(path: Path, what: str, training: int, validation: int, test: int) -> None:
    if training < FEWEST_TRAINING or min(validation, test) < FEWEST_HELD_OUT:
        raise TfscanError(
            f"{path}: too few usable {what}: {training:,} for training, {validation:,} for validation and "
            f"{test:,} for the test, where the least are {FEWEST_TRAINING}, {FEWEST_HELD_OUT} and "
            f"{FEWEST_HELD_OUT}. Give more, or hold out other records."
        )
