"""The part of a scan that workers do: score some chunks, and keep only what the results need."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol, Self

import numpy as np

from tfscan.core.arrays import Floats, Ints
from tfscan.core.parallel import ordered_map
from tfscan.genome.genome import Genome
from tfscan.models.model import UNMATCHED_LOGIT
from tfscan.scanning.threshold import SiteThreshold
from tfscan.scoring import grid
from tfscan.scoring.scorer import Scorer, probabilities

ROUNDING = 1e-3  # a relative margin on probabilities, far larger than float32's rounding error
ENOUGH_WINDOWS = 1 << 15


class Hits(NamedTuple):
    """The bins that reach their head's threshold. Each head's bins are in genome order."""

    heads: Ints
    records: Ints  # each chromosome's index in the genome
    bins: Ints
    probabilities: Floats


@dataclass(frozen=True)
class Findings:
    chunks: Sequence[grid.Chunk]
    windows: list[int]  # how many were scored in each chunk
    hits: Hits
    highest: Floats  # each head's highest logit
    tracks: list[grid.ScoredChunk]  # with probabilities as their scores


@dataclass(frozen=True)
class Search:
    """Scores chunks and keeps the bins that reach the thresholds. It is small, as it is sent with every task."""

    usual: Floats  # each head's threshold
    plain: Floats  # each head's threshold on a chromosome without open-chromatin peaks
    least_logits: Floats  # logits a little below both thresholds
    least_scores: Floats  # the same bounds as uncalibrated scores, without open chromatin
    has_tracks: bool

    @classmethod
    def of(cls, thresholds: Sequence[SiteThreshold], has_tracks: bool) -> Self:
        usual, plain = np.array([(threshold.usual, threshold.plain) for threshold in thresholds], np.float32).T
        lower = np.minimum(usual, plain) * (1 - ROUNDING)
        # A joined matrix's odds have those of a window without a match added, so its score needs less.
        floors = [np.exp(UNMATCHED_LOGIT) * threshold.model.is_joined for threshold in thresholds]
        with np.errstate(divide="ignore"):
            logits, without_floors = np.log(lower / (1 - lower)), np.log((lower / (1 - lower) - floors).clip(0))
        scores = [
            threshold.model.card.calibration.score_below(least)
            for threshold, least in zip(thresholds, without_floors, strict=True)
        ]
        return cls(usual, plain, logits, np.array(scores, np.float32), has_tracks)

    def __call__(self, scorer: Scorer, genome: Genome, chunks: Sequence[grid.Chunk]) -> Findings:
        windows = grid.read_chunks(genome, chunks)
        # With many factors, calibrating every window takes longer than a GPU needs to score it.
        if is_calibrated := self.has_tracks or scorer.chromatin is not None:
            values, least = scorer.logits(windows.bases, windows.starts, windows.places()), self.least_logits
        else:
            values, least = scorer.scores(windows.bases, windows.starts), self.least_scores
        heads, columns = np.divmod(np.flatnonzero(values >= least[:, None]), max(values.shape[1], 1))
        logits, highest = values[heads, columns], values.max(axis=1, initial=-np.inf)
        if not is_calibrated and values.size:
            logits, highest = scorer.calibrate(logits, heads), scorer.calibrate(highest, np.arange(len(highest)))

        records = [chunk.record for chunk in chunks]
        owners, found = np.searchsorted(windows.ends, columns, "right"), probabilities(logits)
        has_peaks = np.array(
            [scorer.chromatin is not None and record in scorer.chromatin.origins for record in records]
        )
        reach = found >= np.where(has_peaks[owners], self.usual[heads], self.plain[heads])
        numbers = np.array([genome.numbers[record] for record in records])
        hits = Hits(heads[reach], numbers[owners[reach]], windows.bins[columns[reach]], found[reach])
        tracks = windows.by_chunk(probabilities(values)) if self.has_tracks else []
        return Findings(chunks, np.diff(windows.ends, prepend=0).tolist(), hits, highest, tracks)


class Workers(Protocol):
    """Where chunks are searched: on this machine's threads, or on a cluster."""

    windows_per_task: int
    engine_names: list[str]

    def run(self, search: Search, genome: Genome, tasks: Iterable[list[grid.Chunk]]) -> Generator[Findings, None, None]:
        """Yield the findings of each task, in the order of the tasks."""


class OwnThreads:
    def __init__(self, scorer: Scorer, has_tracks: bool) -> None:
        self._scorer, self.engine_names, self.windows_per_task = scorer, scorer.engine_names, scorer.windows_per_call
        if not has_tracks:  # then no scores wait in memory, and more windows at a time fill DeepD2V's lanes
            self.windows_per_task = max(self.windows_per_task, min(4 * self.windows_per_task, ENOUGH_WINDOWS))

    def run(self, search: Search, genome: Genome, tasks: Iterable[list[grid.Chunk]]) -> Generator[Findings, None, None]:
        return ordered_map(partial(search, self._scorer, genome), tasks, self._scorer.workers)
