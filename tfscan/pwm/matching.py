"""Where matrices match DNA: one matrix at every base, or the best match of many near each window's centre."""

from collections.abc import Iterator, Sequence

import numpy as np
from lightmotif.lib import ScoringMatrix, stripe

from tfscan import dna, spans
from tfscan.arrays import Bases, Floats, Ints, Numbers
from tfscan.pwm.matrix import Pwm
from tfscan.pwm.search import find_matches, lay_out

MATCH_REACH = dna.SUMMIT_REACH  # a match belongs to a window if their centres are this close


def strand_scores(scores: Ints | Numbers, bases: Bases) -> Iterator[Floats]:
    """For each strand, the (positions, ACGT) scores of the word that starts at each base; -inf with an N or an end."""
    sequence = stripe(dna.decode(bases) + "N" * len(scores))
    for strand in (scores, scores[::-1, ::-1]):
        # Left to itself, lightmotif would score an N as 0.
        matrix = ScoringMatrix(dict(zip("ACGT", strand.T.tolist(), strict=True)) | {"N": [-np.inf] * len(scores)})
        yield np.asarray(memoryview(matrix.calculate(sequence))).ravel()[: len(bases)].copy()


def match_starts(width: int) -> tuple[int, int]:
    """The first and last start, counted from a window's centre, of a match that belongs to the window."""
    return -MATCH_REACH - width // 2, MATCH_REACH - (width + 1) // 2


class MatchFinder:
    def __init__(self, pwms: Sequence[Pwm], pvalues: Sequence[float]) -> None:
        """`pvalues` say what a match is, for each matrix."""
        thresholds = [pwm.match_score(pvalue) for pwm, pvalue in zip(pwms, pvalues, strict=True)]
        strands = [steps for pwm in pwms for steps in (pwm.steps, pwm.steps[::-1, ::-1])]
        self._searches = lay_out(strands, np.repeat(thresholds, 2).tolist())
        self._limits = np.array([match_starts(len(pwm)) for pwm in pwms]) + dna.WINDOW // 2
        # One table holds -log10 p for the scores of every matrix, each from its best score down.
        self._strengths = -np.log10(np.concatenate([pwm.tail for pwm in pwms])).astype(np.float32)
        firsts = np.cumsum([0, *(len(pwm.tail) for pwm in pwms[:-1])])
        self._origins = firsts + [pwm.best_score for pwm in pwms]

    def strengths(self, bases: Bases, starts: Ints) -> Floats:
        """(matrices, windows): -log10 p of each window's best match, or 0 if it has none. Windows must be scorable."""
        dna.require_inside(bases, starts)
        found, order = find_matches(self._searches, bases, dna.covered_spans(starts)), np.argsort(starts)
        matrices, in_order = found.searches // 2, starts[order]
        first, last = self._limits[matrices].T
        windows = np.searchsorted(in_order, np.column_stack([found.starts - last, found.starts - first + 1]))
        counts = windows[:, 1] - windows[:, 0]
        cells = np.repeat(matrices * len(starts), counts) + order[spans.positions(windows)]
        best = np.zeros((len(self._limits), len(starts)), np.float32)
        np.maximum.at(best.ravel(), cells, np.repeat(self._strengths[self._origins[matrices] - found.scores], counts))
        return best
