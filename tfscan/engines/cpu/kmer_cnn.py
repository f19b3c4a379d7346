"""The CPU engine for kmer-cnn: its weights laid out for the numba kernel."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from tfscan import dna
from tfscan.arrays import Bases, Floats, Ints
from tfscan.engines.cpu import kmer_cnn_kernel as kernel
from tfscan.engines.cpu.kmer_cnn_kernel import BLOCK_BASES, BLOCK_WINDOWS, CHANNELS, ROWS, TAPS, TILE
from tfscan.engines.cpu.simd import aligned, aligned_zeros
from tfscan.models.sizes import TABLE_STEPS, KmerCnnSizes


class KmerCnnCpuEngine:
    name = "numba"
    windows_per_call = 16384

    def __init__(self, sizes: KmerCnnSizes, weights: Mapping[str, Floats], threads: int) -> None:
        self.workers = threads
        self._sizes, self._network = sizes, _lay_out(sizes, weights)

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        dna.require_inside(bases, starts)
        order, scores = np.argsort(starts, kind="stable"), np.empty(len(starts), np.float32)
        scores[order] = kernel.score_windows(self._network, _workspace(self._sizes), bases, starts[order])
        return scores


def _workspace(sizes: KmerCnnSizes) -> kernel.Workspace:
    """Zeroed, because a tile or a pass runs on past a block's end, and uses what it finds there as indices."""
    first, second, dense = (_padded(width) for width in (*sizes.filters, sizes.dense))
    rows = min(BLOCK_WINDOWS * sizes.pools, BLOCK_BASES) + ROWS
    overrun = TILE + (sizes.kernels[0] + TAPS) * sizes.kmer_stride
    return kernel.Workspace(
        strand=np.zeros(BLOCK_BASES, np.uint8),
        words=np.zeros(BLOCK_BASES + overrun, np.uint16),
        sums=aligned_zeros((1 << (TILE + sizes.pool).bit_length(), CHANNELS), np.int16),
        pool_marks=np.zeros(BLOCK_BASES // 64, np.uint64),
        pool_rows=np.zeros(BLOCK_BASES, np.int64),
        second_rows=np.zeros(BLOCK_BASES, np.int64),
        second_inputs=np.zeros((rows, sizes.kernels[1]), np.int64),
        pools=aligned_zeros((rows, first), np.float32),
        second=aligned_zeros((rows, second), np.float32),
        summaries=aligned_zeros((BLOCK_WINDOWS, 2 * (first + second)), np.float32),
        hidden=aligned_zeros((BLOCK_WINDOWS, dense), np.float32),
        outputs=aligned_zeros((BLOCK_WINDOWS, CHANNELS), np.float32),
    )


def _lay_out(sizes: KmerCnnSizes, weights: Mapping[str, Floats]) -> kernel.Network:
    first, second = sizes.filters
    by_summary = np.split(weights["dense.weight"].T, np.cumsum([first, first, second]))
    # The kernel has sums in place of the means, and its first layer counts in the tables' steps.
    terms = np.array([TABLE_STEPS, TABLE_STEPS * sizes.pools, 1, sizes.pools - sizes.kernels[1] + 1], np.float32)
    return kernel.Network(
        _tables(sizes, weights),
        np.pad(weights["convolutions.0.bias"] * TABLE_STEPS, (0, -first % CHANNELS)),
        _matrix(weights["convolutions.1.bias"], *weights["convolutions.1.weight"].T / TABLE_STEPS),
        _matrix(weights["dense.bias"], *(part / count for part, count in zip(by_summary, terms, strict=True))),
        _matrix(weights["output.bias"], weights["output.weight"].T),
        sizes.k,
        sizes.kmer_stride,
        sizes.tap_offsets[0],
        sizes.pool,
        sizes.pools,
        sizes.kernels[1],
    )


def _tables(sizes: KmerCnnSizes, weights: Mapping[str, Floats]) -> NDArray[np.int16]:
    exact = weights["embedding.weight"].astype(float) @ weights["convolutions.0.weight"].astype(float).T
    rounded = (exact * TABLE_STEPS).round().clip(-sizes.largest_entry, sizes.largest_entry).astype(np.int16)
    taps, vocabulary, filters = rounded.shape
    padded = np.pad(rounded, [(0, -taps % TAPS), (0, 0), (0, -filters % CHANNELS)])
    return aligned(padded.reshape(len(padded) // TAPS, TAPS, vocabulary, -1, CHANNELS).transpose(3, 0, 2, 1, 4))


def _matrix(bias: Floats, *parts: Floats) -> Floats:
    """From the (inputs, outputs) weights of each row that it reads."""
    rows = np.vstack([bias, *(np.pad(part, [(0, -len(part) % CHANNELS), (0, 0)]) for part in parts)])
    return aligned(np.pad(rows, [(0, 0), (0, -len(bias) % CHANNELS)]))


def _padded(width: int) -> int:
    return width + -width % CHANNELS
