"""What the columns of a table of variants mean, and the variants of one row. A new title is a word in TITLES."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from tfscan.formats import layouts
from tfscan.formats.table import bare_title
from tfscan.formats.variant import Variant

# In lower case, less punctuation. Of several titles of one kind, the first here is taken.
TITLES = {
    "chrom": f"hmchrom hmchr {layouts.TITLES['chrom']} chrid chrname snpchr",  # hm: harmonised, by the GWAS Catalog
    # BOLT-LMM's GENPOS is in cM, but it has BP too.
    "pos": "hmpos pos basepairlocation bp position basepairposition chrpos chrposition snppos physpos ps genpos",
    "start": "start chromstart",
    "end": "end chromend",
    "id": "rsid rsids id snp snpid rs name markername markerid variantid variant",
    "place": "variant variantid markername snpid snp id",  # as chr1:100 or chr1_100_A_G_b38
    "ref": "ref refallele referenceallele",
    "alt": "alt altallele alternateallele alternativeallele",
    "provisional": "provisionalref",  # PLINK 2's, where REF is only a guess
    "effect": "hmeffectallele effectallele ea effallele testedallele codedallele assessedallele riskallele a1 allele1",
    "other": "hmotherallele otherallele noneffectallele nea noneffallele oa noncodedallele a2 a0 allele0 allele2",
}
ALLELES = ("ref", "alt", "effect", "other")
PAIRS = (("ref", "alt"), ("other", "effect"), ("ref", "effect"))
SAIGE = {"afallele2", "acallele2", "markerid"}  # it alone tests its second allele

_PLACE = re.compile(r"(.+?)[:_-](\d{1,14})(?:[:_-]([A-Za-z]+)[:_/>-]([A-Za-z]+))?(?:_b\d+|:SNP|:INDEL)?")


def find_columns(titles: Sequence[str]) -> dict[str, int]:
    bare, columns = list(map(bare_title, titles)), {}
    for kind, words in TITLES.items():
        if found := [bare.index(word) for word in words.split() if word in bare]:
            columns[kind] = found[0]
    if SAIGE & set(bare) and {"allele1", "allele2"} <= set(bare):
        columns |= {"effect": bare.index("allele2"), "other": bare.index("allele1")}
    has_alleles = _has_alleles(columns)
    if has_alleles and columns.keys() >= {"chrom", "pos"}:
        unused = ["start", "end", "place"]
    elif has_alleles and columns.keys() >= {"chrom", "start", "end"}:
        unused = ["place"]
    else:
        unused = ["chrom", "pos", "start", "end"]
    return {kind: column for kind, column in columns.items() if kind not in unused}


def _has_alleles(kinds: Collection[str]) -> bool:
    return any(first in kinds and second in kinds for first, second in PAIRS)


def is_header(titles: list[str]) -> bool:
    columns = find_columns(titles)
    return "place" in columns or "chrom" in columns


def variants_of(row: dict[str, Any]) -> Iterator[Variant]:
    """One for each ALT allele of the row. A column wins over what the place says."""
    if "place" in row:
        row = _from_place(row["place"], need_alleles=not _has_alleles(row)) | row
    is_ref_named = "ref" in row and ("alt" in row or "other" not in row)
    ref, effect = row["ref" if is_ref_named else "other"], row.get("effect")
    alts = (row["alt"] if is_ref_named and "alt" in row else row["effect"]).split(",")
    is_ref_named = is_ref_named and row.get("provisional") != "Y"
    for alt in [row["effect"]] if effect in alts else alts:
        pos = row["pos"] if "pos" in row else _position(row["start"], row["end"], ref, ref if is_ref_named else alt)
        name, own = row.get("id") or ".", alt if effect is None else effect
        is_lone = alt == ref and "alt" not in row and "other" not in row
        yield Variant(
            row["chrom"].removesuffix(".0"), pos, name, ref, () if is_lone else (alt,), b"", own, is_ref_named
        )


def _from_place(text: str, need_alleles: bool) -> dict[str, Any]:
    match = _PLACE.fullmatch(text)
    if not match or (need_alleles and not match[3]):
        raise ValueError(
            f"{text[:40]!r} does not say where the variant is, or its alleles. Write it as chr1:12345:A:G, or give "
            "columns named chrom, pos, effect_allele and other_allele."
        )
    alleles = {"ref": match[3].upper(), "alt": match[4].upper()} if need_alleles else {}
    return {"chrom": match[1], "pos": int(match[2])} | alleles


def _position(start: int | None, end: int | None, *may_be_ref: str) -> int | None:
    """An end is the same number whether the start counts from 0 or from 1. So REF's length must be known."""
    length, *others = set(map(len, may_be_ref))
    if start is None or end is None or others:
        return None
    if end - length + 1 - start not in (0, 1):
        raise ValueError("its start and end do not span its REF allele. Give a column pos, which counts from 1.")
    return end - length + 1
