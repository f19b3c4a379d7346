"""DeepD2V's scores, compiled by numba.

Layout. LANES windows run side by side, one in each lane of a vector, and lanes never mix. Each lane works through
a run of evenly spaced windows, by the instructions of `deepd2v_plan`. An activation is a slot of [channel][lane],
reused as soon as it is dead so that all of them stay in cache. Convolutions, LSTM gates and dense layers are
all the product `accumulate`. Its matrices are [group][bias, then each input][GROUP outputs], read once from front
to back.
"""

from typing import Any, NamedTuple

import numpy as np

from tfscan.arrays import Bases, Floats, Ints
from tfscan.dna import WINDOW
from tfscan.engines.deepd2v_plan import Operation, Plan
from tfscan.engines.simd import (
    LANES,
    SHORT,
    Pointer,
    Vector,
    address,
    ahead,
    entry_point,
    load,
    load_short,
    maximum,
    minimum,
    multiply_add,
    splat,
    step,
    store,
    transpose,
)
from tfscan.models.sizes import COMBINED

GROUP = 8

Sums = tuple[Vector, ...]  # one for each output of a group


class Network(NamedTuple):
    tables: Floats  # [table][word][channel], channels padded to a multiple of SHORT
    table_offsets: Ints
    word_length: int
    second: Floats
    third: Floats
    lstm_forward: Floats  # inputs: features, then state; a group is two units' input, forget, cell and output gates
    lstm_backward: Floats
    dense: Floats
    output: Floats  # padded to one group
    slot_floats: int


@step
def tanh_fraction(x: Vector) -> tuple[Vector, Vector]:
    """A minimax rational fit on [0, 7.3], within 1e-6 of tanh everywhere. Division is slow, so callers share one."""
    x = minimum(maximum(x, splat(-7.3)), splat(7.3))
    square = x * x
    above = multiply_add(square, splat(1.20508128e-05), splat(3.00580587e-03))
    above = multiply_add(square, above, splat(0.129756302))
    above = multiply_add(square, above, splat(0.999999709))
    below = multiply_add(square, splat(2.66505906e-07), splat(2.46580688e-04))
    below = multiply_add(square, below, splat(2.40365971e-02))
    below = multiply_add(square, below, splat(0.463088503))
    return x * above, multiply_add(square, below, splat(1.0))


@step
def doubled_sigmoid_fraction(half_x: Vector) -> tuple[Vector, Vector]:
    """2 sigmoid(x) = 1 + tanh(x / 2). The gates' weights are halved beforehand."""
    above, below = tanh_fraction(half_x)
    return above + below, below


@step
def biases(weights: Pointer) -> Sums:
    a, b, c, d = splat(weights[0]), splat(weights[1]), splat(weights[2]), splat(weights[3])
    return a, b, c, d, splat(weights[4]), splat(weights[5]), splat(weights[6]), splat(weights[7])


@step
def accumulate(sums: Sums, weights: Pointer, inputs: Pointer, count: int) -> Sums:
    a, b, c, d, e, f, g, h = sums
    for row in range(count):
        x = load(inputs, row)
        a, b = multiply_add(splat(weights[0]), x, a), multiply_add(splat(weights[1]), x, b)
        c, d = multiply_add(splat(weights[2]), x, c), multiply_add(splat(weights[3]), x, d)
        e, f = multiply_add(splat(weights[4]), x, e), multiply_add(splat(weights[5]), x, f)
        g, h = multiply_add(splat(weights[6]), x, g), multiply_add(splat(weights[7]), x, h)
        weights = ahead(weights, GROUP)
    return a, b, c, d, e, f, g, h


@step
def width(matrix: Floats) -> int:
    return len(matrix) * GROUP


@step
def affine(matrix: Floats, memory: Pointer, slots: Ints, slot_floats: int, out: Pointer) -> None:
    """Its inputs are the channels of `slots`, end to end."""
    groups, rows, _ = matrix.shape
    channels = (rows - 1) // len(slots)
    for group in range(groups):
        weights = address(matrix, group * rows * GROUP)
        sums = biases(weights)
        for tap in range(len(slots)):
            inputs = ahead(memory, slots[tap] * slot_floats)
            sums = accumulate(sums, ahead(weights, (1 + tap * channels) * GROUP), inputs, channels)
        own = ahead(out, group * GROUP * LANES)
        store(own, 0, sums[0]), store(own, 1, sums[1]), store(own, 2, sums[2]), store(own, 3, sums[3])
        store(own, 4, sums[4]), store(own, 5, sums[5]), store(own, 6, sums[6]), store(own, 7, sums[7])


@step
def pool_and_rectify(first: Pointer, second: Pointer, channels: int, out: Pointer) -> None:
    for channel in range(channels):
        store(out, channel, maximum(maximum(load(first, channel), load(second, channel)), splat(0.0)))


@step
def read_words(bases: Bases, starts: Ints, word_length: int, strands: Bases, words: Any) -> None:
    """Fill [base][lane] `words` for both combined strands, end to end."""
    for lane in range(LANES):
        window = bases[starts[lane] :]
        for place in range(WINDOW):
            strands[place, lane] = window[place] & 3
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
def look_up(network: Network, words: Any, base: int, rows: Pointer, out: Pointer) -> None:
    """The first block. A table row holds channels, so sums are made lane by lane, and then transposed."""
    tables, offsets = network.tables, network.table_offsets
    _, vocabulary, channels = tables.shape
    parts = channels // SHORT
    for part in range(parts):
        for lane in range(0, LANES, 2):
            table = address(tables, part * SHORT)
            a, b, c, d = table_rows(table, parts, words, base, lane)
            for number in range(1, len(offsets)):
                table = ahead(table, vocabulary * channels)
                e, f, g, h = table_rows(table, parts, words, base + offsets[number], lane)
                a, b, c, d = a + e, b + f, c + g, d + h
            store(rows, lane, maximum(a, b)), store(rows, lane + 1, maximum(c, d))
        transpose(rows, ahead(out, part * SHORT * LANES))
    pool_and_rectify(out, out, channels, out)


@step
def update_unit(gates: Sums, unit: int, cells: Pointer, state: Pointer) -> None:
    let_in, let_in_below = doubled_sigmoid_fraction(gates[0])
    kept, kept_below = doubled_sigmoid_fraction(gates[1])
    new, new_below = tanh_fraction(gates[2])
    let_out, let_out_below = doubled_sigmoid_fraction(gates[3])
    added = let_in * new / (let_in_below * new_below)
    cell = multiply_add(kept / kept_below, load(cells, unit), added) * splat(0.5)
    shown, shown_below = tanh_fraction(cell)
    store(cells, unit, cell)
    store(state, unit, let_out * shown / (let_out_below * shown_below) * splat(0.5))


@step
def recur(matrix: Floats, memory: Pointer, slots: Ints, slot_floats: int, scratch: Pointer, out: Pointer) -> None:
    """One direction of the LSTM over the features in `slots`. Leaves its last state in `out`."""
    groups, rows, _ = matrix.shape
    units = 2 * groups
    channels = rows - 1 - units
    cells, state, next_state = scratch, ahead(scratch, units * LANES), ahead(scratch, 2 * units * LANES)
    for unit in range(units):
        store(state, unit, splat(0.0)), store(cells, unit, splat(0.0))
    for slot in slots:
        features = ahead(memory, slot * slot_floats)
        for group in range(groups):
            weights = address(matrix, group * rows * GROUP)
            gates = accumulate(biases(weights), ahead(weights, GROUP), features, channels)
            gates = accumulate(gates, ahead(weights, (1 + channels) * GROUP), state, units)
            update_unit(gates[:4], 2 * group, cells, next_state)
            update_unit(gates[4:], 2 * group + 1, cells, next_state)
        state, next_state = next_state, state
    for unit in range(units):
        store(out, unit, load(state, unit))


@step
def strand_logits(network: Network, memory: Pointer, slots: Ints, states: Pointer, scratch: Pointer) -> Vector:
    units, whole = width(network.lstm_forward) // 4, np.zeros(1, np.int64)
    recur(network.lstm_forward, memory, slots, network.slot_floats, scratch, states)
    recur(network.lstm_backward, memory, slots[::-1].copy(), network.slot_floats, scratch, ahead(states, units * LANES))
    affine(network.dense, states, whole, 0, scratch)
    pool_and_rectify(scratch, scratch, width(network.dense), scratch)
    affine(network.output, scratch, whole, 0, states)
    return load(states, 0)


@entry_point
def score_runs(network: Network, plan: Plan, bases: Bases, starts: Ints, buffers: tuple[Floats, ...]) -> Floats:
    """Scores for `starts`, which is [batch][window of the run][lane]."""
    memory, states, scratch = address(buffers[0], 0), address(buffers[1], 0), address(buffers[2], 0)
    code, slot_floats = plan.code, network.slot_floats
    strands = np.empty((2 * COMBINED, LANES), np.uint8)
    words = np.empty(strands.size, np.uint16)
    scores = np.empty(starts.shape, np.float32)
    for batch in range(len(starts)):
        at = 0
        while at < len(code):
            operation, where, out = code[at], code[at + 1], ahead(memory, code[at + 2] * slot_floats)
            slots = code[at + 4 : at + 4 + code[at + 3]]
            at += 4 + len(slots)
            if operation == Operation.READ:
                read_words(bases, starts[batch, where], network.word_length, strands, words)
            elif operation == Operation.LOOK_UP:
                look_up(network, words, where, scratch, out)
            elif operation == Operation.RECUR:
                given = strand_logits(network, memory, slots[: len(slots) // 2], states, scratch)
                other = strand_logits(network, memory, slots[len(slots) // 2 :], states, scratch)
                store(address(scores[batch, where], 0), 0, (given + other) * splat(0.5))
            else:
                matrix = network.second if operation < Operation.THIRD else network.third
                if operation in (Operation.SECOND, Operation.THIRD):
                    affine(matrix, memory, slots, slot_floats, out)
                else:
                    first, second = ahead(memory, slots[0] * slot_floats), ahead(memory, slots[1] * slot_floats)
                    pool_and_rectify(first, second, width(matrix), out)
    return scores
