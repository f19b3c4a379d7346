"""Score held-out regions from end to end, as a scan would, and label the predictions by the peaks."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np

from tfscan.chromatin.peaks import Places
from tfscan.core import dna, spans
from tfscan.core.arrays import Flags, Floats, Ints
from tfscan.datasets.examples import Labelled
from tfscan.engines.engine import Engine
from tfscan.genome.genome import Genome
from tfscan.scoring import grid

STRIDE = 50
BIN = 200
UNSCORED = -1e9


@dataclass(frozen=True)
class SurveyedRecord:
    name: str
    summits: Ints
    windows: Ints  # window indices on the scan's grid
    scores: Floats
    is_window_bound: Flags
    bins: Ints  # indices of the bins that are evaluated
    is_bin_bound: Flags

    @classmethod
    def of(cls, name: str, summits: Ints, windows: Ints, scores: Floats, known_bins: Ints) -> Self:
        centres = grid.window_starts(windows, STRIDE) + dna.WINDOW // 2
        is_bound = _any_between(summits, centres - dna.SUMMIT_REACH, centres + dna.SUMMIT_REACH)
        return cls(name, summits, windows, scores, is_bound, *label_bins(known_bins, summits))

    def best_in_bins(self) -> Floats:
        window_bins = self.windows * STRIDE // BIN
        best = np.full(max(window_bins.max(initial=0), self.bins.max(initial=0)) + 1, UNSCORED, np.float32)
        np.maximum.at(best, window_bins, self.scores)
        return best[self.bins]


@dataclass(frozen=True)
class Survey:
    windows: Labelled  # true where a summit lies within 50 bp of the centre: for calibration
    bins: Labelled  # as benchmarks/score_track.py defines them: for the chromosome-wide metrics
    records: Sequence[SurveyedRecord] = ()  # the same data by chromosome, in order; empty for a mere sample

    @classmethod
    def of(cls, records: Sequence[SurveyedRecord]) -> Self:
        windows = [Labelled(record.scores, record.is_window_bound) for record in records]
        bins = [Labelled(record.best_in_bins(), record.is_bin_bound) for record in records]
        return cls(Labelled.join(windows), Labelled.join(bins), records)

    def on(self, names: Container[str]) -> Self | None:
        records = [record for record in self.records if record.name in names]
        return self.of(records) if records else None

    def rescored(self, scores: Floats) -> Self:
        """Return a copy with new scores for the same windows."""
        parts = np.split(scores, np.cumsum([len(record.windows) for record in self.records[:-1]], dtype=int))
        return self.of([replace(record, scores=part) for record, part in zip(self.records, parts, strict=True)])

    def places(self) -> Places:
        return [(record.name, grid.window_starts(record.windows, STRIDE)) for record in self.records]


def survey(
    genome: Genome, territory: Mapping[str, Ints], summits: Mapping[str, Ints], scorer: Engine | grid.Threads
) -> Survey:
    """Score and label every window and bin of the regions. `scorer` must give one score per window."""
    threads = scorer if isinstance(scorer, grid.Threads) else grid.Threads.of_engine(scorer)
    bin_spans, records = {record: spans.coarsen(part, STRIDE) for record, part in territory.items()}, []
    chunks = grid.score_bins(genome, threads, bin_spans, STRIDE, "Scanning held-out DNA")
    for record, group in groupby(chunks, lambda scored: scored.chunk.record):
        numbers, scores = map(
            np.concatenate, zip(*((piece.bins, piece.scores.ravel()) for piece in group), strict=True)
        )
        record_summits, known = (
            summits.get(record, np.empty(0, np.int64)),
            known_bins(genome, record, territory[record]),
        )
        records.append(SurveyedRecord.of(record, record_summits, numbers, scores, known))
    return Survey.of(records)


def known_bins(genome: Genome, record: str, part: Ints) -> Ints:
    known = spans.subtract(part, genome.unknown_spans(record))
    numbers = spans.positions(spans.coarsen(known, BIN))
    return numbers[spans.cover(known, numbers * BIN, BIN)]


def label_bins(numbers: Ints, summits: Ints) -> tuple[Ints, Flags]:
    """Return the bins to evaluate, with labels. A bin with a summit is bound; its unbound neighbours are dropped."""
    starts = numbers * BIN
    is_bound = _any_between(summits, starts, starts + BIN)
    kept = is_bound | ~_any_between(summits, starts - BIN, starts + 2 * BIN)
    return numbers[kept], is_bound[kept]


def _any_between(summits: Ints, starts: Ints, ends: Ints) -> Flags:
    found: Flags = np.searchsorted(summits, starts) < np.searchsorted(summits, ends)
    return found
