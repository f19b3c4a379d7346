"""Read the rows of BED and its relatives, and place them on a genome."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfscan import spans
from tfscan.arrays import Ints
from tfscan.errors import TfscanError
from tfscan.formats import limits
from tfscan.formats.genome import Genome
from tfscan.formats.inputs import read_lines
from tfscan.formats.names import match_names, no_common_name

MOST_PAST_THE_END = 0.05  # a larger share means another assembly
LARGEST_COORDINATE = 1 << 48

# Places in `Row.rest`. narrowPeak has its statistics where BED proper has the thick part's start and end.
NAME, SCORE, STRAND, SIGNAL, P_VALUE, Q_VALUE, SUMMIT = range(7)
THICK_START = SIGNAL

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_NOT_DATA = re.compile(r"\s*(\"?#|(track|browser)(\s|$)|$)")

log = logging.getLogger(__name__)


class Row(NamedTuple):
    line: int
    record: str
    start: int
    end: int
    rest: list[str]  # from the fourth column on


class Regions:
    """A BED file, read once, since it may be a pipe, and then placed on any number of genomes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._rows = [row._replace(rest=[]) for row in read_rows(path)]

    def on(self, genome: Genome) -> dict[str, Ints]:
        """The merged spans on each of the genome's records."""
        placed = place_and_report(self._rows, genome, self.path)
        # A row of no length marks a point, as for an insertion.
        return {
            record: spans.merge(np.array([(row.start, max(row.end, row.start + 1)) for row in rows]))
            for record, rows in placed.items()
        }


def read_rows(path: Path) -> Iterator[Row]:
    may_be_header = True
    for line, text in enumerate(read_lines(path, limits.BED), 1):
        if _NOT_DATA.match(text):
            continue
        fields = _split(text)
        if len(fields) < 3 or not fields[0] or "\0" in text:
            raise TfscanError(
                f"{path}, line {line}: expected a record name, a start and an end, but found "
                f"{text.strip()[:50]!r}. Give BED: UTF-8 text with tabs or spaces between the columns."
            )
        is_header = may_be_header and fields[1][:1].isalpha() and fields[2][:1].isalpha()
        may_be_header = False
        if is_header and "abs_summit" in fields:
            raise TfscanError(f"{path} is MACS's spreadsheet, not BED. Give its narrowPeak or summits.bed file.")
        if is_header:
            continue
        start, end = whole_number(fields[1]), whole_number(fields[2])
        if start is None or end is None or not 0 <= start <= end:
            raise TfscanError(
                f"{path}, line {line}: {fields[1][:30]!r} to {fields[2][:30]!r} is not an interval. "
                "Columns 2 and 3 must be whole numbers, with 0 <= start <= end."
            )
        yield Row(line, fields[0], start, end, fields[3:])


def place_rows(rows: list[Row], genome: Genome, path: Path) -> tuple[dict[str, list[Row]], Counter[str]]:
    """The rows by the genome's name for their record, and the number left out for each reason."""
    names = dict.fromkeys(row.record for row in rows)
    matches = match_names(names, genome, str(path))
    if rows and not matches:
        raise no_common_name(names, path, genome)
    placed, past_the_end, skipped = defaultdict(list), [], Counter[str]()
    for row in rows:
        if (record := matches.get(row.record)) is None:
            skipped["on records that the genome lacks"] += 1
        elif row.start >= genome.lengths[record]:
            skipped["past the end of a record"] += 1
            past_the_end.append(row)
        else:
            placed[record].append(row)
    matched = len(past_the_end) + sum(map(len, placed.values()))
    if len(past_the_end) > max(MOST_PAST_THE_END * matched, 2) or (rows and not placed):
        first = past_the_end[0]
        raise TfscanError(
            f"{path}: {len(past_the_end):,} of {matched:,} rows lie past the end of their record. Line "
            f"{first.line} starts at {first.start:,}, but {first.record} has {genome.lengths[matches[first.record]]:,} "
            f"bases in {genome.path}. Is it from another assembly?"
        )
    return dict(placed), skipped


def place_and_report(rows: list[Row], genome: Genome, path: Path) -> dict[str, list[Row]]:
    placed, skipped = place_rows(rows, genome, path)
    if skipped:
        log.info(f"{path}: skipped {describe_counts(skipped)}.")
    return placed


def describe_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.most_common() if count)


def whole_number(text: str) -> int | None:
    """Also as R and pandas write them: 1e+06, 1000000.0."""
    if not _NUMBER.fullmatch(text):
        return None
    value = float(text)
    return int(value) if value.is_integer() and value < LARGEST_COORDINATE else None


def _split(text: str) -> list[str]:
    """Where tabs part the columns, later ones may hold spaces or be empty."""
    fields = [field.strip() for field in text.strip().split("\t")]
    if len(fields) < 3 or any(len(field.split()) > 1 for field in fields[:3]):
        fields = text.split()
    return [field[1:-1] if len(field) > 1 and field[0] == field[-1] in "\"'" else field for field in fields]
