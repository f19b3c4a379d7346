"""Set a variant's alleles into the genome, or say why they cannot be."""

from typing import Literal, NamedTuple

from tfscan.formats.genome import Genome
from tfscan.mutagenesis.placements import REACH

LONGEST_CHANGE = 100  # every placement holds this much
CONTEXT = REACH + LONGEST_CHANGE

Status = Literal[
    "ok", "no_alt", "symbolic", "unknown_record", "past_end", "ref_mismatch", "too_long", "near_end", "unknown_bases"
]


class Haplotypes(NamedTuple):
    """Each has REACH bases, then its allele, then REACH more."""

    ref: bytes
    alt: bytes
    near_end: bool  # so an unknown base may be the record's end
    record: str
    start: int  # of REF's bases, in the record


def haplotypes(
    genome: Genome, record: str | None, pos: int, ref: str, alts: tuple[str, ...]
) -> list[Haplotypes | Status]:
    """For each ALT allele. A record without one gets a single status."""
    if not alts:
        return ["no_alt"]
    if record is None:
        return ["unknown_record"] * len(alts)
    start, end = pos - 1, pos - 1 + len(ref)
    if start > genome.lengths[record] + 1 - len(ref):  # VCF allows a telomere at 0, and at one past the end
        return ["past_end"] * len(alts)
    letters = genome.letters(record, start - CONTEXT, end + CONTEXT).upper()
    stated, found = ref.encode().upper(), letters[CONTEXT:-CONTEXT]
    is_known = not (stated + found).strip(b"ACGT")
    if stated != found and is_known:
        return ["ref_mismatch"] * len(alts)
    near_end = start < CONTEXT or end + CONTEXT > genome.lengths[record]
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
    """An indel in a repeat can be written at any copy. So that this does not matter, the change takes in all."""
    if len(ref) == len(alt) == 2 * CONTEXT + 1 or ref == alt:
        before = after = CONTEXT
    else:
        same_start, same_end = _shared_start(ref, alt), _shared_start(ref[::-1], alt[::-1])
        shorter = min(len(ref), len(alt))
        before, after = min(same_start, shorter - same_end), min(same_end, shorter - same_start)
    if max(len(ref), len(alt)) - before - after > LONGEST_CHANGE:
        return "too_long"
    first, cut = before - REACH, after - REACH
    return Haplotypes(ref[first : len(ref) - cut], alt[first : len(alt) - cut], near_end, record, start + first)


def _shared_start(first: bytes, second: bytes) -> int:
    """As numbers, since a loop over the bases would take as long as scoring them."""
    length = min(len(first), len(second))
    differences = int.from_bytes(first[:length]) ^ int.from_bytes(second[:length])
    return length - (differences.bit_length() + 7) // 8
