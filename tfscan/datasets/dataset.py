"""The dataset that training needs, whether from peaks or from sequences, and checks that it is large enough."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfscan.chromatin.checks import SHIFTS
from tfscan.chromatin.peaks import UNKNOWN, OpenChromatin
from tfscan.core import spans
from tfscan.core.arrays import Ints
from tfscan.core.errors import TfscanError
from tfscan.core.text import a_few
from tfscan.datasets.examples import Examples, NegativePools
from tfscan.datasets.held_out import Survey
from tfscan.datasets.split import Territory
from tfscan.engines.engine import Engine
from tfscan.inputs.files import sha256
from tfscan.models.card import Data, SourceFile, SplitRecord

FEWEST_TRAINING = 50
FEWEST_HELD_OUT = 5
LEAST_ODDS_RATIO = 1.5
STANDARD_ERRORS = 3


@dataclass(frozen=True)
class HeldOut:
    validation: Examples
    test: Examples | None
    survey_validation: Callable[[Engine], Survey]
    survey_test: Callable[[Engine], Survey] | None
    prior: float | None  # the real share of bound windows, if the held-out predictions cover only a sample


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
    """Record a file by name only: model files are shared, and should not reveal their maker's folders."""
    return SourceFile(path.name.encode(errors="replace").decode(), checksum)


def require_enough(path: Path, what: str, training: int, validation: int, test: int) -> None:
    if training < FEWEST_TRAINING or min(validation, test) < FEWEST_HELD_OUT:
        raise TfscanError(
            f"{path}: too few usable {what}: {training:,} for training, {validation:,} for validation and "
            f"{test:,} for the test, where the least are {FEWEST_TRAINING}, {FEWEST_HELD_OUT} and "
            f"{FEWEST_HELD_OUT}. Give more, or hold out other records."
        )


def require_overlap(chromatin: OpenChromatin, experiments: Sequence[Mapping[str, Ints]]) -> None:
    """Require that at least one experiment, given by its summits, is enriched in the accessible regions."""
    for summits in experiments:
        located = chromatin.locate(list(summits.items()))
        located = located[located != UNKNOWN]
        inside, *flanks = (int(spans.cover(chromatin.covered, located + shift).sum()) for shift in SHIFTS)
        beside = np.mean(flanks)
        is_enriched = inside * (len(located) - beside) > LEAST_ODDS_RATIO * beside * (len(located) - inside)
        if is_enriched and inside > beside + STANDARD_ERRORS * np.sqrt(beside + 1):
            return
    raise TfscanError(
        f"The ChIP-seq summits lie in the peaks of {chromatin.path} hardly more often than the DNA beside them does. "
        "Are those from another assembly? If the factor binds only closed DNA, train without them."
    )


def can_be_fitted(chromatin: OpenChromatin, summits: Mapping[str, Ints], validation: Territory) -> bool:
    known = validation.keys() & chromatin.origins.keys() & summits.keys()
    return sum(int(spans.cover(validation[record], summits[record]).sum()) for record in known) >= FEWEST_HELD_OUT


def cannot_be_fitted(path: Path, validation: Territory) -> TfscanError:
    return TfscanError(
        f"The fit to {path} is made on the validation data ({a_few(validation)}), and needs {FEWEST_HELD_OUT} ChIP-seq "
        "peaks on records where that file has peaks too. Give the whole file, or choose another --valid-chrom."
    )
