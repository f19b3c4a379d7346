"""Read peaks and regions in any known layout, and place them on a genome."""

import hashlib
import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfscan.core import spans
from tfscan.core.arrays import Flags, Ints, Numbers
from tfscan.core.errors import TfscanError
from tfscan.core.text import a_few
from tfscan.genome.genome import Genome
from tfscan.genome.names import match_names, no_common_name
from tfscan.inputs import files
from tfscan.inputs.files import read_lines, sha256
from tfscan.tables.columns import Reading, holds_positions
from tfscan.tables.layouts import find_layout, is_header
from tfscan.tables.table import Texts, looks_like_note, read_table

MOST_PAST_THE_END = 0.05  # a larger share means another assembly
UNMATCHED = "on records that the genome lacks"
PEAK_SUFFIXES = (".narrowpeak", ".broadpeak", ".gappedpeak", ".bed")
OTHER_SUFFIXES = (".gz", ".bgz", ".txt", ".tsv", ".csv", ".xls", ".gff", ".gff3", ".gtf")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intervals:
    """The intervals of a file, in its order. Positions are 0-based."""

    reading: Reading
    starts: Ints
    ends: Ints

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def path(self) -> Path:
        return self.reading.table.path

    def describe(self, rows: str) -> str:
        layout = self.reading.layout
        return f"{self.path}: {len(self):,} {rows}, read as {layout.name}{' (1-based)' * layout.first}"

    def summits(self) -> Ints:
        """Return the peaks' summits, or their midpoints if the file has none, and log which."""
        reading, table, column = self.reading, self.reading.table, self.reading.layout.summit_column
        if reading.layout.doubt:
            raise TfscanError(f"{self.path}: {reading.layout.doubt}")
        if column is None:
            log.info(f"{self.describe('peaks')}. It has no summits, so they are centred on their midpoints.")
            return (self.starts + self.ends) // 2
        widths, summits = table.widths(), reading.summits(column)
        table.require(
            widths > column,
            lambda row: (
                f"{widths[row]} columns, where other rows have a summit in column {column + 1}. "
                "Complete or remove the row."
            ),
        )
        table.require(
            ~np.isnan(summits),
            lambda row: (
                f"the summit in column {column + 1}, {table.text(column)[row][:30]!r}, is not within this "
                f"peak of {self.ends[row] - self.starts[row]:,} bp. Mend the row, or keep only the intervals' columns."
            ),
        )
        table.require(
            reading.fit(column),
            lambda _: f"this row is not {reading.layout.name}, as others are. Give a file of one format.",
        )
        if (table.numbers(column) == -1).all():
            log.info(f"{self.describe('peaks')}. Its summits are all -1, so they are centred on their midpoints.")
        else:
            log.info(f"{self.describe('peaks')}, centred on the summits in column {column + 1}.")
        return summits.clip(0).astype(np.int64)

    def strengths(self) -> Numbers:
        """Return each peak's signal, or its score if every signal is the same, with NaN where there is none."""
        strengths = np.full(len(self), np.nan)
        for column in (self.reading.layout.column("signal", "ranking"), self.reading.layout.column("score")):
            if column is not None and len(np.unique(strengths)) < 2 and not holds_positions(self.reading, column):
                numbers = self.reading.table.numbers(column)
                strengths = strengths if np.isnan(numbers).all() else numbers
        return strengths

    def names(self) -> Texts:
        table, column = self.reading.table, self.reading.layout.column("name", "id")
        return table.text(len(table.columns) if column is None else column)

    def place(self, genome: Genome, may_miss_records: bool = False) -> tuple[dict[str, Ints], Counter[str]]:
        """Group the row indices by the genome's chromosomes, and count the rows left out for each reason.

        `may_miss_records` allows few or no names to match, for a caller that itself reports chromosomes without a row.
        """
        if not len(self):
            return {}, Counter()
        row_names = self.reading.records.tolist()
        names = dict.fromkeys(row_names)
        matches = match_names(names, genome, str(self.path))
        if not matches:
            if may_miss_records:
                return {}, Counter({UNMATCHED: len(self)})
            raise no_common_name(names, self.path, genome)
        records = sorted(set(matches.values()))
        number_of = {record: number for number, record in enumerate(records)}
        numbers = np.array([number_of[matches[name]] if name in matches else -1 for name in row_names])
        lengths = np.array([genome.lengths[record] for record in records])
        is_matched = numbers >= 0
        is_past = is_matched & (self.starts >= lengths[numbers])
        if not may_miss_records and is_matched.mean() < 0.5 and 2 * lengths.sum() < sum(genome.lengths.values()):
            unknown = [name for name in names if name not in matches]
            unused = [record for record in genome.lengths if record not in number_of]
            raise TfscanError(
                f"{self.path}: {(~is_matched).sum():,} of {len(self):,} rows are on records that {genome.path} lacks "
                f"({a_few(unknown)}), and most of that genome has no row ({a_few(unused)}). "
                "Name the records alike in both."
            )
        self._require_assembly(is_past, int(is_matched.sum()), lengths[numbers], genome)

        kept = np.flatnonzero(is_matched & ~is_past)
        kept = kept[np.argsort(numbers[kept], kind="stable")]
        groups = np.split(kept, np.searchsorted(numbers[kept], range(1, len(records))))
        skipped = {UNMATCHED: (~is_matched).sum(), "past the end of a record": is_past.sum()}
        placed = {record: rows for record, rows in zip(records, groups, strict=True) if len(rows)}
        return placed, +Counter({reason: int(count) for reason, count in skipped.items()})

    def place_and_report(self, genome: Genome) -> dict[str, Ints]:
        placed, skipped = self.place(genome)
        if skipped:
            log.warning(f"{self.path}: skipped {describe_counts(skipped)}.")
        return placed

    def _require_assembly(self, is_past: Flags, matched: int, lengths: Ints, genome: Genome) -> None:
        if (past := int(is_past.sum())) > max(MOST_PAST_THE_END * matched, 2) or past == matched:
            row = int(is_past.argmax())
            raise TfscanError(
                f"{self.path}: {past:,} of {matched:,} rows lie past the end of their record. Line "
                f"{self.reading.table.lines[row]} starts at {self.starts[row]:,}, but {self.reading.records[row]} has "
                f"{lengths[row]:,} bases in {genome.path}. Is it from another assembly?"
            )


class IntervalFile:
    """A file of intervals. It is read once, since it may be a pipe, and can then be placed on many genomes."""

    def __init__(self, path: Path) -> None:
        self.path, self._lines = path, list(read_lines(path, files.INTERVALS))
        self._intervals: dict[frozenset[str], Intervals] = {}

    def intervals(self, genome: Genome | None = None) -> Intervals:
        odd_names = _odd_names(genome) if genome else frozenset()
        if odd_names not in self._intervals:
            self._intervals[odd_names] = _parse(self.path, self._lines, odd_names)
        return self._intervals[odd_names]

    def sha256(self) -> str:
        """Hash the file, or the text that a pipe gave."""
        return sha256(self.path) if self.path.is_file() else hashlib.sha256("".join(self._lines).encode()).hexdigest()


class Regions:
    def __init__(self, path: Path) -> None:
        self.path, self._file = path, IntervalFile(path)
        if intervals := self._file.intervals():
            log.info(f"{intervals.describe('rows')}.")

    def on(self, genome: Genome) -> dict[str, Ints]:
        """Return the regions as merged spans on each of the genome's chromosomes."""
        intervals = self._file.intervals(genome)
        # A row of no length marks a point, as for an insertion.
        covered = np.column_stack([intervals.starts, np.maximum(intervals.ends, intervals.starts + 1)])
        return {record: spans.merge(covered[rows]) for record, rows in intervals.place_and_report(genome).items()}


def read_intervals(path: Path, genome: Genome) -> Intervals:
    return IntervalFile(path).intervals(genome)


def describe_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.most_common() if count)


def _odd_names(genome: Genome) -> frozenset[str]:
    """Find chromosome names such as `#1` and `track`, whose rows would be mistaken for comments."""
    return frozenset(filter(looks_like_note, genome.lengths))


def _parse(path: Path, lines: list[str], odd_names: frozenset[str]) -> Intervals:
    table = read_table(path, lines, is_header, odd_names)
    reading = Reading(table, find_layout(table))
    columns = [reading.layout.kinds.index(kind) for kind in ("chrom", "start", "end")]
    table.require(
        reading.are_intervals(),
        lambda row: (
            f"{lines[table.lines[row] - 1].strip()[:60]!r} is not an interval. In {reading.layout.name}, "
            "columns {}, {} and {} are a record's name and two whole numbers, with 0 <= start <= end. ".format(
                *(column + 1 for column in columns)
            )
            + "Any other table needs a header with chrom, start and end." * (not is_header(table.header))
        ),
    )
    return Intervals(reading, reading.starts.clip(0).astype(np.int64), reading.ends.astype(np.int64))


@dataclass(frozen=True)
class Peaks:
    """The peaks of one chromosome, sorted by position, one for each distinct summit."""

    summits: Ints
    strengths: Numbers  # NaN where there is none
    extent: Ints  # merged spans of all the rows


def factor_of(path: Path) -> str:
    """Take a factor's name from its peak file's name, by dropping the extensions."""
    name = Path(path.name)
    while name.suffix.lower() in (*PEAK_SUFFIXES, *OTHER_SUFFIXES):
        name = Path(name.stem)
    return name.name


def read_peaks(path: Path, genome: Genome) -> tuple[dict[str, Peaks], Counter[str]]:
    """Read peaks by chromosome, in order of name, and count the rows left out for each reason."""
    intervals = read_intervals(path, genome)
    if not intervals:
        raise TfscanError(f"{path} holds no peaks. Give a BED or narrowPeak file with at least one row.")
    summits, strengths = intervals.summits(), intervals.strengths()
    placed, skipped = intervals.place(genome)
    peaks = {}
    for record, rows in placed.items():
        strongest_first = rows[np.argsort(-strengths[rows])]
        positions, firsts = np.unique(summits[strongest_first], return_index=True)
        skipped["with the same summit as another"] += len(rows) - len(positions)
        extent = spans.merge(np.column_stack([intervals.starts[rows], intervals.ends[rows]]))
        peaks[record] = Peaks(positions, strengths[strongest_first[firsts]], extent)
    return peaks, skipped
