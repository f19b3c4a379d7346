"""Place variants' alleles in the genome or say why they cannot be placed, and stop if too many do not match it."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Literal, NamedTuple

import numpy as np

from tfscan.core.errors import TfscanError
from tfscan.core.parallel import batched
from tfscan.genome.genome import Genome
from tfscan.genome.names import RecordNames, no_common_name
from tfscan.interpret.mutations import REACH
from tfscan.variant_effects.table import TableReader
from tfscan.variant_effects.vcf import Variant, VariantReader

LONGEST_CHANGE = 100  # bp; every window placed around a change holds this much of it
CONTEXT = REACH + LONGEST_CHANGE

Status = Literal[
    "ok",
    "no_alt",
    "no_position",
    "symbolic",
    "unknown_record",
    "past_end",
    "ref_mismatch",
    "other_strand",
    "ambiguous_ref",
    "third_allele",
    "too_long",
    "near_end",
    "unknown_bases",
]

_COMPLEMENTS = str.maketrans("ACGT", "TGCA")
MOST_MISFITS = 0.25  # with the wrong assembly, three quarters of the variants mismatch
MOST_MISFITS_IN_TABLE = 1 / 3  # in a table either allele may be REF, so the wrong assembly gives half
ALL_TURNED = 0.8  # share of rows on the other strand; far more than the wrong assembly gives
FEWEST_MISFITS = 3
FEWEST_COMPARED = 200  # variants needed to judge the assembly before the end of the file
TEXT_PER_ALLELE = 1000  # bytes, so that a batch of records with many genotypes stays small

Reader = VariantReader | TableReader

log = logging.getLogger(__name__)


class Haplotypes(NamedTuple):
    """The REF and ALT sequences of a change. Each has REACH bases, then its allele, then REACH more."""

    ref: bytes
    alt: bytes
    near_end: bool  # if so, an unknown base may just lie beyond the chromosome's end
    record: str
    start: int  # where `ref` starts on the chromosome


Placed = tuple[Variant, list[Haplotypes | Status]]


def place_alleles(genome: Genome, records: Sequence[str | None], variants: Sequence[Variant]) -> Iterator[Placed]:
    """Yield each variant with haplotypes or a status for each ALT allele. A variant without ALT gets one status.

    For a row of a table, the allele that the genome has becomes REF.
    """
    regions = [_stretch(genome, record, variant) for record, variant in zip(records, variants, strict=True)]
    numbers, starts, ends = np.array(regions, np.int64).reshape(-1, 3).T
    letters = genome.bases(numbers, starts, ends, as_written=True).tobytes().upper()
    limits = pairwise([0, *(ends - starts).cumsum().tolist()])
    for record, variant, (first, end) in zip(records, variants, limits, strict=True):
        if not variant.alts:
            yield variant, ["no_alt"]
        elif variant.pos is None or record is None:
            yield variant, ["no_position" if variant.pos is None else "unknown_record"] * len(variant.alts)
        elif variant.effect_allele is None:
            yield variant, _haplotypes(letters[first:end], record, genome.lengths[record], variant.pos, variant)
        elif isinstance(oriented := _oriented(variant, letters[first + CONTEXT : end - CONTEXT].decode()), str):
            yield variant, [oriented]
        else:
            ref_letters = letters[first : first + len(oriented.ref) + 2 * CONTEXT]
            yield oriented, _haplotypes(ref_letters, record, genome.lengths[record], variant.pos, oriented)


def _stretch(genome: Genome, record: str | None, variant: Variant) -> tuple[int, int, int]:
    """Return the (chromosome index, start, end) to read: whichever allele may be REF, with CONTEXT on each side."""
    if record is None or variant.pos is None or not variant.alts:
        return 0, 0, 0
    length = len(variant.ref) if variant.effect_allele is None else max(len(variant.ref), len(variant.alts[0]))
    return genome.numbers[record], variant.pos - 1 - CONTEXT, variant.pos - 1 + length + CONTEXT


def _oriented(variant: Variant, found: str) -> Variant | Status:
    """Decide which allele of a table's row is REF, given the bases `found` in the genome from its position on."""
    ref, (alt,) = variant.ref, variant.alts
    if not (ref and alt) or (ref + alt).strip("ACGT"):  # such as I and D, or NA
        return "symbolic"
    if variant.effect_allele not in (ref, alt):
        return "third_allele"
    is_indel = len(ref) != len(alt)
    if is_indel and variant.is_ref_named:  # its shorter allele would fit nearly anywhere
        return variant
    if found.startswith(alt):
        return "ambiguous_ref" if is_indel and found.startswith(ref) else variant._replace(ref=alt, alts=(ref,))
    if not is_indel and found != ref and found.translate(_COMPLEMENTS)[::-1] in (ref, alt):
        return "other_strand"
    return variant


def _haplotypes(letters: bytes, record: str, length: int, pos: int, variant: Variant) -> list[Haplotypes | Status]:
    ref, alts, start = variant.ref, variant.alts, pos - 1
    if (end := start + len(ref)) > length + 1:  # VCF allows a telomere at 0, and at one past the end
        return ["past_end"] * len(alts)
    stated, found = ref.encode().upper(), letters[CONTEXT:-CONTEXT]
    is_known = not (stated + found).strip(b"ACGT")
    if stated != found and is_known:
        return ["ref_mismatch"] * len(alts)
    near_end = start < CONTEXT or end + CONTEXT > length
    placed: list[Haplotypes | Status] = []
    for alt in alts:
        if not (alt.isalpha() and ref.isalpha()):
            placed.append("symbolic")
        elif not is_known:
            placed.append("unknown_bases")
        else:
            changed = letters[:CONTEXT] + alt.encode().upper() + letters[-CONTEXT:]
            placed.append(_around_change(letters, changed, near_end, record, start - CONTEXT))
    return placed


def _around_change(ref: bytes, alt: bytes, near_end: bool, record: str, start: int) -> Haplotypes | Status:
    """Cut both haplotypes down to the change and REACH bases on each side.

    An indel in a repeat can be written at any copy. So that this does not matter, the change covers the whole repeat.
    """
    before = after = CONTEXT
    if not (len(ref) == len(alt) == 2 * CONTEXT + 1 or ref == alt):
        same_start, same_end = _shared_start(ref, alt), _shared_start(ref[::-1], alt[::-1])
        shorter = min(len(ref), len(alt))
        before, after = min(same_start, shorter - same_end), min(same_end, shorter - same_start)
    if max(len(ref), len(alt)) - before - after > LONGEST_CHANGE:
        return "too_long"
    first, cut = before - REACH, after - REACH
    return Haplotypes(ref[first : len(ref) - cut], alt[first : len(alt) - cut], near_end, record, start + first)


def _shared_start(first: bytes, second: bytes) -> int:
    """Return the length of the common prefix. It compares integers, as a loop would take as long as the scoring."""
    length = min(len(first), len(second))
    differences = int.from_bytes(first[:length]) ^ int.from_bytes(second[:length])
    return length - (differences.bit_length() + 7) // 8


@dataclass(frozen=True)
class Batch:
    variants: list[Variant]
    alleles: list[Haplotypes | Status]  # of all the variants, in order


def placed_batches(reader: Reader, genome: Genome, size: int) -> Iterator[Batch]:
    seen, tally = set[str](), Counter[str]()
    names = RecordNames(genome, str(reader.path))
    names.add(reader.declared_records, are_all=True)
    records, has_match = names.matches, False
    fewest_misfits = 1 if _lengths_differ(records, reader, genome) else FEWEST_MISFITS
    batches = batched(reader, lambda variant: (len(variant.alts) or 1) + len(variant.text) // TEXT_PER_ALLELE, size)
    for batch, following in pairwise(chain(batches, [[]])):
        chroms = {variant.chrom for variant in batch}
        seen |= chroms
        names.add(sorted(chroms), are_all=False)
        has_match = has_match or any(chrom in records for chrom in chroms)
        # The genome may hold only the file's last chromosomes, so only a header can rule out a match early.
        if not has_match and (not following or (reader.declared_records and not records)):
            raise no_common_name(sorted(seen), reader.path, genome)
        variants, alleles = [], []
        for variant, placed in place_alleles(genome, [records.get(variant.chrom) for variant in batch], batch):
            variants.append(variant)
            tally[placed[0] if isinstance(placed[0], str) else "ok"] += 1
            alleles += placed
        _require_fit(tally, FEWEST_COMPARED if following else 0, fewest_misfits, reader, genome)
        yield Batch(variants, alleles)


def _lengths_differ(records: Mapping[str, str], reader: Reader, genome: Genome) -> bool:
    """Warn and return True if most contig lengths in the header differ from the genome's.

    A few may differ within one assembly, as chrM does between hg19 and GRCh37.
    """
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
    tally: Counter[str], fewest_compared: int, fewest_misfits: int, reader: Reader, genome: Genome
) -> None:
    misfits, turned = tally["ref_mismatch"] + tally["past_end"] + tally["other_strand"], tally["other_strand"]
    compared = misfits + tally["ok"] + tally["ambiguous_ref"] + tally["too_long"]
    if isinstance(reader, TableReader):
        are_too_many = misfits > MOST_MISFITS_IN_TABLE * compared and turned < ALL_TURNED * compared
        fault, remedy = "no allele that {} has", "If many rows are of the other strand, turn those first."
    else:
        compared += tally["symbolic"]
        are_too_many, fault = misfits > MOST_MISFITS * compared, "a REF that {} does not have"
        remedy = "If REF and ALT are only swapped, as PLINK leaves them, `bcftools norm --check-ref s` mends that."
    if compared >= fewest_compared and misfits >= fewest_misfits and are_too_many:
        raise TfscanError(
            f"{reader.path}: of the first {compared:,} variants on known sequence, {misfits:,} have "
            f"{fault.format(genome.path)} there. Is it from another assembly? {remedy}"
        )
