"""The CPU engine: a DeepD2V's weights laid out for the numba kernel."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np

from tfscan.arrays import Bases, Floats, Ints
from tfscan.dna import WINDOW
from tfscan.engines import deepd2v_kernel as kernel
from tfscan.engines.simd import LANES, SHORT
from tfscan.models.sizes import COMBINED, Sizes
from tfscan.models.tables import Folding

STEP_BASES = 8  # three pools of 2
CACHE_LINE = 64
LONGEST_WORD = 5  # as fast as 6-mer tables, in a third of the cache


def supports(sizes: Sizes) -> bool:
    channels = (*sizes.filters, sizes.lstm, sizes.dense)
    shape = (sizes.k, sizes.kmer_stride, len(sizes.filters), sizes.pool)
    return shape == (3, 1, 3, 2) and all(count % kernel.GROUP == 0 for count in channels)


class CpuEngine:
    name = "numba"
    windows_per_call = 4096

    def __init__(self, sizes: Sizes, weights: Mapping[str, Floats], threads: int) -> None:
        self.workers = threads
        self._network = network = _lay_out(sizes, weights)
        longest_piece = network.pieces.max(axis=0)
        self._buffer_vectors = (
            longest_piece[1] * network.tables.shape[2],
            longest_piece[2] * sizes.filters[1],
            network.pieces[:, 3].sum() * sizes.filters[2],
            2 * sizes.lstm,
            max(SHORT, sizes.filters[1], sizes.filters[2] + 6 * sizes.lstm, sizes.dense),
        )

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        if len(starts) and (starts.min() < 0 or starts.max() + WINDOW > len(bases)):
            raise ValueError("A window lies outside the bases.")
        buffers = tuple(_aligned_empty(vectors * LANES) for vectors in self._buffer_vectors)
        scores = np.empty(len(starts) + LANES, np.float32)
        kernel.score_windows(self._network, bases, np.ascontiguousarray(starts), buffers, scores)
        return scores[: len(starts)]


def plan_pieces(sizes: Sizes) -> tuple[Ints, Ints]:
    """Cut the convolutions of both combined strands into pieces, as `Network.pieces` and `step_slots`.

    The other strand is the same four segments in reverse order, and a segment is a whole number of steps.
    So only its steps that read across a join are new.
    """
    _, second, third = sizes.kernels
    bases_read = 2 * (2 * (third + 1) + second - 1) + sizes.kernels[0] + sizes.k - 2
    firsts = STEP_BASES * np.arange(sizes.steps)
    segments, places = np.divmod(firsts, WINDOW)
    is_shared = places + bases_read <= WINDOW
    sources = np.stack([firsts, np.where(is_shared, (3 - segments) * WINDOW + places, COMBINED + firsts)])
    computed = np.unique(sources)

    pieces = []
    for _, run in groupby(enumerate(computed), lambda at: (at[1] // WINDOW, at[1] - STEP_BASES * at[0])):
        run_firsts = [first for _, first in run]
        second_positions = 2 * len(run_firsts) + third - 1
        pieces.append((run_firsts[0], 2 * second_positions + second - 1, second_positions, len(run_firsts)))
    return np.array(pieces), np.searchsorted(computed, sources)


def _lay_out(sizes: Sizes, weights: Mapping[str, Floats]) -> kernel.Network:
    def layer(name: str) -> tuple[Floats, Floats]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def convolution(block: int, padding: int) -> Floats:
        weight, bias = layer(f"convolutions.{block}")
        by_position = np.pad(weight.transpose(0, 2, 1), [(0, 0), (0, 0), (0, padding)])
        return _matrix(by_position.reshape(len(bias), -1), bias)

    def lstm(direction: str) -> Floats:
        weight = np.hstack([weights[f"lstm.weight_ih_{direction}"], weights[f"lstm.weight_hh_{direction}"]])
        bias = weights[f"lstm.bias_ih_{direction}"] + weights[f"lstm.bias_hh_{direction}"]
        halved_gates = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), sizes.lstm)
        return _matrix(weight * halved_gates[:, None], bias * halved_gates)

    folding = Folding(sizes, LONGEST_WORD)
    padding = -sizes.filters[0] % SHORT
    tables = np.stack(folding.tables(weights["embedding.weight"], *layer("convolutions.0")))
    return kernel.Network(
        _aligned(np.pad(tables, [(0, 0), (0, 0), (0, padding)])),
        np.array(folding.offsets),
        folding.word_length,
        convolution(1, padding),
        convolution(2, 0),
        lstm("l0"),
        lstm("l0_reverse"),
        _matrix(*layer("dense")),
        _matrix(*layer("output")),
        *plan_pieces(sizes),
    )


def _matrix(weight: Floats, bias: Floats) -> Floats:
    rows = np.pad(np.column_stack([bias, weight]), [(0, -len(bias) % kernel.GROUP), (0, 0)])
    return _aligned(rows.reshape(-1, kernel.GROUP, rows.shape[1]).transpose(0, 2, 1))


def _aligned_empty(floats: int) -> Floats:
    """A vector that straddles cache lines costs two loads."""
    spare = np.empty(floats + CACHE_LINE // 4, np.float32)
    return spare[-spare.ctypes.data % CACHE_LINE // 4 :][:floats]


def _aligned(values: Floats) -> Floats:
    copy = _aligned_empty(values.size).reshape(values.shape)
    copy[...] = values
    return copy
