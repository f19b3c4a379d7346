"""The grid of bins, which is fixed to the record, and its division into chunks of work."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Protocol, Self

import numpy as np

from tfscan import dna, spans
from tfscan.arrays import Bases, Floats, Ints
from tfscan.engines.engine import Engine
from tfscan.errors import UsageError
from tfscan.formats.genome import Genome
from tfscan.formats.open_chromatin import Places
from tfscan.parallel import batched, ordered_map
from tfscan.progress import progress_bar

DEFAULT_STRIDE = 50
LARGEST_STRIDE = 100
LONGEST_GAP = 1000  # bp between windows, which it is quicker to read than to skip

Score = Callable[[Bases, Ints, Places], Floats]  # of windows by their starts in the bases, and in the genome


@dataclass(frozen=True)
class Chunk:
    record: str
    stride: int
    bin_spans: Ints


@dataclass(frozen=True)
class ScoredChunk:
    chunk: Chunk
    bins: Ints  # those that could be scored
    scores: Floats  # (heads, bins), or (bins) from one engine


class Workers(Protocol):
    """Where chunks are scored: on this machine's threads, or on a cluster."""

    windows_per_task: int

    def score(self, genome: Genome, tasks: Iterable[list[Chunk]]) -> Generator[list[ScoredChunk], None, None]:
        """`score_chunks` of each task, in order."""


@dataclass
class Threads:
    function: Score
    count: int
    windows_per_task: int

    @classmethod
    def of_engine(cls, engine: Engine) -> Self:
        return cls(lambda bases, starts, _: engine.scores(bases, starts), engine.workers, engine.windows_per_call)

    def score(self, genome: Genome, tasks: Iterable[list[Chunk]]) -> Generator[list[ScoredChunk], None, None]:
        return ordered_map(partial(score_chunks, genome, self.function), tasks, self.count)


def check_stride(stride: int) -> None:
    if not 1 <= stride <= LARGEST_STRIDE:
        raise UsageError(f"--stride must be from 1 to {LARGEST_STRIDE}, not {stride}.")


def window_starts(bins: Ints, stride: int) -> Ints:
    return bins * stride + stride // 2 - dna.WINDOW // 2


def score_bins(
    genome: Genome, workers: Workers, bin_spans: Mapping[str, Ints], stride: int, label: str
) -> Generator[ScoredChunk, None, None]:
    """Score the bins of each record, in order."""
    size = workers.windows_per_task
    chunks = (Chunk(record, stride, part) for record, own in bin_spans.items() for part in spans.portions(own, size))
    # Small records travel together, or most of the kernel's lanes would be idle.
    tasks = batched(chunks, lambda chunk: spans.total(chunk.bin_spans), size)
    with (
        progress_bar(label, sum(map(spans.total, bin_spans.values())) * stride / 1e6, "Mb") as advance,
        closing(workers.score(genome, tasks)) as finished,
    ):
        for scored in chain.from_iterable(finished):
            yield scored
            advance(spans.total(scored.chunk.bin_spans) * stride / 1e6)


def read_windows(genome: Genome, places: Places) -> tuple[Bases, Ints]:
    """The bases of the windows with these rising starts, and where in them each starts."""
    letters, offsets = bytearray(), [np.empty(0, np.int64)]
    for record, starts in places:
        for piece in filter(len, np.split(starts, np.flatnonzero(np.diff(starts) > LONGEST_GAP) + 1)):
            first, last = int(piece[0]), int(piece[-1])
            offsets.append(piece + (len(letters) - first))
            letters += genome.letters(record, first, last + dna.WINDOW)
    return dna.encode(letters), np.concatenate(offsets)


def score_chunks(genome: Genome, score: Score, chunks: Sequence[Chunk]) -> list[ScoredChunk]:
    bins = [spans.positions(chunk.bin_spans) for chunk in chunks]
    bases, starts = read_windows(
        genome, [(at.record, window_starts(own, at.stride)) for at, own in zip(chunks, bins, strict=True)]
    )
    scorable = dna.scorable(bases, starts)
    kept = np.concatenate(bins)[scorable]
    ends = np.cumsum(scorable)[np.cumsum(list(map(len, bins))) - 1].tolist()
    parts = [(chunk, slice(*limits)) for chunk, limits in zip(chunks, pairwise([0, *ends]), strict=True)]
    scores = score(bases, starts[scorable], [(at.record, window_starts(kept[part], at.stride)) for at, part in parts])
    return [ScoredChunk(chunk, kept[part], scores[..., part]) for chunk, part in parts]
