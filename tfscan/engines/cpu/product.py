"""Small matrix products, as a step of a numba kernel. A row's result does not depend on the other rows.

Matrices are [bias, then each input][output], with widths that are padded with zeros to a multiple of CHANNELS.
"""

import numpy as np

from tfscan.arrays import Floats, Ints
from tfscan.engines.cpu.simd import (
    INTEGER_LANES,
    LANES,
    address,
    ahead,
    aligned,
    load,
    maximum,
    multiply_add,
    splat,
    step,
    store,
)

CHANNELS = INTEGER_LANES
ROWS = 4  # in one pass


def matrix_of(bias: Floats, *parts: Floats) -> Floats:
    """From the (inputs, outputs) weights of each row that it reads."""
    rows = np.vstack([bias, *(np.pad(part, [(0, -len(part) % CHANNELS), (0, 0)]) for part in parts)])
    return aligned(np.pad(rows, [(0, 0), (0, -len(bias) % CHANNELS)]))


def padded(width: int) -> int:
    return width + -width % CHANNELS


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
