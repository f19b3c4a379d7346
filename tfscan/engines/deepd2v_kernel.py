"""DeepD2V's scores, compiled by numba.

Layout. LANES windows run side by side, one in each lane of a vector, so a window's score never depends on its
neighbours. Activations are [position][channel][lane]: the input of a convolution at one position is then a
contiguous run of vectors, and convolutions, LSTM gates and dense layers are all the one product `affine`.
Its matrices are [group][bias, then each input][GROUP outputs], read once from front to back.

The two combined strands are convolved piece by piece (see `deepd2v_cpu.plan_pieces`), which keeps the
activations in cache and computes what the strands share only once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np

from tfscan.arrays import Bases, Floats, Ints
from tfscan.dna import WINDOW
from tfscan.engines.simd import (
    LANES,
    SHORT,
    address,
    ahead,
    load,
    load_short,
    maximum,
    minimum,
    multiply_add,
    splat,
    store,
    transpose,
)
from tfscan.models.sizes import COMBINED

GROUP = 8

Pointer = Any
Vector = Any
Function = TypeVar("Function", bound=Callable[..., Any])


class Network(NamedTuple):
    tables: Floats  # [table][word][channel], channels padded to a multiple of SHORT
    table_offsets: Ints
    word_length: int
    second: Floats
    third: Floats
    lstm_forward: Floats  # inputs: features, then state; outputs: input, forget, cell and output gates
    lstm_backward: Floats
    dense: Floats
    output: Floats  # padded to one group
    pieces: Ints  # rows of: first base in the two joined strands, and the positions out of each block
    step_slots: Ints  # [strand][step]: where among the pieces' outputs that step lies


def step(function: Function) -> Function:
    return cast(Function, numba.njit(function, error_model="numpy"))


def entry_point(function: Function) -> Function:
    return cast(Function, numba.njit(function, error_model="numpy", nogil=True, cache=True))


@step
def tanh(x: Vector) -> Vector:
    """A minimax rational fit on [0, 7.3], within 1e-6 of tanh everywhere."""
    x = minimum(maximum(x, splat(-7.3)), splat(7.3))
    square = x * x
    above = multiply_add(square, splat(1.20508128e-05), splat(3.00580587e-03))
    above = multiply_add(square, above, splat(0.129756302))
    above = multiply_add(square, above, splat(0.999999709))
    below = multiply_add(square, splat(2.66505906e-07), splat(2.46580688e-04))
    below = multiply_add(square, below, splat(2.40365971e-02))
    below = multiply_add(square, below, splat(0.463088503))
    return x * above / multiply_add(square, below, splat(1.0))


@step
def sigmoid_of_twice(x: Vector) -> Vector:
    """The gates' weights are halved beforehand, which saves a product here."""
    return multiply_add(tanh(x), splat(0.5), splat(0.5))


@step
def affine(matrix: Floats, inputs: Pointer, outputs: Pointer) -> None:
    groups, rows, _ = matrix.shape
    for group in range(groups):
        weights = address(matrix, group * rows * GROUP)
        a, b, c, d = splat(weights[0]), splat(weights[1]), splat(weights[2]), splat(weights[3])
        e, f, g, h = splat(weights[4]), splat(weights[5]), splat(weights[6]), splat(weights[7])
        for row in range(rows - 1):
            weights = ahead(weights, GROUP)
            x = load(inputs, row)
            a, b = multiply_add(splat(weights[0]), x, a), multiply_add(splat(weights[1]), x, b)
            c, d = multiply_add(splat(weights[2]), x, c), multiply_add(splat(weights[3]), x, d)
            e, f = multiply_add(splat(weights[4]), x, e), multiply_add(splat(weights[5]), x, f)
            g, h = multiply_add(splat(weights[6]), x, g), multiply_add(splat(weights[7]), x, h)
        sums = ahead(outputs, group * GROUP * LANES)
        store(sums, 0, a), store(sums, 1, b), store(sums, 2, c), store(sums, 3, d)
        store(sums, 4, e), store(sums, 5, f), store(sums, 6, g), store(sums, 7, h)


@step
def width(matrix: Floats) -> int:
    return len(matrix) * GROUP


@step
def read_words(bases: Bases, starts: Ints, word_length: int, strands: Bases, words: Any) -> None:
    """Fill [base][lane] `words` for both combined strands, end to end. Spare lanes repeat the last window."""
    for lane in range(LANES):
        start = starts[min(lane, len(starts) - 1)]
        for place in range(WINDOW):
            strands[place, lane] = bases[start + place] & 3
    for place in range(WINDOW):
        mirrored = WINDOW - 1 - place
        for lane in range(LANES):
            base = strands[place, lane]
            strands[WINDOW + place, lane] = strands[6 * WINDOW + place, lane] = 3 - base
            strands[2 * WINDOW + mirrored, lane] = strands[5 * WINDOW + mirrored, lane] = base
            strands[3 * WINDOW + mirrored, lane] = strands[4 * WINDOW + mirrored, lane] = 3 - base
            strands[7 * WINDOW + place, lane] = base
    words[:] = 0
    for place in range(word_length):
        shifted = strands.ravel()[place * LANES :]
        for index in range(len(shifted)):
            words[index] = words[index] * 4 + shifted[index]


@step
def table_rows(table: Pointer, row_vectors: int, words: Any, base: int, lane: int) -> tuple[Vector, ...]:
    """The rows for two neighbouring bases of two neighbouring lanes."""
    at = np.uint64(base * LANES + lane)  # unsigned, or numba checks for a negative index
    return (
        load_short(table, words[at] * row_vectors),
        load_short(table, words[at + np.uint64(LANES)] * row_vectors),
        load_short(table, words[at + np.uint64(1)] * row_vectors),
        load_short(table, words[at + np.uint64(LANES + 1)] * row_vectors),
    )


@step
def look_up_block(network: Network, words: Any, first: int, count: int, rows: Pointer, out: Pointer) -> None:
    """The first block. A table row holds channels, so sums are made lane by lane, and then transposed."""
    tables, offsets = network.tables, network.table_offsets
    _, vocabulary, channels = tables.shape
    parts = channels // SHORT
    for position in range(count):
        base = first + 2 * position
        for part in range(parts):
            for lane in range(0, LANES, 2):
                table = address(tables, part * SHORT)
                a, b, c, d = table_rows(table, parts, words, base, lane)
                for number in range(1, len(offsets)):
                    table = ahead(table, vocabulary * channels)
                    e, f, g, h = table_rows(table, parts, words, base + offsets[number], lane)
                    a, b, c, d = a + e, b + f, c + g, d + h
                store(rows, lane, maximum(a, b)), store(rows, lane + 1, maximum(c, d))
            pooled = ahead(out, (position * channels + part * SHORT) * LANES)
            transpose(rows, pooled)
            for channel in range(SHORT):
                store(pooled, channel, maximum(load(pooled, channel), splat(0.0)))


@step
def convolve_block(matrix: Floats, inputs: Pointer, channels: int, count: int, odd: Pointer, out: Pointer) -> None:
    """Convolution, ReLU and a max-pool of 2, for `count` pooled positions."""
    for position in range(count):
        even = ahead(out, position * width(matrix) * LANES)
        affine(matrix, ahead(inputs, 2 * position * channels * LANES), even)
        affine(matrix, ahead(inputs, (2 * position + 1) * channels * LANES), odd)
        for channel in range(width(matrix)):
            store(even, channel, maximum(maximum(load(even, channel), load(odd, channel)), splat(0.0)))


@step
def recur(matrix: Floats, features: Pointer, slots: Ints, scratch: Pointer, out: Pointer) -> None:
    """One direction of the LSTM over the features in `slots`. Leaves its last state in `out`."""
    units = width(matrix) // 4
    channels = matrix.shape[1] - 1 - units
    inputs = scratch
    state = ahead(inputs, channels * LANES)
    cells = ahead(state, units * LANES)
    gates = ahead(cells, units * LANES)
    for unit in range(units):
        store(state, unit, splat(0.0)), store(cells, unit, splat(0.0))
    for slot in slots:
        for channel in range(channels):
            store(inputs, channel, load(features, slot * channels + channel))
        affine(matrix, inputs, gates)
        for unit in range(units):
            added = sigmoid_of_twice(load(gates, unit)) * tanh(load(gates, 2 * units + unit))
            kept = sigmoid_of_twice(load(gates, units + unit))
            store(cells, unit, multiply_add(kept, load(cells, unit), added))
        for unit in range(units):
            store(state, unit, sigmoid_of_twice(load(gates, 3 * units + unit)) * tanh(load(cells, unit)))
    for unit in range(units):
        store(out, unit, load(state, unit))


@step
def strand_logits(network: Network, features: Pointer, slots: Ints, states: Pointer, scratch: Pointer) -> Vector:
    units = width(network.lstm_forward) // 4
    recur(network.lstm_forward, features, slots, scratch, states)
    recur(network.lstm_backward, features, slots[::-1].copy(), scratch, ahead(states, units * LANES))
    affine(network.dense, states, scratch)
    for unit in range(width(network.dense)):
        store(scratch, unit, maximum(load(scratch, unit), splat(0.0)))
    affine(network.output, scratch, states)
    return load(states, 0)


@entry_point
def score_windows(network: Network, bases: Bases, starts: Ints, buffers: tuple[Floats, ...], out: Floats) -> None:
    """Write each window's score to `out`, whose length is rounded up to whole vectors."""
    first, second, features = address(buffers[0], 0), address(buffers[1], 0), address(buffers[2], 0)
    states, scratch = address(buffers[3], 0), address(buffers[4], 0)
    strands = np.empty((2 * COMBINED, LANES), np.uint8)
    words = np.empty(strands.size, np.uint16)
    for done in range(0, len(starts), LANES):
        read_words(bases, starts[done:], network.word_length, strands, words)
        piece_features = features
        for piece in network.pieces:
            look_up_block(network, words, piece[0], piece[1], scratch, first)
            convolve_block(network.second, first, network.tables.shape[2], piece[2], scratch, second)
            convolve_block(network.third, second, width(network.second), piece[3], scratch, piece_features)
            piece_features = ahead(piece_features, piece[3] * width(network.third) * LANES)
        given = strand_logits(network, features, network.step_slots[0], states, scratch)
        other = strand_logits(network, features, network.step_slots[1], states, scratch)
        store(address(out, done), 0, (given + other) * splat(0.5))
