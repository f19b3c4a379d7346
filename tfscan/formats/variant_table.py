"""Results of association studies, read by their headers. Which allele is REF is left to the genome."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from tfscan.errors import TfscanError
from tfscan.formats import layouts
from tfscan.formats.columns import NO_VALUE
from tfscan.formats.inputs import read_blocks, split_lines
from tfscan.formats.limits import LONGEST_LINE
from tfscan.formats.table import Table, bare_title, cells_of, read_table
from tfscan.formats.variant import Variant
from tfscan.formats.vcf import VariantReader

ROWS_AT_ONCE = 10_000
MOST_LINES_ABOVE = 200  # the header

# In lower case, less punctuation. Of several titles of one kind, the first here is taken.
TITLES = {
    "chrom": f"{layouts.TITLES['chrom']} chrid",
    "pos": "pos basepairlocation bp position basepairposition chrpos physpos genpos",  # BOLT-LMM's GENPOS is in cM
    "start": "start chromstart",
    "end": "end chromend",
    "id": "rsid rsids id snp snpid name markername markerid variantid variant",
    "place": "variantid variant markername snpid snp id",  # as chr1:100 or chr1_100_A_G_b38
    "ref": "ref refallele referenceallele",
    "alt": "alt altallele alternateallele alternativeallele",
    "effect": "effectallele ea testedallele codedallele assessedallele a1 allele1",
    "other": "otherallele noneffectallele nea oa noncodedallele a2 a0 allele0 allele2",
}
SAIGE = "afallele2"  # it alone tests its second allele

_PLACE = re.compile(r"(.+?)[:_-](\d+)(?:[:_-]([A-Za-z]+)[:_/>-]([A-Za-z]+))?(?:_b\d+|:SNP|:INDEL)?")
_COMMENT_MARK = re.compile(r'^("?)#+ ?')

log = logging.getLogger(__name__)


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
        """`header` is the number of that line, from 0."""
        self.path, self.declared_records = path, dict[str, int | None]()
        lines = chain.from_iterable(split_lines(blocks, path, LONGEST_LINE))
        self._lines, self._done = map(_decoded, islice(lines, header, None)), header
        self._header = _COMMENT_MARK.sub(r"\1", next(self._lines))
        titles = cells_of(self._header)
        self._columns = _columns(titles)
        if (column := self._columns.get("effect", self._columns.get("alt"))) is not None:
            log.info(f"{path}: read as a table, with {titles[column]!r} as the effect allele.")

    def close(self) -> None:
        del self._lines

    def __iter__(self) -> Iterator[Variant]:
        while lines := list(islice(self._lines, ROWS_AT_ONCE)):
            table = read_table(self.path, [self._header, *lines], _is_header)
            yield from self._variants(Table(self.path, table.header, table.lines + self._done, table.columns))
            self._done += len(lines)

    def _variants(self, table: Table) -> Iterator[Variant]:
        has_row_names = len(table) > 0 and bool((table.widths() == len(table.header) + 1).all())  # R gives no title
        columns = {kind: column + has_row_names for kind, column in self._columns.items()}
        cells: dict[str, list[str]] = {kind: table.text(column).tolist() for kind, column in columns.items()}
        if _has_positions(columns):
            chroms, places = [chrom.removesuffix(".0") for chrom in cells["chrom"]], _positions(table, columns)
        else:
            chroms, places, *alleles = _split_places(
                table, cells["place"], "effect" not in cells and "alt" not in cells
            )
            if "alt" not in cells and all(alleles[0]):
                cells["ref"], cells["alt"] = alleles
        is_ref_named = "ref" in cells and ("alt" in cells or "other" not in cells)
        firsts, seconds = (
            cells["ref" if is_ref_named else "other"],
            cells["alt" if is_ref_named and "alt" in cells else "effect"],
        )
        names, effects = cells.get("id", [""] * len(table)), cells.get("effect", seconds)
        for chrom, pos, name, first, second, effect in zip(
            chroms, places, names, firsts, seconds, effects, strict=True
        ):
            for alt in second.split(","):
                own = effect if "effect" in cells else alt
                yield Variant(chrom, pos, name or ".", first.upper(), (alt.upper(),), b"", own, is_ref_named)


def _find_header(block: bytes) -> int | None:
    """Unless this is the start of a VCF, or of one of its looser kinds that names no effect allele."""
    if block.startswith(b"BCF") or b"##fileformat=VCF" in block:
        return None
    lines = ((number, line) for number, line in enumerate(map(_decoded, block.splitlines())) if line[:2] != "##")
    for number, line in islice(lines, MOST_LINES_ABOVE):
        if line.strip() and _is_header(titles := cells_of(_COMMENT_MARK.sub(r"\1", line))):
            is_like_vcf = "\t" in line and titles[0] == "CHROM" and {"POS", "REF", "ALT"} <= set(titles)
            return None if is_like_vcf and "effect" not in _columns(titles) else number
    return None


def _decoded(line: bytes) -> str:
    return line.decode(errors="replace").removeprefix("\ufeff")


def _columns(titles: Sequence[str]) -> dict[str, int]:
    bare, columns = list(map(bare_title, titles)), {}
    for kind, words in TITLES.items():
        if found := [bare.index(word) for word in words.split() if word in bare]:
            columns[kind] = found[0]
    if SAIGE in bare and {"allele1", "allele2"} <= set(bare):
        columns |= {"effect": bare.index("allele2"), "other": bare.index("allele1")}
    return columns


def _has_positions(columns: dict[str, int]) -> bool:
    return "chrom" in columns and ("pos" in columns or columns.keys() >= {"start", "end"})


def _is_header(titles: list[str]) -> bool:
    columns = _columns(titles)
    pairs = ({"ref", "alt"}, {"effect", "other"}, {"effect", "ref"})
    has_alleles = any(pair <= columns.keys() for pair in pairs)
    if _has_positions(columns):
        return has_alleles
    return "place" in columns and (has_alleles or not columns.keys() & set().union(*pairs))


def _positions(table: Table, columns: dict[str, int]) -> list[int | None]:
    column = columns["pos" if "pos" in columns else "end"]
    places, texts = table.whole_numbers(column), table.text(column)
    are_missing = np.isin(texts, NO_VALUE)
    table.require(
        (places >= 0) | are_missing,
        lambda row: f"the position {texts[row][:30]!r} is no whole number. A spreadsheet may have rounded it.",
    )
    if "pos" not in columns:  # an end is the same number whether the start counts from 0 or from 1
        places = places - np.strings.str_len(table.text(columns["ref" if "ref" in columns else "other"])) + 1
        table.require(
            np.isin(places - table.whole_numbers(columns["start"]), (0, 1)) | are_missing,
            lambda _: "its start and end do not span its REF allele. Give a column pos, which counts from 1.",
        )
    return [
        None if missing else int(place) for place, missing in zip(places.tolist(), are_missing.tolist(), strict=True)
    ]


def _split_places(
    table: Table, texts: list[str], need_alleles: bool
) -> tuple[list[str], list[int | None], list[str], list[str]]:
    matches = list(map(_PLACE.fullmatch, texts))
    table.require(
        np.array([bool(match and (match[3] or not need_alleles)) for match in matches], bool),
        lambda row: (
            f"{texts[row][:40]!r} does not say where the variant is, or its alleles. Write it as chr1:12345:A:G, or "
            "give columns named chrom, pos, effect_allele and other_allele."
        ),
    )
    found = [match.groups("") for match in matches if match]
    return (
        [each[0] for each in found],
        [int(each[1]) for each in found],
        [each[2] for each in found],
        [each[3] for each in found],
    )
