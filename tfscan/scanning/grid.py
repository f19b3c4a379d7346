"""The grid of bins, which is fixed to the record, and its division into chunks of work."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tfscan import dna, spans
from tfscan.arrays import Floats, Ints
from tfscan.engines.engine import Engine
from tfscan.formats.genome import Genome

DEFAULT_STRIDE = 50
LARGEST_STRIDE = 100


@dataclass(frozen=True)
class Chunk:
    record: str
    stride: int
    bin_spans: Ints


@dataclass(frozen=True)
class ScoredChunk:
    chunk: Chunk
    bins: Ints  # those that could be scored
    scores: list[Floats]  # an array for each engine


def window_starts(bins: Ints, stride: int) -> Ints:
    return bins * stride + stride // 2 - dna.WINDOW // 2


def cut_into_chunks(bin_spans: Mapping[str, Ints], stride: int, bins_per_chunk: int) -> Iterator[Chunk]:
    for record, selected in bin_spans.items():
        for tile in spans.tiles(selected, bins_per_chunk):
            yield Chunk(record, stride, tile)


def score_chunk(genome: Genome, engines: Sequence[Engine], chunk: Chunk) -> ScoredChunk:
    bins = spans.positions(chunk.bin_spans)
    starts = window_starts(bins, chunk.stride)
    bases = genome.bases(chunk.record, int(starts[0]), int(starts[-1]) + dna.WINDOW)
    starts -= starts[0]
    scorable = dna.scorable(bases, starts)
    return ScoredChunk(chunk, bins[scorable], [engine.scores(bases, starts[scorable]) for engine in engines])
