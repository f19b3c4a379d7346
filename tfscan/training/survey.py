"""Score held-out territory from end to end, as a scan would, and label it by the peaks."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from tfscan import dna, spans
from tfscan.arrays import Flags, Ints
from tfscan.engines.engine import Engine
from tfscan.formats.genome import Genome
from tfscan.parallel import ordered_map
from tfscan.progress import progress_bar
from tfscan.scanning import grid
from tfscan.training.examples import Labelled

STRIDE = 50
BIN = 200
PER_BIN = BIN // STRIDE
UNSCORED = -1e9


@dataclass(frozen=True)
class Survey:
    windows: Labelled  # true where a summit lies within 50 bp of the centre: for calibration
    bins: Labelled  # as benchmarks/score_track.py defines them: for the chromosome-wide figures


def survey(genome: Genome, territory: Mapping[str, Ints], summits: Mapping[str, Ints], engine: Engine) -> Survey:
    bin_spans = {record: spans.coarsen(part, STRIDE) for record, part in territory.items()}
    chunks = grid.cut_into_chunks(bin_spans, STRIDE, PER_BIN * -(-engine.windows_per_call // PER_BIN))
    windows, bins = [], []
    with progress_bar("Scanning held-out DNA", sum(map(spans.total, territory.values())) / 1e6, "Mb") as advance:
        for scored in ordered_map(partial(grid.score_chunk, genome, [engine]), chunks, engine.workers):
            own_summits = summits.get(scored.chunk.record, np.empty(0, np.int64))
            windows.append(_label_windows(scored, own_summits))
            bins.append(_label_bins(genome, scored, own_summits))
            advance(spans.total(scored.chunk.bin_spans) * STRIDE / 1e6)
    return Survey(Labelled.join(windows), Labelled.join(bins))


def _label_windows(scored: grid.ScoredChunk, summits: Ints) -> Labelled:
    centres = grid.window_starts(scored.bins, STRIDE) + dna.WINDOW // 2
    return Labelled(scored.scores[0], _any_between(summits, centres - dna.SUMMIT_REACH, centres + dna.SUMMIT_REACH))


def _label_bins(genome: Genome, scored: grid.ScoredChunk, summits: Ints) -> Labelled:
    """A bin scores its best window. The neighbours of a bound bin, and bins with an unknown base, are left out."""
    numbers = spans.positions(spans.coarsen(scored.chunk.bin_spans, PER_BIN))
    best = np.full(len(numbers), UNSCORED, np.float32)
    np.maximum.at(best, np.searchsorted(numbers, scored.bins // PER_BIN), scored.scores[0])
    starts = numbers * BIN
    bases = genome.bases(scored.chunk.record, int(starts[0]), int(starts[-1]) + BIN)
    is_known = spans.cover(dna.known_spans(bases), starts - starts[0], BIN)
    is_bound = _any_between(summits, starts, starts + BIN)
    kept = is_known & (is_bound | ~_any_between(summits, starts - BIN, starts + 2 * BIN))
    return Labelled(best[kept], is_bound[kept])


def _any_between(summits: Ints, starts: Ints, ends: Ints) -> Flags:
    found: Flags = np.searchsorted(summits, starts) < np.searchsorted(summits, ends)
    return found
