"""Score held-out territory from end to end, as a scan would, and label it by the peaks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from tfscan import dna, spans
from tfscan.arrays import Flags, Floats, Ints
from tfscan.datasets.examples import Labelled
from tfscan.engines.engine import Engine
from tfscan.formats.genome import Genome
from tfscan.scoring import grid

STRIDE = 50
BIN = 200
UNSCORED = -1e9


@dataclass(frozen=True)
class SurveyedRecord:
    name: str
    summits: Ints
    windows: Ints  # their numbers on the scan's grid
    scores: Floats
    bins: Ints  # the numbers of those that count


@dataclass(frozen=True)
class Survey:
    windows: Labelled  # true where a summit lies within 50 bp of the centre: for calibration
    bins: Labelled  # as benchmarks/score_track.py defines them: for the chromosome-wide figures
    records: Sequence[SurveyedRecord] = ()  # where both lie, in order, unless they are only a sample


def survey(genome: Genome, territory: Mapping[str, Ints], summits: Mapping[str, Ints], engine: Engine) -> Survey:
    bin_spans = {record: spans.coarsen(part, STRIDE) for record, part in territory.items()}
    windows, bins, records = [], [], []
    threads = grid.Threads(engine.scores, engine.workers, engine.windows_per_call)
    chunks = grid.score_bins(genome, threads, bin_spans, STRIDE, "Scanning held-out DNA")
    for record, group in groupby(chunks, lambda scored: scored.chunk.record):
        numbers, scores = map(np.concatenate, zip(*((each.bins, each.scores) for each in group), strict=True))
        own_summits = summits.get(record, np.empty(0, np.int64))
        centres = grid.window_starts(numbers, STRIDE) + dna.WINDOW // 2
        windows.append(
            Labelled(scores, _any_between(own_summits, centres - dna.SUMMIT_REACH, centres + dna.SUMMIT_REACH))
        )
        best = np.full(genome.lengths[record] // BIN + 1, UNSCORED, np.float32)
        np.maximum.at(best, numbers * STRIDE // BIN, scores)
        counted, is_bound = label_bins(known_bins(genome, record, territory[record]), own_summits)
        bins.append(Labelled(best[counted], is_bound))
        records.append(SurveyedRecord(record, own_summits, numbers, scores, counted))
    return Survey(Labelled.join(windows), Labelled.join(bins), records)


def known_bins(genome: Genome, record: str, part: Ints) -> Ints:
    known = spans.subtract(part, genome.unknown_spans(record))
    numbers = spans.positions(spans.coarsen(known, BIN))
    return numbers[spans.cover(known, numbers * BIN, BIN)]


def label_bins(numbers: Ints, summits: Ints) -> tuple[Ints, Flags]:
    """A bin that holds a summit is bound. Its neighbours are left out."""
    starts = numbers * BIN
    is_bound = _any_between(summits, starts, starts + BIN)
    kept = is_bound | ~_any_between(summits, starts - BIN, starts + 2 * BIN)
    return numbers[kept], is_bound[kept]


def _any_between(summits: Ints, starts: Ints, ends: Ints) -> Flags:
    found: Flags = np.searchsorted(summits, starts) < np.searchsorted(summits, ends)
    return found
