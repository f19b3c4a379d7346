"""Check a genome and index it, in place if possible and otherwise as a plain copy."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec
import numpy as np

from tfscan.core.arrays import Ints
from tfscan.core.errors import TfscanError
from tfscan.genome.fasta import Header, Stretch, is_twobit, read_limited_parts
from tfscan.inputs.files import is_gzipped

ACCESSION = re.compile(r"(ENA\|\w+\|)?(?!NG_)[A-Z]{2}_?[A-Z]*\d{6,}\.\d+")  # NG_ is the region of one gene

_ONES = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
ROMAN = {"x" * (number // 10) + _ONES[number % 10]: str(number) for number in range(1, 25)}

_HUMAN = [*map(str, range(1, 23)), "X", "Y"]
_MOUSE = [*map(str, range(1, 20)), "X", "Y"]

# RefSeq numbers a species' chromosomes consecutively. Each key is the first number of such a series.
_SERIES = {
    1: _HUMAN,
    60925: _HUMAN,  # T2T-CHM13
    12920: ["M"],
    67: _MOUSE,
    5089: ["M"],
    1133: list(ROMAN)[:16],  # budding yeast
    1224: ["M"],
}
_REFSEQ = {f"NC_{first + step:06}": name for first, names in _SERIES.items() for step, name in enumerate(names)}

_WHOLE = re.compile(r"(?<! on) chromosome:? (\w+)(?: sequence)?(?:,|$)| (m)itochondrion(?:, complete|$)")
_PART = re.compile(r"clone|contig|patch|region|scaffold")
# The two indexes differ in name so that, if the copy is purged, its index is never used on the original.
OWN_INDEX = "original.fai"
COPY, COPY_INDEX = "copy.fa", "copy.fai"
CHROMOSOMES = "chromosomes.json"  # the chromosome of each record that is named by an accession

log = logging.getLogger(__name__)


def chromosome_of(name: str, description: str = "") -> str | None:
    """Find the chromosome an accession stands for, from a table of common genomes or an NCBI or ENA description."""
    if not ACCESSION.fullmatch(name):
        return None
    stated = None if _PART.search(description) else _WHOLE.search(description)
    return _REFSEQ.get(name.partition(".")[0]) or (stated[1] or stated[2] if stated else None)


@dataclass
class Layout:
    """Where a chromosome's bases lie in a file: one row of a .fai."""

    header: Header
    offset: int
    length: int = 0
    line_bases: int | None = None  # unknown until the first line ends
    line_break: int = 1
    bytes_seen: int = 0

    def extend(self, stretch: Stretch) -> bool:
        """Add the next piece of sequence. Return False if its bases are not where the index would look for them."""
        raw, before, first = stretch.raw, self.bytes_seen, self.length
        self.bytes_seen += len(raw)
        self.length += len(stretch.letters)
        if b" " in raw or b"\t" in raw:
            return False
        breaks = np.flatnonzero(np.frombuffer(raw, np.uint8) <= ord("\r"))
        if self.line_bases is None and len(breaks):
            self.line_bases = before + int(breaks[0])
            self.line_break = 2 if raw[breaks[0]] == ord("\r") else 1
        if self.line_bases is None or not stretch.letters:
            return True
        if self.line_bases == 0:
            return False
        start, last = len(raw) - len(raw.lstrip()), len(raw.rstrip()) - 1
        columns = (before + breaks[(breaks > start) & (breaks < last)]) % (self.line_bases + self.line_break)
        expected = [base + base // self.line_bases * self.line_break for base in (first, self.length - 1)]
        return expected == [before + start, before + last] and bool((columns >= self.line_bases).all())

    def row(self) -> str:
        line_bases = self.line_bases or self.length
        name = quote(self.header.name)
        return f"{name}\t{self.length}\t{self.offset}\t{line_bases}\t{line_bases + self.line_break}\n"


def build_index(path: Path, folder: Path) -> None:
    """Write CHROMOSOMES into `folder`, and OWN_INDEX or else COPY and COPY_INDEX."""
    is_compressed = is_gzipped(path) or is_twobit(path)
    layouts = None if is_compressed else _lay_out_in_place(path)
    index = COPY_INDEX if layouts is None else OWN_INDEX
    if layouts is None:
        reason = "is compressed" if is_compressed else "has uneven lines"
        log.info(f"{path} {reason}, so a plain copy goes to the cache, once.")
        layouts = _copy(path, folder / COPY)
    (folder / index).write_text("".join(layout.row() for layout in layouts), "ascii")
    stated = ((layout.header.name, chromosome_of(layout.header.name, layout.header.description)) for layout in layouts)
    (folder / CHROMOSOMES).write_bytes(msgspec.json.encode({name: found for name, found in stated if found}))


def indexed_files(path: Path, folder: Path) -> tuple[Path, Path]:
    """Return the FASTA file to read, which is the original or its copy, and its index."""
    return (path, folder / OWN_INDEX) if (folder / OWN_INDEX).exists() else (folder / COPY, folder / COPY_INDEX)


def read_index(index: Path) -> tuple[list[str], Ints]:
    """Read the chromosomes' names, and for each its length, offset, bases per line and bytes per line."""
    rows = [line.split("\t") for line in index.read_text("ascii").splitlines()]
    return [unquote(name) for name, *_ in rows], np.array([numbers for _, *numbers in rows], np.int64).reshape(-1, 4)


def _lay_out_in_place(path: Path) -> list[Layout] | None:
    layouts = []
    for part in _parts_with_unique_names(path):
        if isinstance(part, Header):
            layouts.append(Layout(part, part.end))
        elif not layouts[-1].extend(part):
            return None
    return layouts


def _copy(path: Path, target: Path) -> list[Layout]:
    layouts: list[Layout] = []
    with target.open("wb") as copy:
        for part in _parts_with_unique_names(path):
            if isinstance(part, Header):
                copy.write(b"\n" * bool(layouts) + f">{part.name}\n".encode())
                layouts.append(Layout(part, copy.tell()))
            else:
                layouts[-1].length += copy.write(part.letters)
        copy.write(b"\n")
    return layouts


def _parts_with_unique_names(path: Path) -> Iterator[Header | Stretch]:
    lines: dict[str, int] = {}
    for part in read_limited_parts(path):
        if isinstance(part, Header):
            if part.name in lines:
                raise TfscanError(
                    f"{path}, line {part.line}: duplicate record name {part.name!r}, first seen on line "
                    f"{lines[part.name]}. A name ends at the first space; give each record its own."
                )
            lines[part.name] = part.line
        yield part
