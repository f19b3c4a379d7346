"""The stretches of DNA to explain: regions, a scan's top sites, or sequences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfscan import dna
from tfscan.arrays import Bases, Ints
from tfscan.errors import TfscanError
from tfscan.formats.bed import NAME, SCORE, THICK_START, Row, place_and_report, read_rows, whole_number
from tfscan.formats.fasta import read_records
from tfscan.formats.genome import Genome
from tfscan.formats.peaks import measure_rows
from tfscan.scanning.selection import parse_region

LONGEST = 10_000
MOST_BASES = 2_000_000  # each costs 24 windows
SHORTEN = "Give a shorter stretch, with its start and end, or scan it first and give the BED file as --sites."


@dataclass(frozen=True)
class Target:
    name: str
    record: str
    start: int
    bases: Bases  # with a window's length more on each side

    @property
    def length(self) -> int:
        return len(self.bases) - 2 * dna.WINDOW

    def window_starts(self) -> Ints:
        """Of the scorable windows that overlap it, in `bases`."""
        starts = np.arange(1, dna.WINDOW + self.length)
        return starts[dna.scorable(self.bases, starts)]


@dataclass(frozen=True)
class SiteRow:
    row: Row
    record: str  # the genome's name
    summit: int
    strength: float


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
    for record, row in _placed_rows(genome, path):
        end = min(max(row.end, row.start + 1), genome.lengths[record])
        yield _from_genome(genome, "".join(row.rest[:SCORE]), record, row.start, end)


def from_sequences(path: Path) -> Iterator[Target]:
    for name, letters in read_records(path, LONGEST, SHORTEN):
        yield Target(name, name, 0, dna.encode(b"N" * dna.WINDOW + letters + b"N" * dna.WINDOW))


def read_sites(genome: Genome, path: Path) -> list[SiteRow]:
    """A site's summit is its 1-bp thick part, as a scan writes it, or else that of a peak."""
    placed, sites = _placed_rows(genome, path), []
    summits, strengths, _ = measure_rows([row for _, row in placed], path)
    if np.isnan(list(strengths.values())).any():
        raise TfscanError(f"{path}: --sites needs a score in column 5, as a scan writes it. Use --regions.")
    for record, row in placed:
        first, end = (whole_number(text) for text in [*row.rest[THICK_START:], "", ""][:2])
        marked = first if first is not None and row.start <= first < row.end and end == first + 1 else None
        sites.append(SiteRow(row, record, summits[row.line] if marked is None else marked, strengths[row.line]))
    return sites


def top_sites(genome: Genome, sites: Sequence[SiteRow], top: int) -> Iterator[Target]:
    """The 200 bp around the summits of the strongest, in that order."""
    ranked = sorted(sites, key=lambda site: -site.strength)
    for site in ranked[:top]:
        start, end = max(site.summit - dna.WINDOW // 2, 0), site.summit + dna.WINDOW // 2
        yield _from_genome(genome, site.row.rest[NAME], site.record, start, min(end, genome.lengths[site.record]))


def _placed_rows(genome: Genome, path: Path) -> list[tuple[str, Row]]:
    """In the order of the file."""
    placed = place_and_report(list(read_rows(path)), genome, path)
    if not placed:
        raise TfscanError(f"{path} has no rows, so there is nothing to explain.")
    return sorted(((record, row) for record, rows in placed.items() for row in rows), key=lambda each: each[1].line)


def _from_genome(genome: Genome, name: str, record: str, start: int, end: int) -> Target:
    name = name if name.strip(".") else f"{record}:{start + 1}-{end}"
    _require_short(name, end - start)
    return Target(name, record, start, dna.encode(genome.letters(record, start - dna.WINDOW, end + dna.WINDOW)))


def _require_short(name: str, length: int) -> None:
    if length > LONGEST:
        raise TfscanError(f"{name} has {length:,} bases, and at most {LONGEST:,} can be explained as one. {SHORTEN}")
