"""Small matrix products, as steps of a numba kernel. A row's result does not depend on the other rows.

Matrices are [part][bias, then each input][LANES outputs], where a part is LANES outputs' weights, so that it stays in
cache for all rows. Widths are padded with zeros to a multiple of CHANNELS.
"""

import numpy as np

from tfscan.core.arrays import Floats, Ints
from tfscan.core.simd import (
    LANES,
    address,
    ahead,
    aligned,
    load,
    lowest_set_bit,
    maximum,
    multiply_add,
    nonzero_lanes,
    rectify,
    splat,
    step,
    store,
)

CHANNELS = 32  # a multiple of LANES on every processor
ROWS = 4  # rows computed in one pass


def matrix_of(bias: Floats, *parts: Floats) -> Floats:
    """Lay out a matrix from its bias and, for each input row that it reads, the (inputs, outputs) weights."""
    rows = np.vstack([bias, *(np.pad(part, [(0, -len(part) % CHANNELS), (0, 0)]) for part in parts)])
    return aligned(np.pad(rows, [(0, 0), (0, -len(bias) % CHANNELS)]).reshape(len(rows), -1, LANES).swapaxes(0, 1))


def padded(width: int) -> int:
    return width + -width % CHANNELS


@step
def product(matrix: Floats, inputs: Floats, sources: Ints, count: int, lowest: float, out: Floats) -> None:
    """Compute row r of `out` from the concatenated rows `sources[r]` of `inputs`, clipped from below at `lowest`.

    The number of rows computed is `count` rounded up to a multiple of ROWS.
    """
    vectors, channels, taps, floor = len(matrix), inputs.shape[1], sources.shape[1], splat(lowest)
    for part in range(vectors):
        for first in range(0, count, ROWS):
            weights = address(matrix, part * matrix.shape[1] * LANES)
            a = b = c = d = load(weights, 0)
            for tap in range(taps):
                rows, origin = address(sources, first * taps + tap), address(inputs, 0)
                p, q = ahead(origin, rows[0] * channels), ahead(origin, rows[taps] * channels)
                r, s = ahead(origin, rows[2 * taps] * channels), ahead(origin, rows[3 * taps] * channels)
                for at in range(channels):
                    weights = ahead(weights, LANES)
                    w = load(weights, 0)
                    a, b = multiply_add(splat(p[at]), w, a), multiply_add(splat(q[at]), w, b)
                    c, d = multiply_add(splat(r[at]), w, c), multiply_add(splat(s[at]), w, d)
            target = address(out, (first * vectors + part) * LANES)
            store(target, 0, maximum(a, floor)), store(target, vectors, maximum(b, floor))
            store(target, 2 * vectors, maximum(c, floor)), store(target, 3 * vectors, maximum(d, floor))


@step
def sparse_product(matrix: Floats, inputs: Floats, count: int, out: Floats) -> None:
    """Multiply rows that are mostly 0 by the matrix, skipping the zeros, and apply ReLU."""
    vectors, channels = len(matrix), inputs.shape[1]
    listed = np.empty(channels, np.int64)
    for row in range(count):
        values, places, found = address(inputs, row * channels), address(listed, 0), 0
        for vector in range(channels // LANES):
            bits = nonzero_lanes(load(values, vector))
            while bits:
                places[found], found = vector * LANES + lowest_set_bit(bits), found + 1
                bits &= bits - np.uint64(1)
        for part in range(vectors):
            weights = address(matrix, part * matrix.shape[1] * LANES)
            total, other = load(weights, 0), splat(0.0)  # two sums alternate, so that additions can overlap
            for number in range(found):
                at = places[number]
                total, other = other, multiply_add(splat(values[at]), load(weights, 1 + at), total)
            store(address(out, row * vectors * LANES), part, rectify(total + other))
