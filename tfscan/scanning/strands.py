"""The strand of a site, by the motif that its model has learned."""

from collections.abc import Sequence

import numpy as np

from tfscan import dna
from tfscan.formats.genome import Genome
from tfscan.models.card import LearnedMotif
from tfscan.words.matrices import STEPS_PER_BIT, log_odds_steps

LEAST_LEAD = 3 * STEPS_PER_BIT  # over the other strand's best
UNKNOWN_SCORE = -1000 * STEPS_PER_BIT
SITES_AT_ONCE = 1024


def strands(genome: Genome, summits: Sequence[tuple[str, int]], motif: LearnedMotif | None) -> list[str]:
    """By the best match within 100 bp of each summit: + or -, or . where that is weak or the strands are level."""
    if motif is None or motif.threshold is None:
        return ["."] * len(summits)
    steps, half, found = log_odds_steps(np.array(motif.counts)), dna.WINDOW // 2, []
    matrices = [np.pad(each, [(0, 0), (0, 1)], constant_values=UNKNOWN_SCORE) for each in (steps, steps[::-1, ::-1])]
    for first in range(0, len(summits), SITES_AT_ONCE):
        own = summits[first : first + SITES_AT_ONCE]
        letters = b"".join(genome.letters(record, summit - half, summit + half + 1) for record, summit in own)
        rows = dna.encode(letters).reshape(len(own), -1).astype(np.intp)
        places = rows.shape[1] - len(steps) + 1
        forward, reverse = (
            np.sum([scores[rows[:, at : at + places]] for at, scores in enumerate(matrix)], axis=0).max(axis=1)
            for matrix in matrices
        )
        is_clear = (np.maximum(forward, reverse) >= motif.threshold) & (abs(forward - reverse) >= LEAST_LEAD)
        found += np.where(is_clear, np.where(forward > reverse, "+", "-"), ".").tolist()
    return found
