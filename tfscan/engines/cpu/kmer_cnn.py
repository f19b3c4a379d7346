"""The CPU engine for kmer-cnn: a numba kernel, and the weights laid out for it.

Each strand of a block goes through the same code. Like a first-layer pool, each second-layer output is a row that is
identified by its position in the block, so it is computed once for all windows that have it in common.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tfscan.core import dna
from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.core.compiled import entry_point
from tfscan.core.dna import WINDOW
from tfscan.core.simd import LANES, Pointer, address, ahead, aligned_zeros, load, maximum, splat, step, store
from tfscan.engines.cpu import table_layer
from tfscan.engines.cpu.product import CHANNELS, matrix_of, padded, product
from tfscan.engines.cpu.table_layer import BLOCK_BASES, BLOCK_WINDOWS, first_layer, pack_block, read_words
from tfscan.networks.config import TABLE_STEPS, KmerCnnSizes
from tfscan.networks.tables import rounded_tables


class Network(NamedTuple):
    first: table_layer.Layer
    second: Floats
    dense: Floats
    output: Floats
    second_taps: int


class Workspace(NamedTuple):
    first: table_layer.Workspace
    second_rows: Ints  # for each position, the row of `second` that starts there
    second_inputs: Ints  # [row][tap]
    second: Floats
    summaries: Floats
    hidden: Floats
    outputs: Floats


@step
def second_layer(network: Network, work: Workspace, places: Ints) -> None:
    """Compute the second layer of the windows at `places`, into `second` and `second_rows`."""
    row_at, inputs, pool_rows = (
        address(work.second_rows, 0),
        address(work.second_inputs, 0),
        address(work.first.pool_rows, 0),
    )
    taps, pool, count = network.second_taps, network.first.pool, 0
    for start in places:
        for number in range(network.first.pools - taps + 1):
            row_at[start + number * pool] = -1
    for start in places:
        for number in range(network.first.pools - taps + 1):
            place = start + number * pool
            if row_at[place] < 0:
                for tap in range(taps):
                    inputs[count * taps + tap] = pool_rows[place + tap * pool]
                row_at[place], count = count, count + 1
    product(network.second, work.first.pools, work.second_inputs, count, 0.0, work.second)


@step
def summarise(layer: Floats, row_at: Pointer, count: int, pool: int, out: Pointer) -> None:
    """Take the maxima, and then the sums, of a window's rows, and keep them in `out` where they are higher.

    Sums stand in for means, because the dense layer's weights are already divided by `count`.
    """
    width = layer.shape[1]
    for part in range(width // LANES):
        best = total = splat(0.0)
        for number in range(count):
            values = load(address(layer, row_at[number * pool] * width), part)
            best, total = maximum(best, values), total + values
        store(out, part, maximum(load(out, part), best))
        store(ahead(out, width), part, maximum(load(ahead(out, width), part), total))


@entry_point
def score_windows(network: Network, work: Workspace, bases: Bases, starts: Ints) -> Floats:
    """Score the windows at `starts`, which must be in ascending order."""
    scores = np.empty(len(starts), np.float32)
    given_places, in_order = np.empty(BLOCK_WINDOWS, np.int64), np.arange(BLOCK_WINDOWS).reshape(-1, 1)
    pool, pools, done = network.first.pool, network.first.pools, 0
    while done < len(starts):
        count = pack_block(bases, starts[done:], work.first.strand, given_places)
        given = given_places[:count]
        work.summaries[:] = 0  # no activation is lower
        for is_reverse in (False, True):
            places = network.first.margin + (given[-1] - given if is_reverse else given)
            read_words(work.first.strand[: given[-1] + WINDOW], is_reverse, network.first.k, work.first.words)
            first_layer(network.first, work.first, places)
            second_layer(network, work, places)
            for window, place in enumerate(places):
                out = address(work.summaries, window * work.summaries.shape[1])
                summarise(work.first.pools, address(work.first.pool_rows, place), pools, pool, out)
                out = ahead(out, 2 * work.first.pools.shape[1])
                summarise(work.second, address(work.second_rows, place), pools - network.second_taps + 1, pool, out)
        product(network.dense, work.summaries, in_order, count, 0.0, work.hidden)
        product(network.output, work.hidden, in_order, count, -np.inf, work.outputs)
        for window in range(count):
            scores[done + window] = work.outputs[window, 0]
        done += count
    return scores


class KmerCnnCpuEngine:
    name = "numba"
    windows_per_call = 16384

    def __init__(self, sizes: KmerCnnSizes, weights: Mapping[str, Floats], threads: int) -> None:
        self.workers = threads
        self._sizes, self._network = sizes, _lay_out(sizes, weights)

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        dna.require_inside(bases, starts)
        order, scores = np.argsort(starts, kind="stable"), np.empty(len(starts), np.float32)
        scores[order] = score_windows(self._network, _workspace(self._sizes, self._network), bases, starts[order])
        return scores


def _workspace(sizes: KmerCnnSizes, network: Network) -> Workspace:
    first, second, dense = (padded(width) for width in (*sizes.filters, sizes.dense))
    rows = len((first_work := table_layer.workspace(network.first)).pools)
    return Workspace(
        first_work,
        second_rows=np.zeros(BLOCK_BASES, np.int64),
        second_inputs=np.zeros((rows, sizes.kernels[1]), np.int64),
        second=aligned_zeros((rows, second), np.float32),
        summaries=aligned_zeros((BLOCK_WINDOWS, 2 * (first + second)), np.float32),
        hidden=aligned_zeros((BLOCK_WINDOWS, dense), np.float32),
        outputs=aligned_zeros((BLOCK_WINDOWS, CHANNELS), np.float32),
    )


def _lay_out(sizes: KmerCnnSizes, weights: Mapping[str, Floats]) -> Network:
    first, second = sizes.filters
    by_summary = np.split(weights["dense.weight"].T, np.cumsum([first, first, second]))
    # The kernel has sums in place of the means, and its first layer is in units of 1 / TABLE_STEPS.
    terms = np.array([TABLE_STEPS, TABLE_STEPS * sizes.pools, 1, sizes.pools - sizes.kernels[1] + 1], np.float32)
    return Network(
        table_layer.lay_out(sizes, rounded_tables(sizes, weights), weights["convolutions.0.bias"] * TABLE_STEPS),
        matrix_of(weights["convolutions.1.bias"], *weights["convolutions.1.weight"].T / TABLE_STEPS),
        matrix_of(weights["dense.bias"], *(part / count for part, count in zip(by_summary, terms, strict=True))),
        matrix_of(weights["output.bias"], weights["output.weight"].T),
        sizes.kernels[1],
    )
