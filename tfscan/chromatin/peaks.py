"""Peaks of ATAC-seq or DNase-seq.

All chromosomes lie on one axis, far apart, so that the peaks are plain arrays. Peaks on chromosomes that the genome
lacks are kept: a peak's rank must not depend on which chromosomes are scanned.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from tfscan.core import spans
from tfscan.core.arrays import Ints, Numbers
from tfscan.core.errors import TfscanError
from tfscan.core.text import a_few
from tfscan.genome.genome import Genome
from tfscan.genome.names import no_common_name
from tfscan.tables.intervals import IntervalFile, Intervals, describe_counts

RECORD_ROOM = 1 << 36  # the length of axis for each chromosome, which lies in the middle half of it
UNKNOWN = -1  # the axis position of anything on a chromosome without a peak
FEWEST_PER_MB = 3  # half of what a human file of 20,000 has
MOST_PER_MB = 1500  # twice what yeast can have
FEWEST_TO_JUDGE = 1000  # rows

Places = Sequence[tuple[str, Ints]]  # (chromosome, positions) pairs

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class OpenChromatin:
    """A file's peaks on one genome, in order of their starts."""

    path: Path
    sha256: str
    origins: Mapping[str, int]  # where each of the genome's chromosomes begins on the axis, if it has a peak
    starts: Ints
    ends: Ints
    summits: Ints
    strengths: Numbers
    is_ranked: bool  # False if the strengths are all alike

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Ints) -> Self:
        columns = ("starts", "ends", "summits", "strengths")
        return replace(self, **{name: getattr(self, name)[chosen] for name in columns})

    @cached_property
    def ranks(self) -> Numbers:
        """Each peak's rank, from near 0 for the strongest to 1. Tied peaks share their mean rank."""
        _, level, counts = np.unique(-self.strengths, return_inverse=True, return_counts=True)
        ranks: Numbers = (counts.cumsum() - (counts - 1) / 2)[level] / len(self)
        return ranks

    @cached_property
    def farthest_ends(self) -> Ints:
        """The largest end among each peak and those before it."""
        return np.maximum.accumulate(self.ends)

    @cached_property
    def extents(self) -> Ints:
        """The span from the first peak to the last on each chromosome."""
        firsts = np.flatnonzero(np.diff(self.starts // RECORD_ROOM, prepend=-1))
        return np.column_stack([self.starts[firsts], np.maximum.reduceat(self.ends, firsts)])

    @cached_property
    def covered(self) -> Ints:
        return spans.merge(np.column_stack([self.starts, self.ends]))

    @cached_property
    def unranked(self) -> "OpenChromatin":
        return replace(self, strengths=np.zeros(len(self)), is_ranked=False)

    @cached_property
    def per_mb(self) -> float:
        return 1e6 * len(self) / spans.total(self.extents)

    def locate(self, places: Places) -> Ints:
        """Convert positions on chromosomes to positions on the axis, or to UNKNOWN on a chromosome without a peak."""
        located = [
            positions + self.origins[record] if record in self.origins else np.full(len(positions), UNKNOWN)
            for record, positions in places
        ]
        return np.concatenate([np.empty(0, np.int64), *located])

    def on_record(self, record: str, length: int) -> Ints:
        """Return the starts, ends and summits of a chromosome's peaks, as three rows in its own coordinates."""
        origin = self.origins[record]
        peaks = slice(*np.searchsorted(self.starts, [origin, origin + length]))
        return np.stack([self.starts[peaks], self.ends[peaks], self.summits[peaks]]) - origin

    def say_unknown(self, records: Iterable[str], lengths: Mapping[str, int]) -> list[str]:
        """Warn of the chromosomes among `records` that have no peak, and return them, the longest first."""
        unknown = sorted((record for record in records if record not in self.origins), key=lambda at: -lengths[at])
        if unknown:
            log.warning(
                f"{self.path} has no peak on {a_few(unknown, 25)}. That is taken as unknown, and not as closed, "
                "so probabilities there are from the sequence alone."
            )
        return unknown


class OpenChromatinFile:
    def __init__(self, path: Path) -> None:
        self._file = IntervalFile(path)
        self.path, self.is_ranked = path, _is_ranked(self._file.intervals())

    def on(self, genome: Genome, is_one_of_several: bool = False) -> OpenChromatin:
        """Place the peaks on a genome. One of several genomes may have no peak, as each may be a single chromosome."""
        intervals = self._file.intervals(genome)
        if not intervals:
            raise TfscanError(f"{self.path} holds no peaks. Give a BED or narrowPeak file of ATAC-seq or DNase-seq.")
        placed, skipped = intervals.place(genome, may_miss_records=True)
        if not placed and not is_one_of_several:
            raise no_common_name(dict.fromkeys(intervals.reading.records.tolist()), self.path, genome)
        summits, strengths = intervals.summits(), intervals.strengths()
        if self.is_ranked:
            strengths = np.nan_to_num(strengths, nan=np.nanmedian(strengths))
        else:
            strengths = np.zeros(len(intervals))
            log.info(f"{self.path} has no strengths, so all peaks count alike. With them, results are better.")
        offsets = _record_numbers(intervals, placed) * RECORD_ROOM + RECORD_ROOM // 4
        origins = {record: int(offsets[rows[0]]) for record, rows in placed.items()}
        columns = (intervals.starts, np.maximum(intervals.ends, intervals.starts + 1), summits)
        starts, ends, summits = (offsets + column.clip(max=RECORD_ROOM // 2) for column in columns)
        every = OpenChromatin(self.path, self._file.sha256(), origins, starts, ends, summits, strengths, self.is_ranked)
        chromatin = every[_one_for_each_summit(every)]
        skipped["with the same summit as another"] = len(every) - len(chromatin)
        if skipped.total():
            log.info(f"{self.path}: not placed: {describe_counts(skipped)}.")
        _check_spread(chromatin, genome)
        return chromatin


def _is_ranked(intervals: Intervals) -> bool:
    strengths = intervals.strengths() if intervals else np.empty(0)
    given = strengths[~np.isnan(strengths)]
    return 2 * len(given) > len(strengths) and bool(given.min() < given.max())


def _record_numbers(intervals: Intervals, placed: Mapping[str, Ints]) -> Ints:
    """Number each row's chromosome. Two spellings of one of the genome's chromosomes get the same number."""
    names = intervals.reading.records.tolist()
    number_of = {name: number for number, name in enumerate(sorted(set(names)))}
    numbers = np.array(list(map(number_of.__getitem__, names)))
    for rows in placed.values():
        numbers[rows] = numbers[rows].min()
    return numbers


def _one_for_each_summit(peaks: OpenChromatin) -> Ints:
    """Index the strongest peak at each summit, in order of their starts. The order of the rows makes no difference."""
    best_first = np.lexsort((peaks.ends, peaks.starts, -peaks.strengths, peaks.summits))
    kept = best_first[np.diff(peaks.summits[best_first], prepend=-1) > 0]
    return kept[np.argsort(peaks.starts[kept], kind="stable")]


def _check_spread(peaks: OpenChromatin, genome: Genome) -> None:
    """Refuse a file too dense to be peaks, and warn of an incomplete one: all between the peaks is taken as closed."""
    rooms, length = (
        np.array([*peaks.origins.values()]) // RECORD_ROOM,
        sum(map(genome.lengths.__getitem__, peaks.origins)),
    )

    def share(own: Ints) -> float:
        return spans.total(own[np.isin(own[:, 0] // RECORD_ROOM, rooms)]) / length

    if not length:
        return
    if len(peaks) >= FEWEST_TO_JUDGE and (share(peaks.covered) > 0.5 or peaks.per_mb > MOST_PER_MB):
        raise TfscanError(
            f"{peaks.path} has {peaks.per_mb:,.0f} rows per Mb and covers {min(share(peaks.covered), 1):.0%} of its "
            "chromosomes, so it is hardly peaks of open chromatin. If it is a signal track or reads, call peaks first, "
            "as with `macs3 bdgpeakcall` or `macs3 callpeak`."
        )
    if share(peaks.extents) < 1 / 3:
        log.warning(
            f"The peaks of {peaks.path} span under a third of their chromosomes, and the "
            "rest is taken as closed. If the file was cut to a region, use only the results there."
        )
    elif peaks.per_mb < FEWEST_PER_MB:
        log.warning(
            f"{peaks.path} has {peaks.per_mb:.2g} peaks per Mb, where open chromatin has 7 or more, so the "
            "probabilities will be off. Give all the peaks of your cells, and not a chosen few."
        )
