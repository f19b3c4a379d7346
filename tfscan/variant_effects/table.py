"""Read GWAS and QTL tables by their column titles. The genome decides later which allele is REF."""

import logging
import math
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from tfscan.core.errors import TfscanError
from tfscan.inputs.files import LONGEST_LINE, read_blocks, split_lines
from tfscan.tables import layouts
from tfscan.tables.columns import NO_VALUE
from tfscan.tables.table import Table, Texts, bare_title, cells_of, note_word, read_table, uncommented
from tfscan.variant_effects.vcf import Variant, VariantReader

# Column titles, in lower case and without punctuation. If a table has several of one kind, the first listed here wins.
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
SAIGE = {"afallele2", "acallele2", "markerid"}  # titles that mark SAIGE, the only tool that tests allele2

_PLACE = re.compile(r"(.+?)[:_-](\d{1,14})(?:[:_-]([A-Za-z]+)[:_/>-]([A-Za-z]+))?(?:_b\d+|:SNP|:INDEL)?")
ROWS_AT_ONCE = 10_000
MOST_LINES_ABOVE = 200  # lines searched for the header

_NO_EFFECT_ALLELE = re.compile("minor|major|ancest|derived|^aa$")

log = logging.getLogger(__name__)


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
    """Yield a variant for each ALT allele of the row. Columns override what an ID such as chr1:100:A:G says."""
    if "place" in row:
        row = _from_place(row["place"], need_alleles=not _has_alleles(row)) | row
    is_ref_named = "ref" in row and ("alt" in row or "other" not in row)
    ref, effect = row["ref" if is_ref_named else "other"], row.get("effect")
    alts = (row["alt"] if is_ref_named and "alt" in row else row["effect"]).split(",")
    is_ref_named = is_ref_named and row.get("provisional") != "Y"
    for alt in [row["effect"]] if effect in alts else alts:
        pos = row["pos"] if "pos" in row else _position(row["start"], row["end"], ref, ref if is_ref_named else alt)
        name, effect_allele = row.get("id") or ".", alt if effect is None else effect
        is_lone = alt == ref and "alt" not in row and "other" not in row
        yield Variant(
            row["chrom"].removesuffix(".0"), pos, name, ref, () if is_lone else (alt,), b"", effect_allele, is_ref_named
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
    """Derive the 1-based position from the end, which is the same whether the start counts from 0 or from 1.

    This needs REF's length, so the position is None if the alleles that may be REF differ in length.
    """
    length, *others = set(map(len, may_be_ref))
    if start is None or end is None or others:
        return None
    if end - length + 1 - start not in (0, 1):
        raise ValueError("its start and end do not span its REF allele. Give a column pos, which counts from 1.")
    return end - length + 1


def open_variants(path: Path, is_written_back: bool) -> "VariantReader | TableReader":
    blocks = read_blocks(path)
    first = next(blocks, b"")
    blocks, header = chain([first], blocks), _find_header(first)
    if header is None:
        return VariantReader(path, is_written_back, blocks)
    if is_written_back:
        raise TfscanError(f"{path} is a table, and --out writes into a VCF. Leave it out, and redirect stdout.")
    return TableReader(path, blocks, header)


class TableReader:
    def __init__(self, path: Path, blocks: Iterator[bytes], header: int) -> None:
        """`header` is the index of the header line, from 0."""
        self.path, self.declared_records = path, dict[str, int | None]()
        lines = chain.from_iterable(split_lines(blocks, path, LONGEST_LINE))
        self._lines, self._done = map(_decoded, islice(lines, header, None)), header
        self._written_header = next(self._lines)
        self._header = uncommented(self._written_header)
        self._titles = cells_of(self._header)
        self._columns = find_columns(self._titles)
        column = self._columns.get("effect", self._columns.get("alt"))
        which = (
            f"the last in {self._titles[self._columns['place']]!r}" if column is None else repr(self._titles[column])
        )
        log.info(f"{path}: read as a table, with {which} as the effect allele.")

    def close(self) -> None:
        del self._lines

    def __iter__(self) -> Iterator[Variant]:
        while lines := list(islice(self._lines, ROWS_AT_ONCE)):
            table = read_table(self.path, [self._header, *lines], is_header, self._seeming_notes(lines))
            yield from self._variants(Table(self.path, table.header, table.lines + self._done, table.columns))
            self._done += len(lines)

    def _seeming_notes(self, lines: Sequence[str]) -> set[str]:
        """Return the first words that look like comments but start whole data rows, such as a spreadsheet's #N/A."""
        notes = ((line, word) for line in lines if (word := note_word(line)) and line != self._written_header)
        return {word for line, word in notes if word != "#" and len(cells_of(line)) > max(self._columns.values())}

    def _refuse_unknown_alleles(self, table: Table, shift: int) -> None:
        """Refuse an unrecognised column of alleles. With no effect-allele column, ALT is only assumed to be that."""
        for column, title in enumerate(self._titles):
            cells = np.strings.upper(table.text(column + shift))
            is_unknown = column not in self._columns.values() and not _NO_EFFECT_ALLELE.search(bare_title(title))
            if is_unknown and np.isin(cells, list("ACGT")).any() and not np.strings.strip(cells, "ACGT").any():
                raise TfscanError(
                    f"{self.path}: the column {title[:40]!r} holds alleles. If they are those that the study's effects "
                    "are of, head it effect_allele. If not, remove it."
                )

    def _variants(self, table: Table) -> Iterator[Variant]:
        has_row_names = len(table) > 0 and bool((table.widths() == len(table.header) + 1).all())  # R's have no title
        columns = {kind: column + has_row_names for kind, column in self._columns.items()}
        if "effect" not in columns:
            self._refuse_unknown_alleles(table, has_row_names)
        for line, *cells in zip(table.lines.tolist(), *_cells(table, columns), strict=True):
            try:
                yield from variants_of(dict(zip(columns, cells, strict=True)))
            except ValueError as fault:
                raise TfscanError(f"{self.path}, line {line}: {fault}") from None


def _cells(table: Table, columns: dict[str, int]) -> Iterator[list[Any]]:
    """Yield the values of each column. A position is a number, or None where it is missing."""
    for kind, column in columns.items():
        texts = table.text(column)
        if kind in ("pos", "start", "end"):
            numbers = table.whole_numbers(column)
            table.require((numbers >= 0) | np.isin(texts, NO_VALUE), partial(_no_position, texts))
            yield [None if math.isnan(number) else int(number) for number in numbers.tolist()]
        else:
            yield (np.strings.upper(texts) if kind in ALLELES else texts).tolist()


def _no_position(texts: Texts, row: int) -> str:
    return f"the position {texts[row][:30]!r} is no whole number. A spreadsheet may have rounded it."


def _find_header(block: bytes) -> int | None:
    """Return the index of a table's header line, or None for a VCF or a VCF-like file that names no effect allele."""
    if block.startswith(b"BCF") or b"##fileformat=VCF" in block:
        return None
    lines = ((number, line) for number, line in enumerate(map(_decoded, block.splitlines())) if line[:2] != "##")
    for number, line in islice(lines, MOST_LINES_ABOVE):
        if line.strip() and is_header(titles := cells_of(uncommented(line))):
            is_like_vcf = "\t" in line and titles[0] == "CHROM" and {"POS", "REF", "ALT"} <= set(titles)
            return None if is_like_vcf and "effect" not in find_columns(titles) else number
    return None


def _decoded(line: bytes) -> str:
    return line.decode(errors="replace").removeprefix("\ufeff")
