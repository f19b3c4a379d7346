"""Score a stream of variants, and keep the rows that are asked for."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from tfscan.arrays import Floats
from tfscan.commands.variants.placing import Batch, Reader, placed_batches
from tfscan.formats.genome import Genome
from tfscan.formats.variant import Variant
from tfscan.models.random_effects import RandomEffects
from tfscan.mutagenesis.alleles import Haplotypes, Status
from tfscan.mutagenesis.effects import alleles_per_call, effects_of, score_alleles
from tfscan.parallel import ordered_map
from tfscan.scoring.scorer import Scorer, probabilities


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
    effect_allele: str | None  # of a table


class ScoredAllele(NamedTuple):
    status: Status
    rows: list[Effect]  # by model


def score_variants(
    reader: Reader,
    genome: Genome,
    scorer: Scorer,
    random_effects: Callable[[], Sequence[RandomEffects]],
    max_p: float | None,
) -> Generator[tuple[Variant, list[ScoredAllele]], None, None]:
    """`random_effects` may be slow, so it is not called until the file has proved to fit."""

    def score(batch: Batch) -> tuple[Batch, list[Status], Floats]:
        return batch, *score_alleles(scorer, batch.alleles)

    factors, records = [head.factor for head in scorer.heads], set[str]()
    unscored = [(factor, None, None, None, None, None) for factor in factors if max_p is None]
    batches = placed_batches(reader, genome, alleles_per_call(scorer))
    with closing(ordered_map(score, batches, scorer.workers)) as scored:
        for batch, statuses, logits in scored:
            if scorer.chromatin is not None:
                records |= {each.record for each in batch.alleles if isinstance(each, Haplotypes)}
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
    factors: Sequence[str], logits: Floats, random_effects: Sequence[RandomEffects], max_p: float | None
) -> Iterator[list[tuple[str, float, float, float, float, float]]]:
    """For each allele, those of the factors that are kept."""
    effects = effects_of(logits)
    p_values = np.array([usual.p_values(own) for usual, own in zip(random_effects, effects, strict=True)])
    alleles, heads = np.nonzero((1 if max_p is None else max_p) >= p_values.T)
    kept = logits[heads, alleles]
    columns = (*probabilities(kept).T, np.diff(kept)[:, 0], effects[heads, alleles], p_values[heads, alleles])
    rows = list(zip(map(factors.__getitem__, heads.tolist()), *(each.tolist() for each in columns), strict=True))
    ends = np.bincount(alleles, minlength=logits.shape[1]).cumsum().tolist()
    return (rows[first:end] for first, end in zip([0, *ends], ends, strict=False))
