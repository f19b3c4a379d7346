"""Where the motif that a model has learned lies in its sites, and on which strand."""

import logging
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from tfscan import dna
from tfscan.arrays import Ints
from tfscan.errors import TfscanError
from tfscan.formats.genome import Genome
from tfscan.formats.tracks import Match, Site
from tfscan.models.card import MATCH_PVALUE, LearnedMotif
from tfscan.models.model import Model
from tfscan.parallel import batched
from tfscan.text import a_few
from tfscan.words.library import least_score
from tfscan.words.matching import strand_scores
from tfscan.words.matrices import STEPS_PER_BIT, log_odds_steps

LEAST_LEAD = 3 * STEPS_PER_BIT  # over the other strand's best
NO_MATCH = -1e9
BASES_AT_ONCE = 200_000

Stretch = tuple[str, int, int]

log = logging.getLogger(__name__)


def strands(genome: Genome, summits: Sequence[tuple[str, int]], motif: LearnedMotif | None) -> list[str]:
    """By the best match within 100 bp of each summit: + or -, or . where that is weak or the strands are level."""
    if motif is None or motif.threshold is None:
        return ["."] * len(summits)
    half, found = dna.WINDOW // 2, []
    around = [(record, at - half, at + half + 1) for record, at in summits]
    for (forward, _), (reverse, _) in _best(genome, around, log_odds_steps(np.array(motif.counts))):
        is_clear = max(forward, reverse) >= motif.threshold and abs(forward - reverse) >= LEAST_LEAD
        found.append("-+"[forward > reverse] if is_clear else ".")
    return found


def check_motifs(models: Sequence[Model]) -> None:
    if lacking := [model.card.factor for model in models if not model.card.learned_motif]:
        raise TfscanError(
            f"--motif-sites needs a learned motif, and the card of {a_few(lacking)} has none. Leave the option out, or "
            "that factor. A model from tfscan 0.1.0 gets one by training it again."
        )
    for card in (model.card for model in models if not model.is_one_of_all):
        assert card.learned_motif
        log.info(f"{card.factor}'s motif is {card.learned_motif.describe()}.")
    if any(model.is_one_of_all for model in models):
        log.info("A head's motif can be a partner's. `tfscan models --tf NAME` shows which it is.")


def clear_matches(genome: Genome, sites: Sequence[Site], stride: int, motif: LearnedMotif) -> list[Match | None]:
    """Each site's best, if it is clear. Its middle lies within half a bin of the site, so no two sites share one."""
    width, counts = len(motif.counts), tuple(motif.counts)
    before, least = stride // 2 + width // 2, _least_clear(counts)
    around = [(site.record, site.start - before, site.end + stride - before + width - 1) for site in sites]
    found: list[Match | None] = []
    for (_, first, _), both in zip(around, _best(genome, around, log_odds_steps(np.array(counts))), strict=True):
        (score, offset), strand = max(zip(both, "+-", strict=True), key=lambda each: each[0][0])
        found.append(Match(first + offset, first + offset + width, strand) if score >= least else None)
    return found


@cache
def _least_clear(counts: tuple[tuple[int, ...], ...]) -> float:
    """A motif too vague for the p-value has no clear match."""
    least = least_score(log_odds_steps(np.array(counts)), MATCH_PVALUE)
    return np.inf if least is None else least


def _best(genome: Genome, stretches: Sequence[Stretch], steps: Ints) -> Iterator[tuple[tuple[float, int], ...]]:
    """For each stretch and strand, the best match's score and where in the stretch it starts."""
    for batch in batched(stretches, lambda stretch: stretch[2] - stretch[1], BASES_AT_ONCE):
        # The N after each keeps a match inside its own stretch.
        bases = dna.encode(b"".join(genome.letters(*stretch) + b"N" for stretch in batch))
        both = [scores.clip(NO_MATCH) for scores in strand_scores(steps, bases)]
        for first, end in pairwise(np.cumsum([0, *(end - start + 1 for _, start, end in batch)]).tolist()):
            offsets = [int(scores[first:end].argmax()) for scores in both]
            yield tuple((float(scores[first + at]), at) for scores, at in zip(both, offsets, strict=True))
