"""The stretches of DNA to explain: regions, a scan's top sites, or sequences."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfscan import dna
from tfscan.arrays import Bases, Ints
from tfscan.errors import TfscanError
from tfscan.formats.columns import NO_VALUE
from tfscan.formats.fasta import read_records
from tfscan.formats.genome import Genome
from tfscan.formats.intervals import Intervals, read_intervals
from tfscan.formats.layouts import BED
from tfscan.mutagenesis.flanks import FLANK, in_flanks, padded_ends
from tfscan.scanning.selection import parse_region

LONGEST = 10_000
MOST_BASES = 2_000_000  # each costs 24 windows
SHORTEN = "Give a shorter stretch, with its start and end, or scan it first and give the BED file as --sites."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Target:
    name: str
    record: str
    start: int
    bases: Bases  # with a window's length more on each side
    in_other_flanks: Sequence[Bases] = ()  # the same, for a sequence whose ends are scored inside flanks

    @property
    def length(self) -> int:
        return len(self.bases) - 2 * dna.WINDOW

    @property
    def place(self) -> str:
        """As --region takes it, and so from 1."""
        return f"{self.record}:{self.start + 1}-{self.start + self.length}"

    def window_starts(self) -> Ints:
        """Of the scorable windows that overlap it, in `bases`."""
        starts = np.arange(1, dna.WINDOW + self.length)
        return starts[dna.scorable(self.bases, starts)]

    def unpadded_starts(self) -> Ints:
        """Of those windows, the ones that hold no flank."""
        starts = self.window_starts()
        return starts[(starts >= dna.WINDOW) & (starts <= self.length)] if self.in_other_flanks else starts


@dataclass(frozen=True)
class SiteRow:
    record: str  # the genome's name
    name: str
    summit: int
    strength: float
    bed: list[str]  # its columns after the first


def check_lengths(targets: Iterator[Target]) -> list[Target]:
    kept, total = [], 0
    for target in targets:
        kept.append(target)
        if (total := total + target.length) > MOST_BASES:
            raise TfscanError(f"That is over {MOST_BASES:,} bases to explain. Give fewer, or only the top sites.")
    return kept


def from_texts(genome: Genome, regions: Sequence[str]) -> Iterator[Target]:
    for text in regions:
        record, ((start, end),) = parse_region(text, genome)
        yield _from_genome(genome, "", record, int(start), int(end))


def from_bed(genome: Genome, path: Path) -> Iterator[Target]:
    intervals = _read(genome, path)
    log.info(f"{intervals.describe('rows')}.")
    names = intervals.names()
    for row, record in _placed_rows(genome, intervals):
        start, end = int(intervals.starts[row]), int(intervals.ends[row])
        yield _from_genome(genome, names[row], record, start, min(max(end, start + 1), genome.lengths[record]))


def from_sequences(path: Path, flanks: Bases) -> Iterator[Target]:
    for name, letters in read_records(path, LONGEST, SHORTEN):
        left, right = padded_ends(letters)
        if len(flanks) and (left or right):
            rows = in_flanks([letters], np.where([[left], [right]], flanks, dna.UNKNOWN)).reshape(len(flanks), -1)
            first, *others = np.pad(rows, [(0, 0), (dna.WINDOW - FLANK,) * 2], constant_values=dna.UNKNOWN)
        else:
            first, others = np.pad(dna.encode(letters), dna.WINDOW, constant_values=dna.UNKNOWN), []
        yield Target(name, name, 0, first, others)


def read_sites(genome: Genome, path: Path) -> list[SiteRow]:
    intervals = _read(genome, path)
    summits, strengths, names = intervals.summits().tolist(), intervals.strengths(), intervals.names()
    placed = _placed_rows(genome, intervals)
    if np.isnan(strengths[[row for row, _ in placed]]).any():
        raise TfscanError(f"{path}: --sites needs a score or signal for each row, as a scan writes it. Use --regions.")
    table, layout = intervals.reading.table, intervals.reading.layout
    has_room_for_strands = np.isin(table.text(len(BED.kinds)), ["+", "-", *NO_VALUE]).all()
    if layout.kinds[: len(BED.kinds)] == BED.kinds and not layout.first and has_room_for_strands:
        rests = [column.tolist() for column in table.columns[3:]]
    else:
        rests = [names.tolist(), strengths.tolist(), ["."] * len(table), summits, [summit + 1 for summit in summits]]
    columns = [intervals.starts.tolist(), intervals.ends.tolist(), *rests]
    return [
        SiteRow(record, names[row], summits[row], strengths[row], [str(column[row]) for column in columns])
        for row, record in placed
    ]


def top_sites(genome: Genome, sites: Sequence[SiteRow], top: int) -> Iterator[Target]:
    """The 200 bp around the summits of the strongest, in that order."""
    ranked = sorted(sites, key=lambda site: -site.strength)
    for site in ranked[:top]:
        start, end = max(site.summit - dna.WINDOW // 2, 0), site.summit + dna.WINDOW // 2
        yield _from_genome(genome, site.name, site.record, start, min(end, genome.lengths[site.record]))


def _read(genome: Genome, path: Path) -> Intervals:
    if not (intervals := read_intervals(path, genome)):
        raise TfscanError(f"{path} has no rows, so there is nothing to explain.")
    return intervals


def _placed_rows(genome: Genome, intervals: Intervals) -> list[tuple[int, str]]:
    """In the order of the file, each with the genome's name for its record."""
    return sorted((row, record) for record, rows in intervals.place_and_report(genome).items() for row in rows.tolist())


def _from_genome(genome: Genome, name: str, record: str, start: int, end: int) -> Target:
    name = name if name.strip(".") else f"{record}:{start + 1}-{end}"
    _require_short(name, end - start)
    return Target(name, record, start, dna.encode(genome.letters(record, start - dna.WINDOW, end + dna.WINDOW)))


def _require_short(name: str, length: int) -> None:
    if length > LONGEST:
        raise TfscanError(f"{name} has {length:,} bases, and at most {LONGEST:,} can be explained as one. {SHORTEN}")
