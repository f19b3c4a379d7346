"""Whether ChIP-seq experiments can be fitted to a file of open chromatin, which is told before the training."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tfscan import spans
from tfscan.arrays import Ints
from tfscan.datasets.dataset import FEWEST_HELD_OUT
from tfscan.datasets.split import Territory
from tfscan.errors import TfscanError
from tfscan.formats.open_chromatin import UNKNOWN, OpenChromatin
from tfscan.scoring.cells import SHIFTS
from tfscan.text import a_few

LEAST_ODDS_RATIO = 1.5
STANDARD_ERRORS = 3


def require_overlap(chromatin: OpenChromatin, experiments: Sequence[Mapping[str, Ints]]) -> None:
    """Of the experiments, each given by its summits, one that binds open DNA will do."""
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
