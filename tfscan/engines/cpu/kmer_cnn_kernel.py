"""kmer-cnn's scores, compiled by numba.

Layout. A vector holds channels. Windows are taken a block at a time: their bases are packed together without the
gaps, and each strand of that goes through the same code. The first layer is summed once for each base, in 16-bit
integers, and its tables fit in the first-level cache. A pool, and the second layer that starts at it, is then a row of
[row][channel] that is known by its place in the block, so windows that have it in common compute it once.
Matrices are [bias, then each input][output]. All widths are padded with zeros to a multiple of CHANNELS.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfscan.arrays import Bases, Floats, Ints
from tfscan.dna import WINDOW
from tfscan.engines.cpu.simd import (
    INTEGER_LANES,
    LANES,
    Pointer,
    Vector,
    address,
    ahead,
    entry_point,
    load,
    load_integers,
    load_wide,
    lowest_set_bit,
    maximum,
    multiply_add,
    rectify,
    splat,
    step,
    store,
    to_floats,
)

CHANNELS = INTEGER_LANES
TAPS = 8  # of the first layer, in one pass
ROWS = 4  # in one pass of a matrix product
BLOCK_WINDOWS = 128
BLOCK_BASES = 8192
TILE = 192  # places whose first-layer sums are made before they are pooled


class Network(NamedTuple):
    tables: NDArray[np.int16]  # [channel part][pass][k-mer][tap][channel]
    first_bias: Floats  # like the tables and the pools, in the tables' steps
    second: Floats
    dense: Floats
    output: Floats
    k: int
    kmer_stride: int
    margin: int
    pool: int
    pools: int
    second_taps: int


class Workspace(NamedTuple):
    strand: Bases
    words: NDArray[np.uint16]
    sums: NDArray[np.int16]  # a ring of [place][channel], with a power of two of places
    pool_marks: NDArray[np.uint64]  # a bit for each place
    pool_rows: Ints  # by place
    second_rows: Ints  # by place
    second_inputs: Ints  # [row][tap]
    pools: Floats
    second: Floats
    summaries: Floats
    hidden: Floats
    outputs: Floats


@step
def pack_block(bases: Bases, starts: Ints, strand: Bases, places: Ints) -> int:
    """Copy the first windows' bases, each once, and note their `places`. Returns how many fit."""
    count = min(len(starts), BLOCK_WINDOWS)
    places[0], first = 0, 0
    for window in range(1, count + 1):
        gap = starts[window] - starts[window - 1] if window < count else WINDOW
        is_last = window == count or places[window - 1] + min(gap, WINDOW) + WINDOW > BLOCK_BASES
        if is_last or gap > WINDOW:
            source, target = bases[starts[first] : starts[window - 1] + WINDOW], strand[places[first] :]
            for at in range(len(source)):
                target[at] = source[at] & 3
            first = window
        if is_last:
            return window
        places[window] = places[window - 1] + min(gap, WINDOW)
    return count


@step
def read_words(strand: Bases, is_reverse: bool, k: int, words: NDArray[np.uint16]) -> None:
    length = len(strand)
    if is_reverse:
        given = strand.copy()
        for at in range(length):
            strand[at] = 3 - given[np.uint64(length - 1 - at)]
    words[:length] = 0
    for place in range(k):
        shifted = strand[place:]
        for at in range(len(shifted)):
            words[at] = words[at] * 4 + shifted[at]


@step
def next_sums(open_sums: tuple[Vector, ...], taps: Pointer) -> tuple[tuple[Vector, ...], Vector]:
    """One word is a different tap of eight places' sums. It opens the newest, and completes the oldest."""
    complete = open_sums[6] + load_integers(taps, 7)  # oldest first, so that each sum lands in a register just freed
    g, f = open_sums[5] + load_integers(taps, 6), open_sums[4] + load_integers(taps, 5)
    e, d = open_sums[3] + load_integers(taps, 4), open_sums[2] + load_integers(taps, 3)
    c, b = open_sums[1] + load_integers(taps, 2), open_sums[0] + load_integers(taps, 1)
    return (load_integers(taps, 0), b, c, d, e, f, g), complete


@step
def sum_tile(network: Network, work: Workspace, part: int, first: int) -> None:
    """The first layer at TILE places."""
    _, passes, vocabulary, _, _ = network.tables.shape
    stride, sums, ring = network.kmer_stride, address(work.sums, 0), len(work.sums) - 1
    for number in range(passes):
        table = address(network.tables, (part * passes + number) * vocabulary * TAPS * CHANNELS)
        for phase in range(min(stride, TILE)):
            word = address(work.words, first + phase + number * TAPS * stride)
            unused = load_integers(table, 0)
            open_sums = (unused, unused, unused, unused, unused, unused, unused)
            for _ in range(TAPS - 1):
                open_sums, _complete = next_sums(open_sums, ahead(table, word[0] * (TAPS * CHANNELS)))
                word = ahead(word, stride)
            place = first + phase
            while place < first + TILE:
                open_sums, complete = next_sums(open_sums, ahead(table, word[0] * (TAPS * CHANNELS)))
                store(sums, place & ring, complete + load_integers(sums, place & ring) if number else complete)
                word, place = ahead(word, stride), place + stride


@step
def pool_sums(network: Network, work: Workspace, part: int, place: int, out: Pointer) -> None:
    sums, ring = address(work.sums, 0), len(work.sums) - 1
    best = load_integers(sums, place & ring)
    for later in range(place + 1, place + network.pool):
        best = maximum(best, load_integers(sums, later & ring))
    store(out, 0, rectify(to_floats(best) + load_wide(address(network.first_bias, 0), part)))


@step
def first_layer(network: Network, work: Workspace, places: Ints) -> None:
    """Fill `pools` and `pool_rows` for the windows at `places`."""
    marks, width = work.pool_marks, work.pools.shape[1]
    marks[:] = 0
    for start in places:
        for number in range(network.pools):
            place = np.uint64(start + number * network.pool)
            marks[place >> np.uint64(6)] |= np.uint64(1) << (place & np.uint64(63))
    for part in range(width // CHANNELS):
        summed = row = 0
        for index in range(len(marks)):
            bits = marks[index]
            while bits:
                at = 64 * index + lowest_set_bit(bits)
                bits &= bits - np.uint64(1)
                while summed < at + network.pool:
                    sum_tile(network, work, part, summed)
                    summed += TILE
                pool_sums(network, work, part, at, address(work.pools, row * width + part * CHANNELS))
                work.pool_rows[at] = row
                row += 1


@step
def product(matrix: Floats, inputs: Floats, sources: Ints, count: int, lowest: float, out: Floats) -> None:
    """Row r of `out` from the rows `sources[r]` of `inputs`, end to end. It runs on to a multiple of ROWS."""
    width, channels, taps = matrix.shape[1], inputs.shape[1], sources.shape[1]
    vectors, floor = width // LANES, splat(lowest)
    for first in range(0, count, ROWS):
        for part in range(vectors):
            weights = address(matrix, part * LANES)
            a = b = c = d = load(weights, 0)
            for tap in range(taps):
                rows, origin = address(sources, first * taps + tap), address(inputs, 0)
                p, q = ahead(origin, rows[0] * channels), ahead(origin, rows[taps] * channels)
                r, s = ahead(origin, rows[2 * taps] * channels), ahead(origin, rows[3 * taps] * channels)
                for at in range(channels):
                    weights = ahead(weights, width)
                    w = load(weights, 0)
                    a, b = multiply_add(splat(p[at]), w, a), multiply_add(splat(q[at]), w, b)
                    c, d = multiply_add(splat(r[at]), w, c), multiply_add(splat(s[at]), w, d)
            own = address(out, first * width + part * LANES)
            store(own, 0, maximum(a, floor)), store(own, vectors, maximum(b, floor))
            store(own, 2 * vectors, maximum(c, floor)), store(own, 3 * vectors, maximum(d, floor))


@step
def second_layer(network: Network, work: Workspace, places: Ints) -> None:
    """Fill `second` and `second_rows`."""
    row_at, inputs, pool_rows = address(work.second_rows, 0), address(work.second_inputs, 0), address(work.pool_rows, 0)
    taps, pool, count = network.second_taps, network.pool, 0
    for start in places:
        for number in range(network.pools - taps + 1):
            row_at[start + number * pool] = -1
    for start in places:
        for number in range(network.pools - taps + 1):
            place = start + number * pool
            if row_at[place] < 0:
                for tap in range(taps):
                    inputs[count * taps + tap] = pool_rows[place + tap * pool]
                row_at[place], count = count, count + 1
    product(network.second, work.pools, work.second_inputs, count, 0.0, work.second)


@step
def summarise(layer: Floats, row_at: Pointer, count: int, pool: int, out: Pointer) -> None:
    """Raise `out` to the maxima, and then the sums, of a window's rows. The dense layer's weights divide by `count`."""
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
    """For `starts` in rising order."""
    scores = np.empty(len(starts), np.float32)
    given_places, in_order = np.empty(BLOCK_WINDOWS, np.int64), np.arange(BLOCK_WINDOWS).reshape(-1, 1)
    pool, pools, done = network.pool, network.pools, 0
    while done < len(starts):
        count = pack_block(bases, starts[done:], work.strand, given_places)
        given = given_places[:count]
        work.summaries[:] = 0  # no activation is lower
        for is_reverse in (False, True):
            places = network.margin + (given[-1] - given if is_reverse else given)
            read_words(work.strand[: given[-1] + WINDOW], is_reverse, network.k, work.words)
            first_layer(network, work, places)
            second_layer(network, work, places)
            for window, place in enumerate(places):
                out = address(work.summaries, window * work.summaries.shape[1])
                summarise(work.pools, address(work.pool_rows, place), pools, pool, out)
                out = ahead(out, 2 * work.pools.shape[1])
                summarise(work.second, address(work.second_rows, place), pools - network.second_taps + 1, pool, out)
        product(network.dense, work.summaries, in_order, count, 0.0, work.hidden)
        product(network.output, work.hidden, in_order, count, -np.inf, work.outputs)
        for window in range(count):
            scores[done + window] = work.outputs[window, 0]
        done += count
    return scores
