"""Score what each allele does to binding."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tfscan.chromatin.peaks import Places
from tfscan.core import dna, spans
from tfscan.core.arrays import Bases, Floats, Ints, Numbers
from tfscan.core.parallel import batched, ordered_map
from tfscan.core.progress import progress_bar
from tfscan.datasets.split import Territory
from tfscan.genome.genome import Genome
from tfscan.interpret.mutations import PLACEMENTS, REACH, placements
from tfscan.models.calibration import NullDistribution
from tfscan.scoring.scorer import Scorer, probabilities
from tfscan.variant_effects.alleles import Batch, Haplotypes, Reader, Status, placed_batches
from tfscan.variant_effects.vcf import Variant

OTHER_BASES = 3


def statuses_of(alleles: Sequence[Haplotypes | Status]) -> list[Status]:
    return _laid_out(alleles)[0]


def _laid_out(alleles: Sequence[Haplotypes | Status]) -> tuple[list[Status], Bases, Ints]:
    """Return each allele's status, the haplotypes' bases end to end, and the window starts of the "ok" alleles."""
    pieces = [piece for allele in alleles if isinstance(allele, Haplotypes) for piece in (allele.ref, allele.alt)]
    bases, lengths = dna.encode(b"".join(pieces)), np.array([len(piece) for piece in pieces], np.int64)
    starts = placements(lengths.cumsum() - lengths + REACH, lengths - 2 * REACH).reshape(-1, 2 * PLACEMENTS)
    scorable = np.logical_and.reduce(dna.scorable(bases, starts.ravel()).reshape(starts.shape), axis=1)
    verdicts = iter(scorable.tolist())
    statuses = [allele if isinstance(allele, str) else _status(allele, next(verdicts)) for allele in alleles]
    return statuses, bases, starts[scorable].ravel()


def _status(allele: Haplotypes, is_scorable: bool) -> Status:
    if is_scorable:
        return "ok"
    return "near_end" if allele.near_end else "unknown_bases"


def score_alleles(scorer: Scorer, alleles: Sequence[Haplotypes | Status]) -> tuple[list[Status], Floats]:
    """Return each allele's status, and the mean logits as (heads, alleles that are ok, REF and ALT)."""
    statuses, bases, starts = _laid_out(alleles)
    scored = (allele for allele, status in zip(alleles, statuses, strict=True) if status == "ok")
    places = (
        [] if scorer.chromatin is None else _places([allele for allele in scored if isinstance(allele, Haplotypes)])
    )
    logits = scorer.logits(bases, starts, places).reshape(len(scorer.heads), -1, 2, PLACEMENTS)
    # Summed in float64, where the order, and so the strand, makes no difference.
    return statuses, (np.einsum("havp->hav", logits, dtype=float) / PLACEMENTS).astype(np.float32)


def alleles_per_call(scorer: Scorer) -> int:
    return max(scorer.windows_per_call // PLACEMENTS, 1)


def effects_of(logits: Floats) -> Numbers:
    """Return Cohen's h from REF and ALT logits on the last axis. It finds arcsin(sqrt(p)) as arctan(sqrt(odds))."""
    angles: Numbers = 2 * np.arctan(np.exp(logits.astype(float) / 2))
    return angles[..., 1] - angles[..., 0]


def changeable(genome: Genome, territory: Territory) -> Territory:
    """Return the positions in these regions at which a change can be scored."""
    return {
        record: spans.subtract(
            spans.clip(regions, REACH, genome.lengths[record] - REACH), spans.widen(genome.unknown_spans(record), REACH)
        )
        for record, regions in territory.items()
    }


def draw_effects(scorer: Scorer, genome: Genome, strata: Sequence[Territory], count: int) -> list[NullDistribution]:
    """Return each head's null distribution, from up to `count` random changes in each stratum.

    The strata must come from `changeable`. The seed is fixed, so the draw is always the same.
    """
    possible = np.array([OTHER_BASES * spans.total_of_all(stratum) for stratum in strata])
    counts, random = np.minimum(possible, count), np.random.default_rng(0)
    changes = (
        change
        for stratum, total, size in zip(strata, possible, counts, strict=True)
        for change in _changes(genome, stratum, np.sort(random.choice(total, size, replace=False)))
    )
    batches = batched(changes, lambda _: 1, alleles_per_call(scorer))
    effects, done = np.empty((len(scorer.heads), counts.sum()), np.float32), 0
    with (
        progress_bar("Scoring random changes", int(counts.sum()), "changes") as advance,
        closing(ordered_map(partial(score_alleles, scorer), batches, scorer.workers)) as scored,
    ):
        for statuses, logits in scored:
            effects[:, done : done + len(statuses)] = effects_of(logits)
            done += len(statuses)
            advance(len(statuses))
    shares = np.repeat(possible / counts.clip(1) / max(possible.sum(), 1), counts)
    return [NullDistribution.of(head_effects, shares) for head_effects in effects]


def _changes(genome: Genome, territory: Territory, numbers: Ints) -> Iterator[Haplotypes]:
    """Yield the single-base changes with these indices, counting all possible changes in the regions in order."""
    records = [record for record, regions in territory.items() for _ in regions]
    pieces = np.vstack([spans.NONE, *territory.values()])
    (offsets, turns), ends = np.divmod(numbers, OTHER_BASES), np.diff(pieces)[:, 0].cumsum()
    owners = np.searchsorted(ends, offsets, "right")
    starts = pieces[owners, 1] - (ends[owners] - offsets) - REACH
    for owner, start, turn in zip(owners.tolist(), starts.tolist(), turns.tolist(), strict=True):
        ref = genome.letters(records[owner], start, start + 2 * REACH + 1).upper()
        base = b"ACGT".replace(ref[REACH : REACH + 1], b"")[turn : turn + 1]
        yield Haplotypes(ref, ref[:REACH] + base + ref[REACH + 1 :], False, records[owner], start)


def _places(pairs: Sequence[Haplotypes]) -> Places:
    """Return the windows' genomic starts. ALT's windows get REF's, so that the two differ only in sequence."""
    places = []
    for record, group in groupby(pairs, lambda pair: pair.record):
        starts, lengths = np.array([(pair.start, len(pair.ref)) for pair in group]).T
        places.append((record, np.tile(placements(starts + REACH, lengths - 2 * REACH), 2).ravel()))
    return places


class Effect(NamedTuple):
    chrom: str
    pos: int | None
    id: str
    ref: str
    alt: str
    tf: str
    ref_probability: float | None
    alt_probability: float | None
    delta_logit: float | None
    status: Status
    effect: float | None
    p_value: float | None
    effect_allele: str | None  # set only for a table


class ScoredAllele(NamedTuple):
    status: Status
    rows: list[Effect]  # by model


def score_variants(
    reader: Reader,
    genome: Genome,
    scorer: Scorer,
    random_effects: Callable[[], Sequence[NullDistribution]],
    max_p: float | None,
) -> Generator[tuple[Variant, list[ScoredAllele]], None, None]:
    """Yield each variant with its scored alleles.

    `random_effects` may be slow, so it is not called until the file has proved to match the genome.
    """

    def score(batch: Batch) -> tuple[Batch, list[Status], Floats]:
        return batch, *score_alleles(scorer, batch.alleles)

    factors, records = [head.factor for head in scorer.heads], set[str]()
    unscored = [(factor, None, None, None, None, None) for factor in factors if max_p is None]
    batches = placed_batches(reader, genome, alleles_per_call(scorer))
    with closing(ordered_map(score, batches, scorer.workers)) as scored:
        for batch, statuses, logits in scored:
            if scorer.chromatin is not None:
                records |= {allele.record for allele in batch.alleles if isinstance(allele, Haplotypes)}
            status_of = iter(statuses)
            numbers = _numbers(factors, logits, random_effects(), max_p) if logits.size else iter(())
            for variant in batch.variants:
                (chrom, pos, name, ref, alts, _, theirs, _), alleles = variant, []
                for alt, status in zip(alts or ".", status_of, strict=False):
                    rows = [
                        Effect(chrom, pos, name, ref, alt, factor, before, after, delta, status, effect, p, theirs)
                        for factor, before, after, delta, effect, p in (next(numbers) if status == "ok" else unscored)
                    ]
                    alleles.append(ScoredAllele(status, rows))
                yield variant, alleles
    if scorer.chromatin is not None:
        scorer.chromatin.say_unknown(sorted(records), genome.lengths)


def _numbers(
    factors: Sequence[str], logits: Floats, random_effects: Sequence[NullDistribution], max_p: float | None
) -> Iterator[list[tuple[str, float, float, float, float, float]]]:
    """Yield, per allele, the (factor, REF and ALT probability, logit change, effect, p-value) rows within `max_p`."""
    effects = effects_of(logits)
    p_values = np.array(
        [null.p_values(head_effects) for null, head_effects in zip(random_effects, effects, strict=True)]
    )
    alleles, heads = np.nonzero((1 if max_p is None else max_p) >= p_values.T)
    kept = logits[heads, alleles]
    columns = (*probabilities(kept).T, np.diff(kept)[:, 0], effects[heads, alleles], p_values[heads, alleles])
    rows = list(zip(map(factors.__getitem__, heads.tolist()), *(column.tolist() for column in columns), strict=True))
    ends = np.bincount(alleles, minlength=logits.shape[1]).cumsum().tolist()
    return (rows[first:end] for first, end in zip([0, *ends], ends, strict=False))
