"""Call sites, which are runs of bins at or above a threshold, and find their strands and motif matches."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfscan.core import dna
from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.genome.genome import Genome
from tfscan.models.model import Model
from tfscan.output.tracks import SITE, Match, Sites
from tfscan.pwm.matching import match_starts, strand_scores
from tfscan.pwm.matrix import MATCH_PVALUE, STEPS_PER_BIT, Pwm
from tfscan.scoring.match_rules import require_own_motifs

WEIGHT_UNIT = 1 << 24  # weights are integers, so that sums do not depend on where a chunk ends
RECORD_ROOM = 1 << 33  # more bins than any chromosome has

_RUN = [("first", np.int64), ("bins", np.int64), ("top", np.float32), ("weight", np.int64), ("moment", np.int64)]
_LONG_RUN = [(name, object) for name, _ in _RUN]  # Python ints: a chromosome-long run's moment can exceed 64 bits
LEAST_LEAD = 3 * STEPS_PER_BIT  # by which a strand's best match must beat the other's to set a site's strand
MOST_DESCRIBED = 20
BASES_AT_ONCE = 200_000

log = logging.getLogger(__name__)


class SiteCaller:
    """Joins bins that reach the threshold, given in order, into sites. The last run waits, as it may still grow."""

    def __init__(self, stride: int) -> None:
        self._stride, self._open = stride, np.empty(0, _LONG_RUN)

    def add(self, records: Ints | int, bins: Ints, probabilities: Floats) -> Sites:
        """Take more bins, and return the sites that are complete. `records` has each bin's chromosome index."""
        runs, last = _runs(records * RECORD_ROOM + bins, probabilities), self._open
        if len(last) and len(runs) and last["first"] + last["bins"] == runs["first"][0]:
            _, count, top, weight, moment = runs[0].item()
            last["moment"] += moment + last["bins"] * weight
            last["bins"] += count
            last["weight"] += weight
            last["top"] = np.maximum(last["top"], top)
            runs = runs[1:]
        if not len(runs):
            return np.empty(0, SITE)
        self._open = runs[-1:].astype(_LONG_RUN)
        return np.concatenate([self._sites(last), self._sites(runs[:-1])])

    def finish(self) -> Sites:
        last, self._open = self._open, np.empty(0, _LONG_RUN)
        return self._sites(last)

    def _sites(self, runs: np.ndarray) -> Sites:
        sites, stride, weights = np.empty(len(runs), SITE), self._stride, runs["weight"]
        sites["record"], sites["start"] = runs["first"] // RECORD_ROOM, runs["first"] % RECORD_ROOM * stride
        sites["end"], sites["probability"] = sites["start"] + runs["bins"] * stride, runs["top"]
        centres = runs["moment"] // weights * stride + runs["moment"] % weights * stride // weights
        sites["summit"] = sites["start"] + centres + stride // 2
        return sites


def _runs(keys: Ints, probabilities: Floats) -> np.ndarray:
    """Group consecutive bins into runs. A run's moment sums each bin's weight times its distance from the first bin."""
    firsts = np.flatnonzero(np.diff(keys, prepend=keys[:1]) != 1)
    runs, weights = np.empty(len(firsts), _RUN), (probabilities * WEIGHT_UNIT).astype(np.int64) + 1
    runs["first"], runs["bins"] = keys[firsts], np.diff(firsts, append=len(keys))
    runs["top"], runs["weight"] = np.maximum.reduceat(probabilities, firsts), np.add.reduceat(weights, firsts)
    runs["moment"] = np.add.reduceat(weights * (keys - np.repeat(runs["first"], runs["bins"])), firsts)
    return runs


class _Scored(NamedTuple):
    """A batch of regions, laid end to end and scored with a matrix."""

    regions: Ints  # the regions' indices
    firsts: Ints  # where each region starts in `bases`
    bases: Bases
    scores: Floats  # (strands, bases): the matrix's score of the word that starts at each base


def strands(genome: Genome, records: Ints, summits: Ints, pwm: Pwm | None, match_p: float = MATCH_PVALUE) -> list[str]:
    """Return each site's strand, from the best motif match within 100 bp of its summit.

    The strand is + or -, or . where there is no match or the two strands score about the same.
    """
    if pwm is None or pwm.is_palindrome:
        return ["."] * len(summits)
    half = dna.WINDOW // 2
    batches = _score_regions(genome, records, summits - half, summits + half + 1, pwm)
    forward, reverse = np.hstack([np.maximum.reduceat(batch.scores, batch.firsts, axis=1) for batch in batches])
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
    """Yield the motif matches in the sites' windows, in order: all for a matrix, and each site's best for a head."""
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
        bases[lengths[regions].cumsum() - 1] = dna.UNKNOWN  # a separator, so that no match spans two regions
        firsts = lengths[regions].cumsum() - lengths[regions]
        yield _Scored(regions, firsts, bases, np.stack(list(strand_scores(pwm.steps, bases))))
