"""Find the highest-scoring bin in each of many intervals. Only bins that overlap an interval are scored."""

from collections.abc import Mapping
from contextlib import closing
from itertools import groupby

import numpy as np

from tfscan.core import spans
from tfscan.core.arrays import Floats, Ints
from tfscan.genome.genome import Genome
from tfscan.scoring import grid
from tfscan.scoring.scorer import Scorer

STRIDE = grid.DEFAULT_STRIDE


def best_in_intervals(genome: Genome, scorer: Scorer, limits: Ints, rows: Mapping[str, Ints]) -> Floats:
    """Return the highest logit in each interval as (intervals, heads), with NaN where no bin can be scored.

    `limits` has each interval's start and end, and `rows` has the indices of the intervals on each chromosome.
    """
    best = np.full((len(limits), len(scorer.heads)), np.nan, np.float32)
    firsts, ends = limits[:, 0] // STRIDE, -(-np.maximum(limits[:, 1], limits[:, 0] + 1) // STRIDE)
    bin_spans = {
        record: spans.clip(spans.merge(np.column_stack([firsts[at], ends[at]])), 0, genome.lengths[record] // STRIDE)
        for record, at in rows.items()
    }
    with closing(grid.score_bins(genome, scorer.threads(), bin_spans, STRIDE, "Scoring")) as finished:
        for record, chunks in groupby(finished, lambda done: done.chunk.record):
            by_start = rows[record][np.argsort(firsts[rows[record]])]
            sorted_firsts, farthest_ends = firsts[by_start], np.maximum.accumulate(ends[by_start])
            for done in (done for done in chunks if len(done.bins)):
                low, high = done.bins[[0, -1]]
                near = by_start[
                    np.searchsorted(farthest_ends, low, "right") : np.searchsorted(sorted_firsts, high, "right")
                ]
                columns = np.searchsorted(done.bins, np.column_stack([firsts[near], ends[near]]))
                are_scored = columns[:, 0] < columns[:, 1]
                near = near[are_scored]
                best[near] = np.fmax(best[near], _maxima(done.scores, columns[are_scored]))
    if scorer.chromatin is not None:
        scorer.chromatin.say_unknown(rows, genome.lengths)
    return best


def _maxima(logits: Floats, columns: Ints) -> Floats:
    """Return the highest logit in each span of columns, as (spans, heads). The spans may overlap."""
    found: Floats = np.maximum.reduceat(np.pad(logits, [(0, 0), (0, 1)]), columns.ravel(), axis=1)[:, ::2].T
    return found
