"""Where a factor's own motif lies in its sites, and on which strand."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfscan import dna
from tfscan.arrays import Bases, Floats, Ints
from tfscan.formats.genome import Genome
from tfscan.formats.tracks import Match, Sites
from tfscan.models.match_rules import require_own_motifs
from tfscan.models.model import Model
from tfscan.pwm.matching import match_starts, strand_scores
from tfscan.pwm.matrix import MATCH_PVALUE, STEPS_PER_BIT, Pwm

LEAST_LEAD = 3 * STEPS_PER_BIT  # over the other strand's best
MOST_DESCRIBED = 20
BASES_AT_ONCE = 200_000

log = logging.getLogger(__name__)


class _Scored(NamedTuple):
    """Some regions, laid end to end."""

    regions: Ints  # their numbers
    firsts: Ints  # where each starts in the bases
    bases: Bases
    scores: Floats  # (strands, bases), of the word that starts at each


def strands(genome: Genome, records: Ints, summits: Ints, pwm: Pwm | None, match_p: float = MATCH_PVALUE) -> list[str]:
    """By the best match within 100 bp of each summit: + or -, or . where there is none or the strands are level."""
    if pwm is None or pwm.is_palindrome:
        return ["."] * len(summits)
    half = dna.WINDOW // 2
    batches = _score_regions(genome, records, summits - half, summits + half + 1, pwm)
    forward, reverse = np.hstack([np.maximum.reduceat(each.scores, each.firsts, axis=1) for each in batches])
    are_matches = np.maximum(forward, reverse) >= pwm.match_score(match_p)
    found = np.select([forward >= reverse + LEAST_LEAD, reverse >= forward + LEAST_LEAD], ["+", "-"], ".")
    signs: list[str] = np.where(are_matches, found, ".").tolist()
    return signs


def check_motifs(models: Sequence[Model]) -> None:
    """Say which motifs `--motif-sites` will look for."""
    if lacking := require_own_motifs(models, "--motif-sites"):
        log.warning(f"--motif-sites lists nothing for {', '.join(lacking)}, for lack of a motif of their own.")
    named = [(model.card.factor, model.own_motif) for model in models if model.own_motif and not model.is_one_of_all]
    for factor, motif in named[:MOST_DESCRIBED]:
        log.info(f"{factor}'s motif is {motif.describe()}.")


def site_matches(genome: Genome, sites: Sites, stride: int, model: Model) -> Iterator[Match]:
    """The matches that belong to the sites' windows, in order: all of a matrix's, and a head's best in each site."""
    if model.own_motif is None:
        return
    pwm = model.own_motif.pwm
    first, last = match_starts(len(pwm))
    first_centres, last_centres = sites["start"] + stride // 2, sites["end"] - stride + stride // 2
    starts, ends = first_centres + first, last_centres + last + len(pwm)
    for regions, firsts, bases, scores in _score_regions(genome, sites["record"], starts, ends, pwm):
        offsets, are_reversed = np.nonzero(pwm.match_score(model.match_p) <= scores.T)
        owners, totals = np.searchsorted(firsts, offsets, "right") - 1, scores[are_reversed, offsets].astype(np.int64)
        if not model.matrix:
            ranked = np.lexsort([are_reversed, -totals, owners])
            best = ranked[np.unique(owners[ranked], return_index=True)[1]]
            offsets, are_reversed, owners, totals = offsets[best], are_reversed[best], owners[best], totals[best]
        words = bases[offsets[:, None] + np.arange(len(pwm))]
        letters = dna.decode(np.where(are_reversed[:, None], dna.reverse_complement(words), words))
        match_firsts = starts[regions[owners]] + offsets - firsts[owners]
        yield from map(
            Match,
            regions[owners].tolist(),
            match_firsts.tolist(),
            np.where(are_reversed, "-", "+").tolist(),
            pwm.pvalues(totals).tolist(),
            (letters[at : at + len(pwm)] for at in range(0, len(letters), len(pwm))),
        )


def _score_regions(genome: Genome, records: Ints, starts: Ints, ends: Ints, pwm: Pwm) -> Iterator[_Scored]:
    lengths = ends - starts + 1
    for regions in np.split(np.arange(len(starts)), np.flatnonzero(np.diff(lengths.cumsum() // BASES_AT_ONCE)) + 1):
        bases = genome.bases(records[regions], starts[regions], ends[regions] + 1)
        bases[lengths[regions].cumsum() - 1] = dna.UNKNOWN  # it keeps a match inside its own region
        firsts = lengths[regions].cumsum() - lengths[regions]
        yield _Scored(regions, firsts, bases, np.stack(list(strand_scores(pwm.steps, bases))))
