"""Set a variant's alleles into the genome, or say why they cannot be."""

from os.path import commonprefix
from typing import Literal, NamedTuple

from tfscan.effects.placements import REACH
from tfscan.formats.genome import Genome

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

    def place(alt: str) -> Haplotypes | Status:
        if not (alt.isalpha() and ref.isalpha()):
            return "symbolic"
        if not is_known:
            return "unknown_bases"
        near_end = start < CONTEXT or end + CONTEXT > genome.lengths[record]
        return _around_change(letters, letters[:CONTEXT] + alt.encode().upper() + letters[-CONTEXT:], near_end)

    return list(map(place, alts))


def _around_change(ref: bytes, alt: bytes, near_end: bool) -> Haplotypes | Status:
    """An indel in a repeat can be written at any copy. So that this does not matter, the change takes in all."""
    if len(ref) == len(alt) == 2 * CONTEXT + 1 or ref == alt:
        before = after = CONTEXT
    else:
        same_start, same_end = (len(commonprefix([ref[::way], alt[::way]])) for way in (1, -1))  # noqa: RUF071
        shorter = min(len(ref), len(alt))
        before, after = min(same_start, shorter - same_end), min(same_end, shorter - same_start)
    if max(len(ref), len(alt)) - before - after > LONGEST_CHANGE:
        return "too_long"
    first, cut = before - REACH, after - REACH
    return Haplotypes(ref[first : len(ref) - cut], alt[first : len(alt) - cut], near_end)
