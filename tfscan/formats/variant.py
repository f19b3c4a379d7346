"""A variant, as a VCF or a table gives it."""

from typing import NamedTuple


class Variant(NamedTuple):
    chrom: str
    pos: int | None  # from 1, as written. A table may lack it
    id: str
    ref: str
    alts: tuple[str, ...]
    text: bytes  # the whole record, if it is to be written back
    effect_allele: str | None = None  # of a table, where `ref` may turn out to be ALT
    is_ref_named: bool = True
