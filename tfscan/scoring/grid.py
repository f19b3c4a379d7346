"""The grid of bins, which is anchored at each chromosome's start, and its division into chunks of work."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise, starmap
from typing import Self

import numpy as np

from tfscan.chromatin.peaks import Places
from tfscan.core import dna, spans
from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.core.errors import UsageError
from tfscan.core.parallel import batched, ordered_map
from tfscan.core.progress import progress_bar
from tfscan.engines.engine import Engine
from tfscan.genome.genome import Genome

DEFAULT_STRIDE = 50
LARGEST_STRIDE = 100
LONGEST_GAP = 1000  # bp between windows; up to this, a gap is quicker to read than to skip

Score = Callable[[Bases, Ints, Places], Floats]  # scores windows, given their starts in the bases and in the genome


@dataclass(frozen=True)
class Chunk:
    record: str
    stride: int
    bin_spans: Ints


@dataclass(frozen=True)
class ScoredChunk:
    chunk: Chunk
    bins: Ints  # the bins that could be scored
    scores: Floats  # (heads, bins), or (bins) from one engine


@dataclass(frozen=True)
class Windows:
    """The windows of some chunks that can be scored."""

    chunks: Sequence[Chunk]
    bases: Bases
    starts: Ints
    bins: Ints
    ends: Ints  # where each chunk's windows end in `starts` and `bins`

    def places(self) -> Places:
        return [(chunk.record, window_starts(self.bins[part], chunk.stride)) for chunk, part in self._parts()]

    def by_chunk(self, scores: Floats) -> list[ScoredChunk]:
        return [ScoredChunk(chunk, self.bins[part], scores[..., part]) for chunk, part in self._parts()]

    def _parts(self) -> Iterator[tuple[Chunk, slice]]:
        return zip(self.chunks, starmap(slice, pairwise([0, *self.ends.tolist()])), strict=True)


@dataclass
class Threads:
    function: Score
    count: int
    windows_per_task: int

    @classmethod
    def of_engine(cls, engine: Engine) -> Self:
        return cls(lambda bases, starts, _: engine.scores(bases, starts), engine.workers, engine.windows_per_call)


def check_stride(stride: int) -> None:
    if not 1 <= stride <= LARGEST_STRIDE:
        raise UsageError(f"--stride must be from 1 to {LARGEST_STRIDE}, not {stride}.")


def window_starts(bins: Ints, stride: int) -> Ints:
    return bins * stride + stride // 2 - dna.WINDOW // 2


def tasks(bin_spans: Mapping[str, Ints], stride: int, size: int) -> Iterator[list[Chunk]]:
    """Split the bins into tasks. Small contigs share a task, or most of the kernel's lanes would be idle."""
    chunks = (Chunk(record, stride, part) for record, bins in bin_spans.items() for part in spans.portions(bins, size))
    return batched(chunks, lambda chunk: spans.total(chunk.bin_spans), size)


@contextmanager
def progress(label: str, bin_spans: Mapping[str, Ints], stride: int) -> Iterator[Callable[[Chunk], None]]:
    with progress_bar(label, spans.total_of_all(bin_spans) * stride / 1e6, "Mb") as advance:
        yield lambda chunk: advance(spans.total(chunk.bin_spans) * stride / 1e6)


def score_bins(
    genome: Genome, threads: Threads, bin_spans: Mapping[str, Ints], stride: int, label: str
) -> Generator[ScoredChunk, None, None]:
    """Score the bins of each chromosome, in order."""

    def score(chunks: Sequence[Chunk]) -> list[ScoredChunk]:
        windows = read_chunks(genome, chunks)
        return windows.by_chunk(threads.function(windows.bases, windows.starts, windows.places()))

    finished = ordered_map(score, tasks(bin_spans, stride, threads.windows_per_task), threads.count)
    with progress(label, bin_spans, stride) as advance, closing(finished):
        for scored in chain.from_iterable(finished):
            yield scored
            advance(scored.chunk)


def read_windows(genome: Genome, places: Places) -> tuple[Bases, Ints]:
    """Return the bases of the windows at these ascending positions, and each window's start in those bases."""
    counts = [len(positions) for _, positions in places]
    starts = np.concatenate([np.empty(0, np.int64), *(positions for _, positions in places)])
    parts = np.repeat(np.arange(len(places)), counts)
    are_first = np.ones(len(starts), bool)
    are_first[1:] = (np.diff(starts) > LONGEST_GAP) | (parts[1:] != parts[:-1])
    firsts = np.flatnonzero(are_first)
    sizes = np.diff(firsts, append=len(starts))
    records = np.array([genome.numbers[record] for record, _ in places], np.int64)[parts[firsts]]
    lengths = starts[firsts + sizes - 1] + dna.WINDOW - starts[firsts]
    bases = genome.bases(records, starts[firsts], starts[firsts] + lengths)
    return bases, starts + np.repeat(lengths.cumsum() - lengths - starts[firsts], sizes)


def read_chunks(genome: Genome, chunks: Sequence[Chunk]) -> Windows:
    bins = [spans.positions(chunk.bin_spans) for chunk in chunks]
    bases, starts = read_windows(
        genome,
        [
            (chunk.record, window_starts(chunk_bins, chunk.stride))
            for chunk, chunk_bins in zip(chunks, bins, strict=True)
        ],
    )
    scorable = np.flatnonzero(dna.scorable(bases, starts))
    ends = np.searchsorted(scorable, np.cumsum(list(map(len, bins))))
    return Windows(chunks, bases, starts[scorable], np.concatenate(bins)[scorable], ends)
