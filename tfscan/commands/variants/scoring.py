"""Score a stream of variants in batches, and stop if they do not fit the genome."""

import logging
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress, groupby, pairwise
from typing import NamedTuple

import numpy as np

from tfscan import dna
from tfscan.arrays import Floats
from tfscan.commands.variants.alleles import Haplotypes, Status, haplotypes
from tfscan.errors import TfscanError
from tfscan.formats.genome import Genome
from tfscan.formats.names import RecordNames, no_common_name
from tfscan.formats.open_chromatin import Places
from tfscan.formats.vcf import Variant, VariantReader
from tfscan.mutagenesis.placements import PLACEMENTS, REACH, placements
from tfscan.parallel import batched, ordered_map
from tfscan.scoring.scorer import Scorer, probabilities

MOST_MISFITS = 0.25  # another assembly gives three quarters
FEWEST_MISFITS = 3
FEWEST_COMPARED = 200  # before the end of the file
TEXT_PER_ALLELE = 1000  # bytes, so that a batch of records with many genotypes stays small

log = logging.getLogger(__name__)


class Effect(NamedTuple):
    chrom: str
    pos: int
    id: str
    ref: str
    alt: str
    tf: str
    ref_probability: float | None
    alt_probability: float | None
    delta_logit: float | None
    status: Status


@dataclass(frozen=True)
class _Batch:
    variants: list[Variant]
    alleles: list[Haplotypes | Status]  # of all the variants, in order


def score_variants(
    reader: VariantReader, genome: Genome, scorer: Scorer
) -> Generator[tuple[Variant, list[Effect]], None, None]:
    """Each variant with its rows, by allele and then by model."""
    batches = _batches(reader, genome, scorer.windows_per_call // PLACEMENTS)
    factors, unscored = [head.factor for head in scorer.heads], [(None, None, None)] * len(scorer.heads)
    records = set[str]()
    with closing(ordered_map(partial(_score, scorer), batches, scorer.workers)) as scored:
        for batch, statuses, logits in scored:
            if scorer.chromatin is not None:
                records |= {each.record for each in batch.alleles if isinstance(each, Haplotypes)}
            numbers = zip(*map(_numbers, logits), strict=True)
            status_of = iter(statuses)
            for variant in batch.variants:
                (chrom, pos, name, ref, alts, _), rows = variant, []
                for alt, status in zip(alts or ".", status_of, strict=False):
                    own = next(numbers) if status == "ok" else unscored
                    for factor, (before, after, delta) in zip(factors, own, strict=True):
                        rows.append(Effect(chrom, pos, name, ref, alt, factor, before, after, delta, status))
                yield variant, rows
    if scorer.chromatin is not None:
        scorer.chromatin.say_unknown(sorted(records), genome.lengths)


def _batches(reader: VariantReader, genome: Genome, size: int) -> Iterator[_Batch]:
    seen, tally = set[str](), Counter[str]()
    names = RecordNames(genome, str(reader.path))
    names.add(reader.declared_records, are_all=True)
    records, has_match = names.matches, False
    fewest_misfits = 1 if _lengths_differ(records, reader, genome) else FEWEST_MISFITS
    batches = batched(reader, lambda variant: max(len(variant.alts), 1) + len(variant.text) // TEXT_PER_ALLELE, size)
    for batch, following in pairwise(chain(batches, [[]])):
        chroms = {variant.chrom for variant in batch}
        seen |= chroms
        names.add(sorted(chroms), are_all=False)
        has_match = has_match or any(chrom in records for chrom in chroms)
        # The genome may hold just the file's last records, so only a header can tell before the end.
        if not has_match and (not following or (reader.declared_records and not records)):
            raise no_common_name(sorted(seen), reader.path, genome)
        alleles = []
        for variant in batch:
            own = haplotypes(genome, records.get(variant.chrom), variant.pos, variant.ref, variant.alts)
            tally[own[0] if isinstance(own[0], str) else "ok"] += 1
            alleles += own
        _require_fit(tally, FEWEST_COMPARED if following else 0, fewest_misfits, reader, genome)
        yield _Batch(batch, alleles)


def _lengths_differ(records: Mapping[str, str], reader: VariantReader, genome: Genome) -> bool:
    """In most records that the header declares. A few may, as chrM does between hg19 and GRCh37."""
    stated = {name: length for name, length in reader.declared_records.items() if length and name in records}
    differing = [name for name, length in stated.items() if length != genome.lengths[records[name]]]
    if 2 * len(differing) <= len(stated):
        return False
    name = differing[0]
    log.warning(
        f"{reader.path} gives {name} {stated[name]:,} bases, but in {genome.path} it has "
        f"{genome.lengths[records[name]]:,}. Unless the genome is only cut short, these are different assemblies."
    )
    return True


def _require_fit(
    tally: Counter[str], fewest_compared: int, fewest_misfits: int, reader: VariantReader, genome: Genome
) -> None:
    misfits = tally["ref_mismatch"] + tally["past_end"]
    compared = misfits + tally["ok"] + tally["symbolic"] + tally["too_long"]
    if compared >= fewest_compared and misfits >= fewest_misfits and misfits > MOST_MISFITS * compared:
        raise TfscanError(
            f"{reader.path}: of the first {compared:,} variants on known sequence, {misfits:,} have a REF that "
            f"{genome.path} does not have there. Is it from another assembly? If REF and ALT are only swapped, as "
            "PLINK leaves them, `bcftools norm --check-ref s` mends that."
        )


def _score(scorer: Scorer, batch: _Batch) -> tuple[_Batch, list[Status], Floats]:
    """Each allele's status, and the (heads, alleles that are ok, REF and ALT) mean logits."""
    pairs = [allele for allele in batch.alleles if isinstance(allele, Haplotypes)]
    pieces = [piece for pair in pairs for piece in (pair.ref, pair.alt)]
    bases, lengths = dna.encode(b"".join(pieces)), np.array([len(piece) for piece in pieces], np.int64)
    starts = placements(lengths.cumsum() - lengths + REACH, lengths - 2 * REACH).reshape(-1, 2 * PLACEMENTS)
    scorable = np.logical_and.reduce(dna.scorable(bases, starts.ravel()).reshape(starts.shape), axis=1)
    verdicts = iter(scorable.tolist())
    statuses: list[Status] = [
        each if isinstance(each, str) else "ok" if next(verdicts) else "near_end" if each.near_end else "unknown_bases"
        for each in batch.alleles
    ]
    places = [] if scorer.chromatin is None else _places(list(compress(pairs, scorable)))
    logits = scorer.logits(bases, starts[scorable].ravel(), places).reshape(len(scorer.heads), -1, 2, PLACEMENTS)
    # Summed in float64, where the order, and so the strand, makes no difference.
    return batch, statuses, logits.mean(axis=3, dtype=float).astype(np.float32)


def _places(pairs: Sequence[Haplotypes]) -> Places:
    """ALT's windows are given REF's places, so that the two differ in their sequence alone."""
    places = []
    for record, group in groupby(pairs, lambda pair: pair.record):
        starts, lengths = np.array([(pair.start, len(pair.ref)) for pair in group]).T
        places.append((record, np.tile(placements(starts + REACH, lengths - 2 * REACH), 2).ravel()))
    return places


def _numbers(logits: Floats) -> list[tuple[float, float, float]]:
    return list(zip(*probabilities(logits).T.tolist(), np.diff(logits)[:, 0].tolist(), strict=True))
