"""The regions, sites or sequences to explain, and a model's score and mutation effects at each of their bases."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from tfscan.core import dna
from tfscan.core.arrays import Bases, Floats, Ints, Numbers
from tfscan.core.errors import TfscanError
from tfscan.core.text import printable
from tfscan.engines.engine import Engine, score_all
from tfscan.genome.fasta import read_records
from tfscan.genome.genome import Genome
from tfscan.interpret.flanks import FLANK, in_flanks, padded_ends
from tfscan.interpret.learned_motif import CORE
from tfscan.interpret.mutations import REACH, importance, placed_effects
from tfscan.scanning.selection import parse_region
from tfscan.scoring.scorer import probabilities
from tfscan.tables.columns import NO_VALUE
from tfscan.tables.intervals import Intervals, read_intervals
from tfscan.tables.layouts import BED

LONGEST = 10_000
MOST_BASES = 2_000_000  # each base takes 24 windows to score
SHORTEN = "Give a shorter stretch, with its start and end, or scan it first and give the BED file as --sites."
COLUMNS = ("name", "chrom", "position", "base", "probability", "importance", "A", "C", "G", "T")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Target:
    name: str
    record: str
    start: int
    bases: Bases  # extended by one window's length on each side
    in_other_flanks: Sequence[Bases] = ()  # like `bases`, in each further flank, if the ends are padded

    @property
    def length(self) -> int:
        return len(self.bases) - 2 * dna.WINDOW

    @property
    def place(self) -> str:
        """The target's coordinates as --region takes them, counting from 1."""
        return f"{self.record}:{self.start + 1}-{self.start + self.length}"

    def window_starts(self) -> Ints:
        """Return the starts, within `bases`, of the scorable windows that overlap the target."""
        starts = np.arange(1, dna.WINDOW + self.length)
        return starts[dna.scorable(self.bases, starts)]

    def unpadded_starts(self) -> Ints:
        """Return the `window_starts` of the windows that contain no flank."""
        starts = self.window_starts()
        return starts[(starts >= dna.WINDOW) & (starts <= self.length)] if self.in_other_flanks else starts


@dataclass(frozen=True)
class SiteRow:
    record: str  # the chromosome, as the genome spells it
    name: str
    summit: int
    strength: float
    bed: list[str]  # the row's BED columns after the chromosome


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
    """Yield the 200 bp around the summit of each of the `top` strongest sites, strongest first."""
    ranked = sorted(sites, key=lambda site: -site.strength)
    for site in ranked[:top]:
        start, end = max(site.summit - dna.WINDOW // 2, 0), site.summit + dna.WINDOW // 2
        yield _from_genome(genome, site.name, site.record, start, min(end, genome.lengths[site.record]))


def _read(genome: Genome, path: Path) -> Intervals:
    if not (intervals := read_intervals(path, genome)):
        raise TfscanError(f"{path} has no rows, so there is nothing to explain.")
    return intervals


def _placed_rows(genome: Genome, intervals: Intervals) -> list[tuple[int, str]]:
    """Return (row number, chromosome as the genome spells it) for the rows on the genome, in file order."""
    return sorted((row, record) for record, rows in intervals.place_and_report(genome).items() for row in rows.tolist())


def _from_genome(genome: Genome, name: str, record: str, start: int, end: int) -> Target:
    name = name if name.strip(".") else f"{record}:{start + 1}-{end}"
    _require_short(name, end - start)
    return Target(name, record, start, dna.encode(genome.letters(record, start - dna.WINDOW, end + dna.WINDOW)))


def _require_short(name: str, length: int) -> None:
    if length > LONGEST:
        raise TfscanError(f"{name} has {length:,} bases, and at most {LONGEST:,} can be explained as one. {SHORTEN}")


@dataclass(frozen=True)
class Profile:
    """A target's probabilities and mutation effects: one entry per base, NaN where the base cannot be scored."""

    target: Target
    probabilities: Floats  # of the window centred on each base
    effects: Floats  # (bases, ACGT), in log-odds

    @classmethod
    def measure(cls, target: Target, logits: Engine) -> Self:
        offsets = np.arange(target.length)
        values = _logits_and_effects(logits, target.bases, offsets)
        if target.in_other_flanks:
            near_ends = offsets[(offsets < REACH) | (offsets >= target.length - REACH)]
            others = [_logits_and_effects(logits, bases, near_ends) for bases in target.in_other_flanks]
            values[near_ends] = np.mean([values[near_ends], *others], axis=0)
        return cls(target, probabilities(values[:, 0]), values[:, 1:])

    @property
    def bases(self) -> Bases:
        return self.target.bases[dna.WINDOW : -dna.WINDOW]

    @property
    def importance(self) -> Floats:
        return importance(self.effects)

    def heights(self) -> Numbers:
        """Return the letter heights of an importance logo, shaped (bases, ACGT)."""
        return np.asarray(np.eye(5)[self.bases, :4] * np.nan_to_num(self.importance)[:, None])

    def focus(self) -> int:
        """Return the offset of the centre of the most important bases, near the highest probability if there is one."""
        sums = uniform_filter1d(np.nan_to_num(self.importance).clip(0), CORE, mode="constant")
        if np.isfinite(self.probabilities).any():
            sums[abs(np.arange(len(sums)) - np.nanargmax(self.probabilities)) > dna.WINDOW // 2] = -1
        return int(sums.argmax())

    def best_window(self) -> Bases:
        """Return the window most nearly centred on the most important bases, among those with no N and no flank."""
        starts = self.target.unpadded_starts()
        wanted = dna.WINDOW // 2 + self.focus()
        return dna.windows(self.target.bases, starts[abs(starts - wanted).argmin()])

    def lines(self) -> Iterator[str]:
        target = self.target
        place = f"{printable(target.name)}\t{printable(target.record)}"
        numbers = np.column_stack([self.importance, self.effects]).tolist()
        for offset, base in enumerate(dna.decode(self.bases)):
            texts = "\t".join([f"{self.probabilities[offset]:.6g}", *(f"{number:.4f}" for number in numbers[offset])])
            yield f"{place}\t{target.start + offset}\t{base}\t{texts.replace('nan', 'NA')}\n"


def _logits_and_effects(logits: Engine, bases: Bases, offsets: Ints) -> Floats:
    """Return a row per offset: the logit of the window centred there, then the effects of A, C, G and T."""
    starts = offsets + dna.WINDOW // 2
    scorable, centred = dna.scorable(bases, starts), np.full(len(offsets), np.nan, np.float32)
    centred[scorable] = score_all(logits, bases, starts[scorable])
    return np.column_stack([centred, placed_effects(logits, bases, dna.WINDOW + offsets)])
