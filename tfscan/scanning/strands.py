"""The strand of a site, by the motif that its model has learned."""

from collections.abc import Sequence

import numpy as np

from tfscan import dna
from tfscan.formats.genome import Genome
from tfscan.models.card import LearnedMotif
from tfscan.words.matching import strand_scores
from tfscan.words.matrices import STEPS_PER_BIT, log_odds_steps

LEAST_LEAD = 3 * STEPS_PER_BIT  # over the other strand's best
NO_MATCH = -1e9
SITES_AT_ONCE = 1024


def strands(genome: Genome, summits: Sequence[tuple[str, int]], motif: LearnedMotif | None) -> list[str]:
    """By the best match within 100 bp of each summit: + or -, or . where that is weak or the strands are level."""
    if motif is None or motif.threshold is None or not summits:
        return ["."] * len(summits)
    steps, half, found = log_odds_steps(np.array(motif.counts)), dna.WINDOW // 2, []
    for first in range(0, len(summits), SITES_AT_ONCE):
        own = summits[first : first + SITES_AT_ONCE]
        # The N after each keeps a match inside its own site.
        bases = dna.encode(b"".join(genome.letters(record, at - half, at + half + 1) + b"N" for record, at in own))
        forward, reverse = (
            scores.reshape(len(own), -1).max(axis=1).clip(NO_MATCH) for scores in strand_scores(steps, bases)
        )
        is_clear = (np.maximum(forward, reverse) >= motif.threshold) & (abs(forward - reverse) >= LEAST_LEAD)
        found += np.where(is_clear, np.where(forward > reverse, "+", "-"), ".").tolist()
    return found
