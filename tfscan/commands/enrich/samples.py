"""The two sets of intervals that are compared: the peaks, and a background that is given or drawn."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from tfscan.chromatin.peaks import OpenChromatin
from tfscan.core import dna, spans
from tfscan.core.arrays import Bases, Flags, Ints, Numbers
from tfscan.core.errors import TfscanError
from tfscan.genome.genome import Genome
from tfscan.tables.intervals import describe_counts, read_intervals

NARROWEST, WIDEST = 100, 1000  # bp; limits on the width of the scored part of a peak
MARGIN = dna.WINDOW // 2 + 25  # bp that the windows of an interval's bins can reach beyond it
FEWEST, MOST = 20, 50_000
LEAST_BACKGROUND, BACKGROUND_PER_PEAK = 5000, 2
TILE, MOST_CANDIDATES = 200_000, 600_000
CELLS = 25  # bins of GC content, and of CpG content, for matching the background
SUBSET = 0.9  # if this share of the peaks overlaps the background, they count as a subset of it
LEAST_OPEN = 0.1  # the share of each set that must lie in open chromatin

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    """Genomic intervals with their summits, as parallel arrays."""

    records: Ints  # indices into the genome's sorted chromosome names
    starts: Ints
    ends: Ints
    summits: Ints

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Ints | Flags) -> Self:
        return type(self)(*self._columns()[:, chosen])

    def _columns(self) -> Ints:
        return np.stack([self.records, self.starts, self.ends, self.summits])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*np.hstack([np.empty((4, 0), np.int64), *(part._columns() for part in parts)]))

    @property
    def widths(self) -> Ints:
        return self.ends - self.starts

    @property
    def limits(self) -> Ints:
        return np.column_stack([self.starts, self.ends])

    def rows(self, genome: Genome) -> dict[str, Ints]:
        """Return the indices of the intervals on each chromosome."""
        order, names = np.argsort(self.records, kind="stable"), sorted(genome.lengths)
        present, firsts = np.unique(self.records[order], return_index=True)
        return {names[number]: rows for number, rows in zip(present, np.split(order, firsts[1:]), strict=False)}

    def overlaps(self, other: "Sample") -> Flags:
        """Flag the intervals that overlap any interval of `other`."""
        limits, taken = (
            sample.limits + (sample.records[:, None] << 40) for sample in (self, other)
        )  # all chromosomes on one axis
        return spans.overlap(spans.merge(taken), limits)

    def resized(self, widths: Ints) -> Self:
        """Resize the intervals. Narrowed ones are centred on their summits as far as they can be inside the peaks."""
        spare = self.widths - widths
        centred = self.summits - widths // 2
        starts = np.where(spare > 0, centred.clip(self.starts, self.starts + spare.clip(0)), self.starts + spare // 2)
        return type(self)(self.records, starts, starts + widths, self.summits)

    def at_most(self, count: int, random: np.random.Generator) -> Self:
        return self[np.sort(random.permutation(len(self))[:count])]


def read_sample(path: Path, genome: Genome) -> Sample:
    """Read one interval per distinct summit. The result does not depend on the order of the rows."""
    intervals = read_intervals(path, genome)
    summits = intervals.summits() if intervals else intervals.starts
    placed, skipped = intervals.place(genome)
    records, numbers = np.full(len(intervals), -1), {name: number for number, name in enumerate(sorted(genome.lengths))}
    for record, rows in placed.items():
        records[rows] = numbers[record]
    every = Sample(records, intervals.starts, np.maximum(intervals.ends, intervals.starts + 1), summits)[records >= 0]
    every = every[np.lexsort((every.ends, every.starts, every.summits, every.records))]
    distinct = every[(np.diff(every.summits, prepend=-1) != 0) | (np.diff(every.records, prepend=-1) != 0)]
    skipped["with the same summit as another"] = len(every) - len(distinct)
    if skipped.total():
        log.warning(f"{path}: skipped {describe_counts(skipped)}.")
    require_enough(len(distinct), path)
    return distinct


def require_enough(count: int, path: Path) -> None:
    if count < FEWEST:
        raise TfscanError(
            f"{path} has {count} usable peaks, and {FEWEST} are needed to compare. If it has many more rows, check "
            "that the genome is their assembly. For a few peaks, use `tfscan annotate`."
        )


def trimmed(peaks: Sample) -> Sample:
    return peaks.resized(peaks.widths.clip(NARROWEST, WIDEST))


def alike_in_width(first: Sample, second: Sample, random: np.random.Generator) -> tuple[Sample, Sample]:
    """Match the two sets' widths: cut each interval to the width at its quantile in the other set, if that is less."""

    def cut(own: Sample, other: Sample) -> Sample:
        ranks = np.argsort(np.lexsort((random.random(len(own)), own.widths)))
        return own.resized(
            np.minimum(own.widths, np.sort(other.widths)[(2 * ranks + 1) * len(other) // (2 * len(own))])
        )

    return cut(first, second), cut(second, first)


def contents(sample: Sample, genome: Genome) -> Numbers:
    """Return (intervals, 3): GC, then GC and sqrt(CpG) with `MARGIN` added on each side. NaN if that has an N."""
    names = sorted(genome.lengths)
    found, rows = [], np.column_stack([sample.records, sample.starts - MARGIN, sample.ends + MARGIN])
    for batch in np.split(rows, range(2000, len(rows), 2000)):
        letters = b"".join(genome.letters(names[record], start, end) for record, start, end in batch.tolist())
        sizes = batch[:, 2] - batch[:, 1]
        found.append(_contents(dna.encode(letters), sizes.cumsum() - sizes + MARGIN, sizes.cumsum() - MARGIN))
    return np.concatenate(found)


def _contents(bases: Bases, starts: Ints, ends: Ints) -> Numbers:
    is_c, is_g = bases == 1, bases == 2
    gc, cpg, unknown = (
        np.r_[0, flags.cumsum(dtype=np.int32)]
        for flags in (is_c | is_g, is_c & np.r_[is_g[1:], False], bases == dna.UNKNOWN)
    )
    first, end = starts - MARGIN, ends + MARGIN
    shares = (gc[ends] - gc[starts]) / (ends - starts), (gc[end] - gc[first]) / (end - first)
    found = np.column_stack([*shares, np.sqrt((cpg[end - 1] - cpg[first]) / (end - first))])
    found[unknown[end] > unknown[first]] = np.nan
    return found


def background_size(peaks: Sample) -> int:
    return min(max(BACKGROUND_PER_PEAK * len(peaks), LEAST_BACKGROUND), MOST)


def open_sample(chromatin: OpenChromatin, genome: Genome) -> Sample:
    names = enumerate(sorted(genome.lengths))
    by_record = {
        number: chromatin.on_record(name, genome.lengths[name]) for number, name in names if name in chromatin.origins
    }
    return Sample.join([Sample(np.full(places.shape[1], number), *places) for number, places in by_record.items()])


def draw_background(
    peaks: Sample, own_contents: Numbers, every: Sample, genome: Genome, random: np.random.Generator
) -> Sample:
    """Draw intervals with the peaks' widths and, where possible, GC and CpG, on their chromosomes, avoiding `every`."""
    candidates, their_contents = _candidates(peaks.widths, every.limits, every.rows(genome), genome, random)
    cells, peak_cells = (
        (composition[:, 1:] * CELLS).astype(np.int64) @ np.array([CELLS + 1, 1])
        for composition in (their_contents, own_contents)
    )
    wanted = np.bincount(peak_cells, minlength=(CELLS + 1) ** 2) * background_size(peaks) / len(peaks)
    return candidates[random.random(len(cells)) < wanted[cells] / np.bincount(cells)[cells]]


def _candidates(
    widths: Ints, taken: Ints, rows: Mapping[str, Ints], genome: Genome, random: np.random.Generator
) -> tuple[Sample, Numbers]:
    """Cut random tiles of the genome into consecutive intervals, and keep those clear of N and of `taken`."""
    numbers = {name: number for number, name in enumerate(sorted(genome.lengths))}
    tiles = [(record, first) for record in rows for first in range(0, genome.lengths[record], TILE)]
    avoided = {record: spans.widen(spans.merge(taken[record_rows]), MARGIN) for record, record_rows in rows.items()}
    parts, found, count = [], [np.empty((0, 3))], 0
    for record, first in (tiles[number] for number in random.permutation(len(tiles))):
        size = min(TILE, genome.lengths[record] - first)
        edges = np.r_[0, random.choice(widths, size // NARROWEST).cumsum()]
        edges = edges[edges <= size]
        bases = dna.encode(genome.letters(record, first - MARGIN, first + size + MARGIN))
        tile_contents = _contents(bases, edges[:-1] + MARGIN, edges[1:] + MARGIN)
        starts, ends = first + edges[:-1], first + edges[1:]
        tile = Sample(np.full(len(starts), numbers[record]), starts, ends, (starts + ends) // 2)
        usable = ~spans.overlap(avoided[record], tile.limits) & ~np.isnan(tile_contents[:, 0])
        parts.append(tile[usable])
        found.append(tile_contents[usable])
        if (count := count + len(parts[-1])) >= MOST_CANDIDATES:
            break
    return Sample.join(parts), np.concatenate(found)


class Side(NamedTuple):
    sample: Sample
    contents: Numbers


class _Set(NamedTuple):
    sample: Sample
    path: Path
    description: str = ""


def choose_sides(
    peaks: Path, background: Path | None, chromatin: OpenChromatin | None, genome: Genome
) -> tuple[Side, Side, str]:
    """Return the peaks, the background, and a description of the background."""
    random, peak_set = np.random.default_rng(0), _Set(read_sample(peaks, genome), peaks)
    other = _read_background(background, peak_set, genome) if background else None
    if chromatin is not None:
        peak_set, other = _in_open_dna(peak_set, other, _Set(open_sample(chromatin, genome), chromatin.path))
    if other:
        alike = alike_in_width(_sampled(peak_set, random), _sampled(other, random), random)
        return _known(alike[0], peaks, genome), _known(alike[1], other.path, genome), other.description
    known = _known(_sampled(peak_set, random), peaks, genome)
    drawn = draw_background(*known, peak_set.sample, genome, random)
    if len(drawn) < FEWEST:
        raise TfscanError(f"{genome.path} has too little DNA like {peaks} outside its peaks. Give a --background.")
    return known, Side(drawn, contents(drawn, genome)), "genomic intervals of like GC and CpG"


def _read_background(path: Path, peaks: _Set, genome: Genome) -> _Set:
    """Read the background. Peaks that two conditions share stay in both sets, or they would seem specific to one."""
    sample = read_sample(path, genome)
    shared = sample.overlaps(peaks.sample)
    if peaks.sample.overlaps(sample).mean() >= SUBSET and shared.mean() < 0.5:
        log.info(f"{peaks.path} is a part of {path}, so it is compared with the rest.")
        return _Set(sample[~shared], path, f"others of {path.name}")
    if shared.any():
        log.info(
            f"{shared.sum():,} of {path} overlap the peaks. They stay in both sets, which makes the effects smaller."
        )
    return _Set(sample, path, f"of {path.name}")


def _in_open_dna(peaks: _Set, background: _Set | None, open_peaks: _Set) -> tuple[_Set, _Set | None]:
    """Keep the intervals in open chromatin. The default background is the other open peaks on the same chromosomes."""
    accessible, every = peaks.sample[peaks.sample.overlaps(open_peaks.sample)], open_peaks.sample
    if background:
        description = f"{background.description}, all open in {open_peaks.path.name}"
        other = _Set(background.sample[background.sample.overlaps(every)], background.path, description)
    else:
        rest = every[np.isin(every.records, accessible.records) & ~every.overlaps(peaks.sample)]
        other = _Set(rest, open_peaks.path, f"other open peaks of {open_peaks.path.name}")
    counts = f"{len(accessible):,} of the {len(peaks.sample):,} peaks, and {len(other.sample):,} for the background"
    for kept, whole in ((accessible, peaks), (other.sample, background or peaks)):
        if len(kept) < max(FEWEST, LEAST_OPEN * len(whole.sample)):
            log.warning(f"Going on without --open-chromatin, as it leaves too few to compare: {counts}.")
            return peaks, background
    log.info(f"Keeping to open chromatin, which leaves {counts}.")
    return peaks._replace(sample=accessible), other


def _sampled(every: _Set, random: np.random.Generator) -> Sample:
    if len(every.sample) > MOST:
        log.info(f"{every.path}: comparing a random {MOST:,} of {len(every.sample):,} peaks.")
    return trimmed(every.sample.at_most(MOST, random))


def _known(sample: Sample, path: Path, genome: Genome) -> Side:
    composition = contents(sample, genome)
    is_known = ~np.isnan(composition[:, 0])
    require_enough(int(is_known.sum()), path)
    if not is_known.all():
        log.warning(f"{path}: skipped {(~is_known).sum():,} on or near N, or at a record's end.")
    return Side(sample[is_known], composition[is_known])
