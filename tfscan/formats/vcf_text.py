"""Make valid VCF of its looser kinds: without a header, with PLINK's fewer columns, or with R's numbers and quotes."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from tfscan.errors import TfscanError
from tfscan.formats.inputs import split_lines
from tfscan.formats.limits import LONGEST_VCF_LINE

COLUMNS = [b"CHROM", b"POS", b"ID", b"REF", b"ALT", b"QUAL", b"FILTER", b"INFO"]
NEEDED = {b"CHROM", b"POS", b"REF", b"ALT"}

_RECORD = re.compile(rb"[^\t]+\t\d[\d.eE+]*\t[^\t]*\t[ACGTNacgtn]+\t[^\t]")
# As R and pandas write it: 1e+05, 100000.0. Not Excel's 1.23E+08, which is rounded.
_DECIMAL_POSITION = re.compile(rb"([^\t]*+\t)(\d++(?:(?:\.\d+e|[eE])\+?0?\d|\.0+))(?=\t)")
_QUOTED_CELL = re.compile(rb'(?<![^\t])"((?:[^"\t]|"")*+)"(?![^\t])')

Lines = list[tuple[int, bytes]]  # numbered from 1


class VcfText:
    def __init__(self, path: Path, blocks: Iterator[bytes], keep_columns: bool) -> None:
        """`keep_columns` refuses a file with columns that VCF has no place for."""
        self._blocks = _numbered(path, blocks)
        meta, (number, line), self._first_records = _split_header(path, self._blocks)
        if line.startswith((b"#CHROM", b"CHROM")):
            titles = line.removeprefix(b"#").split(b"\t")
        elif _RECORD.match(line):
            if _is_bed(line):
                raise TfscanError(f"{path} looks like BED, whose positions count from 0. Give VCF, with its header.")
            self._first_records.insert(0, (number, line))
            titles = _usual_titles(line.count(b"\t") + 1)
        else:
            raise not_vcf(path)
        if not set(titles) >= NEEDED:
            raise not_vcf(path)

        self._places: list[int | None] = []  # of VCF's columns, unless they are in place
        if titles[: len(COLUMNS) + 1] not in (COLUMNS, [*COLUMNS, b"FORMAT"]):
            self._places = [titles.index(title) if title in titles else None for title in COLUMNS]
            if keep_columns and (other := next((title for title in titles if title not in COLUMNS), None)):
                raise TfscanError(
                    f"{path}: a VCF has no place for its {other.decode(errors='replace')[:30]}, so --out would lose "
                    "it. Leave out --out for the table, or give a VCF with a whole header."
                )
            titles = COLUMNS
        for sample, count in Counter(titles[len(COLUMNS) + 1 :]).most_common(1):
            if count > 1:
                raise TfscanError(
                    f"{path}, line {number}: duplicate sample name {sample.decode(errors='replace')[:50]!r}. Give each "
                    "sample its own, or keep only the first eight columns, since tfscan uses no genotypes."
                )
        versions = [each for each in meta if each.startswith(b"##fileformat=VCF")] or [b"##fileformat=VCFv4.2"]
        self.header = [versions[0], *(each for each in meta if each not in versions), b"#" + b"\t".join(titles)]

    def records(self) -> Iterator[Lines]:
        for lines in chain([self._first_records], self._blocks):
            ordered = [(number, self._in_order(line)) for number, line in lines] if self._places else lines
            yield [(number, _with_whole_position(line)) for number, line in ordered]

    def _in_order(self, line: bytes) -> bytes:
        cells = line.split(b"\t")
        try:
            return b"\t".join(b"." if place is None else cells[place] for place in self._places)
        except IndexError:
            return cells[0] + b"\tcut short"  # which the parser refuses in its turn


def not_vcf(path: Path) -> TfscanError:
    return TfscanError(
        f"{path} is empty, or neither VCF nor BCF, nor a table of variants. A VCF needs the columns CHROM, POS, ID, "
        "REF and ALT, with tabs between. A table needs a header with chrom, pos, and either effect_allele and "
        "other_allele or ref and alt."
    )


def _numbered(path: Path, blocks: Iterator[bytes]) -> Iterator[Lines]:
    """The lines of each block that are not blank."""
    done = 0
    for lines in split_lines(chain([next(blocks).removeprefix(codecs.BOM_UTF8)], blocks), path, LONGEST_VCF_LINE):
        yield [each for each in enumerate(map(_bare, lines), done + 1) if each[1]]
        done += len(lines)


def _bare(line: bytes) -> bytes:
    if b'"' in line:
        line = _QUOTED_CELL.sub(lambda cell: cell[1].replace(b'""', b'"'), line.rstrip())
    return line.rstrip()


def _split_header(path: Path, blocks: Iterator[Lines]) -> tuple[list[bytes], tuple[int, bytes], Lines]:
    """The ## lines, the line after them, and the rest of its block."""
    meta: list[bytes] = []
    for lines in blocks:
        for place, (_, line) in enumerate(lines):
            if not line.startswith(b"##"):
                return meta, lines[place], lines[place + 1 :]
            meta.append(line)
    raise not_vcf(path)


def _is_bed(line: bytes) -> bool:
    _, start, end, ref, _ = line.split(b"\t", 4)
    return start.isdigit() and end.isdigit() and int(end) - int(start) == len(ref)


def _usual_titles(width: int) -> list[bytes]:
    known = COLUMNS if width >= len(COLUMNS) else COLUMNS[:5]
    return [*known, *(b"column %d" % column for column in range(len(known) + 1, width + 1))]


def _with_whole_position(line: bytes) -> bytes:
    if (match := _DECIMAL_POSITION.match(line)) and (position := float(match[2])).is_integer():
        return b"%s%d%s" % (match[1], position, line[match.end() :])
    return line
