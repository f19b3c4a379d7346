"""The first layer of kmer-cnn and of the shared network, with its max-pool, as a Triton kernel.

Layout. Tables are [tap][k-mer][column]. A column of 32 bits holds two filters, as low + high * 2**16, so that one
addition sums both: neither sum can leave 16 bits. The high filters follow all the low ones.
"""

import triton
import triton.language as tl

PLACES = tl.constexpr(32)
COLUMNS = tl.constexpr(32)  # of a program, whose part of the tables then stays in the first-level cache
LOWEST = tl.constexpr(-(2**31))


@triton.jit(do_not_specialize=["count"])
def best_sums(
    words: tl.tensor,
    places: tl.tensor,
    count: tl.tensor,
    tables: tl.tensor,
    out: tl.tensor,
    FILTERS: tl.constexpr,
    WIDTH: tl.constexpr,
    VOCABULARY: tl.constexpr,
    TAPS: tl.constexpr,
    KMER_STRIDE: tl.constexpr,
    POOL: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """Fill [place][filter] `out` with the best sum of the pool that starts there. Tables have WIDTH columns."""
    row = tl.program_id(0).to(tl.int64) * PLACES + tl.arange(0, PLACES)
    column = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    first = words + tl.load(places + tl.minimum(row, count - 1))[:, None]
    low, high = tl.full((PLACES, COLUMNS), LOWEST, tl.int32), tl.full((PLACES, COLUMNS), LOWEST, tl.int32)
    for position in range(POOL):
        sums = tl.zeros((PLACES, COLUMNS), tl.int32)
        for tap in range(TAPS):
            word = tl.load(first + position + tap * KMER_STRIDE)
            sums += tl.load(tables + (tap * VOCABULARY + word) * WIDTH + column)
        low, high = tl.maximum(low, sums << 16), tl.maximum(high, sums)
    own, is_real = out + row[:, None] * FILTERS + column, row[:, None] < count
    tl.store(own, (low >> 16) * STEP, is_real & (column < FILTERS))
    tl.store(own + WIDTH, ((high + 2**15) >> 16) * STEP, is_real & (column + WIDTH < FILTERS))
