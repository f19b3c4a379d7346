"""Build a motif library, whose patterns are the words of sentences, from motifs and a p-value."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfscan.core.errors import TfscanError, UsageError
from tfscan.core.text import a_few, printable
from tfscan.motif_words.matrices import MOST_MATRICES, Matrices
from tfscan.pwm.formats import read_motifs
from tfscan.pwm.jaspar import jaspar_core
from tfscan.pwm.matrix import least_score, log_odds_steps

DEFAULT_PVALUE = 1e-4
LARGEST_PVALUE = 1e-3  # at this p-value, JASPAR already gives a window several hundred words

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MotifLibrary:
    source: str
    pvalue: float
    patterns: list[str]  # sorted by name; a word is an index into this list
    matrices: Matrices
    skipped: int  # matrices that cannot reach the p-value

    def word_names(self, words: Iterable[int]) -> list[str]:
        return [self.patterns[word] for word in words]


def load_library(path: Path | None, pvalue: float | None) -> MotifLibrary:
    """Load a motif library from a file, or without one, from JASPAR's vertebrate core."""
    pvalue = DEFAULT_PVALUE if pvalue is None else pvalue
    if not 0 < pvalue <= LARGEST_PVALUE:
        raise UsageError(f"--pvalue must be above 0 and at most {LARGEST_PVALUE}, not {pvalue}.")
    motifs = read_motifs(path) if path else jaspar_core("vertebrates")
    source = printable(path.name) if path else "the JASPAR 2020 vertebrate core"
    if len(motifs) > MOST_MATRICES:
        raise TfscanError(f"{path} has {len(motifs):,} matrices. Give at most {MOST_MATRICES:,}.")
    kept, skipped = [], []
    for motif in motifs:
        steps = log_odds_steps(motif.counts)
        if (threshold := least_score(steps, pvalue)) is None:
            skipped.append(motif.name)
        else:
            kept.append((motif.pattern, steps, threshold))
    if not kept:
        raise TfscanError(
            f"{path or source}: every matrix is too short or too vague for a match with p <= {pvalue:.3g}. "
            "Give a larger --pvalue, or other --motifs."
        )
    names, scores, thresholds = zip(*kept, strict=True)
    patterns, numbers = np.unique(names, return_inverse=True)
    log.info(f"Motifs from {source}: matrices {len(kept):,}, patterns {len(patterns):,}, p <= {pvalue:.3g}.")
    if merged := [f"{name} ({count})" for name, count in Counter(names).most_common() if count > 1]:
        log.info(f"Matrices named after one factor are one pattern: {a_few(merged)}.")
    if skipped:
        log.info(f"Skipped {len(skipped):,} too short or too vague for that p-value: {a_few(skipped)}.")
    widths = np.array([len(matrix) for matrix in scores])
    padded = np.stack([np.pad(matrix, [(0, widths.max() - len(matrix)), (0, 0)]) for matrix in scores])
    matrices = Matrices(padded, widths, np.array(thresholds), numbers)
    return MotifLibrary(source, pvalue, patterns.tolist(), matrices, len(skipped))
