"""The first layer of kmer-cnn and of the shared network, as steps of their numba kernels.

Layout. A vector holds channels. Windows are taken a block at a time, and their bases are packed together without the
gaps. The layer is summed once for each base, for so few channels at a time that their tables fit in the first-level
cache. Each tap (a position within a filter) has a table of how far each k-mer falls short of the tap's best k-mer.
A sum of shortfalls that overflows would be rectified to 0 anyway, so 8-bit entries are exact where a filter's highest
output fits in a byte; otherwise the entries have 16 bits.

Each max-pool is then a row of [row][channel] that is identified by its position in the block, so it is computed once
for all windows that have it in common. Widths are padded with zeros to whole vectors.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.core.dna import WINDOW
from tfscan.core.simd import (
    CACHE_LINE,
    LANES,
    Pointer,
    Vector,
    address,
    ahead,
    aligned,
    aligned_zeros,
    lines_ahead,
    load,
    load_integers,
    lowest_set_bit,
    minimum,
    rectify,
    splat,
    step,
    store,
    to_floats,
)
from tfscan.engines.cpu.product import ROWS, padded
from tfscan.networks.config import TableSizes
from tfscan.networks.tables import fits_bytes, highest_outputs

TAPS = 8  # taps summed in one pass
BLOCK_WINDOWS = 128
BLOCK_BASES = 8192
TILE = 192  # positions whose first-layer sums are made before they are pooled


class Layer(NamedTuple):
    tables: NDArray[np.unsignedinteger]  # [channel part][pass][k-mer][tap][channel], in units of `table_step`
    highest: Floats  # each channel's highest output; like the pools, in the tables' integer steps
    table_step: int
    k: int
    kmer_stride: int
    margin: int
    pool: int
    pools: int


class Workspace(NamedTuple):
    strand: Bases
    words: NDArray[np.uint16]
    sums: NDArray[np.unsignedinteger]  # a ring buffer of [position][channel], whose length is a power of two
    pool_marks: NDArray[np.uint64]  # a bit for each position, set where a pool starts
    pool_rows: Ints  # for each position, the row of `pools` that starts there
    pools: Floats


def lay_out(sizes: TableSizes, tables: NDArray[np.int16], bias: Floats) -> Layer:
    taps, vocabulary, filters = tables.shape
    highest = highest_outputs(tables, bias)
    fills_bytes = fits_bytes(sizes, highest) and padded(filters) % CACHE_LINE == 0
    kind = np.dtype("u1" if fills_bytes else "u2")
    shortfalls = (tables.max(axis=1, keepdims=True).astype(int) - tables) // sizes.table_step
    shortfalls = shortfalls.clip(0, 256**kind.itemsize - 1).astype(kind)
    whole = np.pad(shortfalls, [(0, -taps % TAPS), (0, 0), (0, padded(filters) - filters)])
    parts = whole.reshape(len(whole) // TAPS, TAPS, vocabulary, -1, CACHE_LINE // kind.itemsize)
    geometry = (sizes.table_step, sizes.k, sizes.kmer_stride, sizes.tap_offsets[0], sizes.pool, sizes.pools)
    return Layer(aligned(parts.transpose(3, 0, 2, 1, 4)), np.pad(highest, (0, padded(filters) - filters)), *geometry)


def workspace(layer: Layer) -> Workspace:
    """Allocate zeroed buffers: a tile or a pass runs on past a block's end, and uses what it finds as indices."""
    overrun = TILE + (layer.tables.shape[1] + 1) * TAPS * layer.kmer_stride
    return Workspace(
        strand=np.zeros(BLOCK_BASES, np.uint8),
        words=np.zeros(BLOCK_BASES + overrun, np.uint16),
        sums=aligned_zeros((1 << (TILE + layer.pool).bit_length(), layer.tables.shape[-1]), layer.tables.dtype.type),
        pool_marks=np.zeros(BLOCK_BASES // 64, np.uint64),
        pool_rows=np.zeros(BLOCK_BASES, np.int64),
        pools=aligned_zeros((min(BLOCK_WINDOWS * layer.pools, BLOCK_BASES) + ROWS, len(layer.highest)), np.float32),
    )


@step
def pack_block(bases: Bases, starts: Ints, strand: Bases, places: Ints) -> int:
    """Copy the first windows' bases to `strand`, each base once, and their starts to `places`. Return how many fit."""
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
    """Add one k-mer to the sums of eight positions, as a different tap of each. The newest opens, the oldest ends."""
    complete = open_sums[6] + load_integers(taps, 7)  # oldest first, so that each sum lands in a register just freed
    g, f = open_sums[5] + load_integers(taps, 6), open_sums[4] + load_integers(taps, 5)
    e, d = open_sums[3] + load_integers(taps, 4), open_sums[2] + load_integers(taps, 3)
    c, b = open_sums[1] + load_integers(taps, 2), open_sums[0] + load_integers(taps, 1)
    return (load_integers(taps, 0), b, c, d, e, f, g), complete


@step
def sum_tile(layer: Layer, work: Workspace, part: int, first: int) -> None:
    """Sum the first layer at TILE positions from `first` on, for one part of the channels."""
    _, passes, vocabulary, _, _ = layer.tables.shape
    stride, sums, ring = layer.kmer_stride, address(work.sums, 0), len(work.sums) - 1
    for number in range(passes):
        table = lines_ahead(address(layer.tables, 0), (part * passes + number) * vocabulary * TAPS)
        for phase in range(min(stride, TILE)):
            word = address(work.words, first + phase + number * TAPS * stride)
            unused = load_integers(table, 0)
            open_sums = (unused, unused, unused, unused, unused, unused, unused)
            for _ in range(TAPS - 1):
                open_sums, _complete = next_sums(open_sums, lines_ahead(table, word[0] * TAPS))
                word = ahead(word, stride)
            place = first + phase
            while place < first + TILE:
                open_sums, complete = next_sums(open_sums, lines_ahead(table, word[0] * TAPS))
                store(sums, place & ring, complete + load_integers(sums, place & ring) if number else complete)
                word, place = ahead(word, stride), place + stride


@step
def pool_sums(layer: Layer, work: Workspace, part: int, place: int, out: Pointer) -> None:
    sums, ring = address(work.sums, 0), len(work.sums) - 1
    best = load_integers(sums, place & ring)
    for later in range(place + 1, place + layer.pool):
        best = minimum(best, load_integers(sums, later & ring))
    store(out, 0, to_floats(best))
    channels = work.sums.shape[1]
    highest = address(layer.highest, part * channels)
    for vector in range(channels // LANES):
        store(out, vector, rectify(load(highest, vector) - load(out, vector) * splat(layer.table_step)))


@step
def first_layer(layer: Layer, work: Workspace, places: Ints) -> None:
    """Fill `pools` and `pool_rows` for the windows at `places`."""
    marks, width, channels = work.pool_marks, work.pools.shape[1], work.sums.shape[1]
    marks[:] = 0
    for start in places:
        for number in range(layer.pools):
            place = np.uint64(start + number * layer.pool)
            marks[place >> np.uint64(6)] |= np.uint64(1) << (place & np.uint64(63))
    for part in range(width // channels):
        summed = row = 0
        for index in range(len(marks)):
            bits = marks[index]
            while bits:
                at = 64 * index + lowest_set_bit(bits)
                bits &= bits - np.uint64(1)
                while summed < at + layer.pool:
                    sum_tile(layer, work, part, summed)
                    summed += TILE
                pool_sums(layer, work, part, at, address(work.pools, row * width + part * channels))
                work.pool_rows[at] = row
                row += 1
