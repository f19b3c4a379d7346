"""The CPU engine for DeepD2V: a numba kernel, and the weights laid out for it.

Layout. LANES windows run side by side, one in each lane of a vector, and lanes never mix. Each lane works through
a run of evenly spaced windows, by the instructions of `deepd2v_plan`. An activation is a slot of [channel][lane],
reused as soon as it is dead so that all of them stay in cache. Convolutions, LSTM gates and dense layers are
all the product `accumulate`. Its matrices are [group][bias, then each input][GROUP outputs], read once from front
to back.
"""

import math
from collections.abc import Mapping
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from tfscan.core import dna, spans
from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.core.compiled import entry_point
from tfscan.core.dna import WINDOW
from tfscan.core.simd import (
    LANES,
    SHORT,
    Pointer,
    Vector,
    address,
    ahead,
    aligned,
    aligned_zeros,
    load,
    load_short,
    low_bits_as_exponent,
    maximum,
    minimum,
    multiply_add,
    rectify,
    splat,
    step,
    store,
    transpose,
)
from tfscan.engines.cpu.deepd2v_plan import Operation, Plan, plan_run
from tfscan.networks.config import COMBINED, DeepD2VSizes
from tfscan.networks.tables import Folding

GROUP = 4
SIGMOID_SCALE = -math.log2(math.e)  # the gates' weights are scaled by this beforehand, so exp() becomes a power of 2
TANH_SCALE = 2 * SIGMOID_SCALE
SATURATED = 30.0  # the largest exponent of 2, at which a product of three such powers stays finite
ROUNDER = 1.5 * 2**23 + 127  # adding it leaves a float32's whole part in the low bits, biased as an exponent is

Sums = tuple[Vector, ...]  # one for each output of a group
RUN_LENGTHS = (16, 4, 2)  # in windows; longer runs share more work, and shorter ones fit between gaps
LONGEST_WORD = 5  # 5-mer tables are as fast as 6-mer tables, and take a third of the cache

_PLANNING = Lock()  # without it, every worker would make the same plan before the first is cached


class Network(NamedTuple):
    tables: Floats  # [part][table][word][SHORT channels]
    table_offsets: Ints
    word_length: int
    second: Floats
    third: Floats
    lstm: Floats  # by direction; inputs: features, then state; a group is a unit's input, forget, cell and output gates
    dense: Floats
    output: Floats  # padded to one group
    slot_floats: int


@step
def one_plus_exp2(x: Vector) -> Vector:
    """Approximate 1 + 2**x within 3e-6: 2**round(x) is multiplied by a minimax polynomial of the remainder."""
    x = minimum(maximum(x, splat(-SATURATED)), splat(SATURATED))
    rounded = x + splat(ROUNDER)
    rest = x - (rounded - splat(ROUNDER))
    power = multiply_add(rest, splat(0.00958285364), splat(0.0559064259))
    power = multiply_add(rest, power, splat(0.240240986))
    power = multiply_add(rest, power, splat(0.693124193))
    power = multiply_add(rest, power, splat(1.0))
    return multiply_add(power, low_bits_as_exponent(rounded), splat(1.0))


@step
def biases(weights: Pointer) -> Sums:
    return splat(weights[0]), splat(weights[1]), splat(weights[2]), splat(weights[3])


@step
def accumulate(sums: Sums, weights: Pointer, inputs: Pointer, count: int) -> Sums:
    a, b, c, d = sums
    for row in range(count):
        x = load(inputs, row)
        a, b = multiply_add(splat(weights[0]), x, a), multiply_add(splat(weights[1]), x, b)
        c, d = multiply_add(splat(weights[2]), x, c), multiply_add(splat(weights[3]), x, d)
        weights = ahead(weights, GROUP)
    return a, b, c, d


@step
def store_group(out: Pointer, group: int, sums: Sums) -> None:
    target = ahead(out, group * GROUP * LANES)
    store(target, 0, sums[0]), store(target, 1, sums[1]), store(target, 2, sums[2]), store(target, 3, sums[3])


@step
def width(matrix: Floats) -> int:
    return len(matrix) * GROUP


@step
def affine(matrix: Floats, memory: Pointer, slots: Ints, slot_floats: int, out: Pointer) -> None:
    """Apply a matrix and its biases to the concatenated channels of `slots`."""
    groups, rows, _ = matrix.shape
    channels = (rows - 1) // len(slots)
    for group in range(groups):
        weights = address(matrix, group * rows * GROUP)
        sums = biases(weights)
        for tap in range(len(slots)):
            inputs = ahead(memory, slots[tap] * slot_floats)
            sums = accumulate(sums, ahead(weights, (1 + tap * channels) * GROUP), inputs, channels)
        store_group(out, group, sums)


@step
def pool_and_rectify(first: Pointer, second: Pointer, channels: int, out: Pointer) -> None:
    for channel in range(channels):
        store(out, channel, rectify(maximum(load(first, channel), load(second, channel))))


@step
def read_words(bases: Bases, starts: Ints, word_length: int, strands: Bases, words: Any) -> None:
    """Fill [base][lane] `words` with the k-mer number at each base of both combined strands, laid end to end."""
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
def table_rows(table: Pointer, word: Pointer) -> tuple[Vector, ...]:
    """Load the table rows for two neighbouring bases in each of two neighbouring lanes."""
    a, b = load_short(table, word[0]), load_short(table, word[LANES])
    return a, b, load_short(table, word[1]), load_short(table, word[LANES + 1])


@step
def look_up(network: Network, words: Pointer, rows: Pointer, out: Pointer) -> None:
    """Compute the first block. A table row holds channels, so sums are made lane by lane, and then transposed."""
    parts, tables, vocabulary, _ = network.tables.shape
    offsets = address(network.table_offsets, 0)
    for part in range(parts):
        for lane in range(0, LANES, 2):
            table = address(network.tables, part * tables * vocabulary * SHORT)
            a, b, c, d = table_rows(table, ahead(words, lane))
            for number in range(1, tables):
                table = ahead(table, vocabulary * SHORT)
                e, f, g, h = table_rows(table, ahead(words, offsets[number] * LANES + lane))
                a, b, c, d = a + e, b + f, c + g, d + h
            store(rows, lane, rectify(maximum(a, b))), store(rows, lane + 1, rectify(maximum(c, d)))
        for lane in range(0, LANES, SHORT):
            transpose(ahead(rows, lane * SHORT), ahead(out, part * SHORT * LANES + lane))


@step
def update_units(gates: Pointer, units: int, cells: Pointer, state: Pointer) -> None:
    """Advance the LSTM's cells and state by one step.

    With d = 1 + exp(-x), sigmoid(x) is 1 / d and tanh(x / 2) is (2 - d) / d, so gates can share a division.
    The loops are short because the processor overlaps the long dependency chains of their iterations only if it can
    see several iterations at once.
    """
    for gate in range(GROUP * units):
        store(gates, gate, one_plus_exp2(load(gates, gate)))
    for unit in range(units):
        unit_gates = ahead(gates, unit * GROUP * LANES)
        kept, new = load(unit_gates, 1), load(unit_gates, 2)
        added = load(unit_gates, 0) * new
        store(cells, unit, multiply_add(load(cells, unit), added, (splat(2.0) - new) * kept) / (added * kept))
    for unit in range(units):
        store(state, unit, one_plus_exp2(load(cells, unit) * splat(TANH_SCALE)))
    for unit in range(units):
        shown = load(state, unit)
        store(state, unit, (splat(2.0) - shown) / (shown * load(gates, unit * GROUP + 3)))


@step
def recur(matrix: Floats, memory: Pointer, slots: Ints, slot_floats: int, scratch: Pointer, state: Pointer) -> None:
    """Run one direction of the LSTM over the features in `slots`, and leave its last state in `state`."""
    units, rows, _ = matrix.shape
    channels = rows - 1 - units
    cells, gates = scratch, ahead(scratch, units * LANES)
    for unit in range(units):
        store(state, unit, splat(0.0)), store(cells, unit, splat(0.0))
    for slot in slots:
        features = ahead(memory, slot * slot_floats)
        for unit in range(units):
            weights = address(matrix, unit * rows * GROUP)
            sums = accumulate(biases(weights), ahead(weights, GROUP), features, channels)
            store_group(gates, unit, accumulate(sums, ahead(weights, (1 + channels) * GROUP), state, units))
        update_units(gates, units, cells, state)


@step
def window_scores(network: Network, memory: Pointer, slots: Ints, states: Pointer, scratch: Pointer) -> Vector:
    """Return the mean logit of the two strands, whose LSTM inputs are in `slots`, one strand after the other."""
    units, steps, whole, total = network.lstm.shape[1], len(slots) // 2, np.zeros(1, np.int64), splat(0.0)
    for strand in range(2):
        inputs = slots[strand * steps : (strand + 1) * steps]
        for direction in range(2):
            state = ahead(states, direction * units * LANES)
            recur(network.lstm[direction], memory, inputs[:: 1 - 2 * direction], network.slot_floats, scratch, state)
        affine(network.dense, states, whole, 0, scratch)
        pool_and_rectify(scratch, scratch, width(network.dense), scratch)
        affine(network.output, scratch, whole, 0, states)
        total = total + load(states, 0)
    return total * splat(0.5)


@entry_point
def score_runs(network: Network, plan: Plan, bases: Bases, starts: Ints, buffers: tuple[Floats, ...]) -> Floats:
    """Score the windows at `starts`, which is [batch][window of the run][lane], by following the plan."""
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
                look_up(network, address(words, where * LANES), scratch, out)
            elif operation == Operation.RECUR:
                store(address(scores[batch, where], 0), 0, window_scores(network, memory, slots, states, scratch))
            else:
                matrix = network.second if operation < Operation.THIRD else network.third
                if operation in (Operation.SECOND, Operation.THIRD):
                    affine(matrix, memory, slots, slot_floats, out)
                else:
                    first, second = ahead(memory, slots[0] * slot_floats), ahead(memory, slots[1] * slot_floats)
                    pool_and_rectify(first, second, width(matrix), out)
    return scores


class DeepD2VCpuEngine:
    name = "numba"
    windows_per_call = 8192

    def __init__(self, sizes: DeepD2VSizes, weights: Mapping[str, Floats], threads: int) -> None:
        self.workers = threads
        self._sizes, self._network = sizes, _lay_out(sizes, weights)

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        dna.require_inside(bases, starts)
        scores = np.empty(len(starts), np.float32)
        left = np.arange(len(starts))
        for length in RUN_LENGTHS:
            runs, stride = _even_runs(starts[left], length)
            if len(runs):
                scores[left[runs]] = self._score_runs(bases, starts[left[runs]], stride)
                left = np.delete(left, runs)
        if len(left):
            padded = np.pad(left, (0, -len(left) % LANES), "edge")[:, None]
            scores[padded] = self._score_runs(bases, starts[padded], 0)
        return scores

    def _score_runs(self, bases: Bases, runs: Ints, stride: int) -> Floats:
        sizes, length = self._sizes, runs.shape[1]
        with _PLANNING:
            plan = plan_run(sizes, length, stride)
        floats = (
            plan.slots * self._network.slot_floats,
            2 * sizes.lstm * LANES,
            max(SHORT, 5 * sizes.lstm, sizes.dense) * LANES,
        )
        buffers = tuple(aligned_zeros((count,), np.float32) for count in floats)
        starts = np.ascontiguousarray(runs.reshape(-1, LANES, length).swapaxes(1, 2))
        return score_runs(self._network, plan, bases, starts, buffers).swapaxes(1, 2).reshape(runs.shape)


def _even_runs(starts: Ints, length: int) -> tuple[Ints, int]:
    """Find runs of evenly spaced windows. Return their indices, as (a multiple of LANES, length), and their stride."""
    gaps = np.diff(starts)
    near = gaps[(gaps > 0) & (gaps < dna.WINDOW)]  # windows that do not overlap share nothing
    stride = int(np.bincount(near).argmax()) if len(near) else dna.WINDOW
    even = spans.of_runs(gaps == stride) + np.array([0, 1])
    firsts = spans.positions(spans.merge(even - np.array([0, length - 1])), length)
    return firsts[: len(firsts) // LANES * LANES, None] + np.arange(length), stride


def _lay_out(sizes: DeepD2VSizes, weights: Mapping[str, Floats]) -> Network:
    def layer(name: str) -> tuple[Floats, Floats]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def convolution(block: int, padding: int) -> Floats:
        weight, bias = layer(f"convolutions.{block}")
        by_position = np.pad(weight.transpose(0, 2, 1), [(0, 0), (0, 0), (0, padding)])
        return _matrix(by_position.reshape(len(bias), -1), bias)

    def lstm(direction: str) -> Floats:
        weight = np.hstack([weights[f"lstm.weight_ih_{direction}"], weights[f"lstm.weight_hh_{direction}"]])
        bias = weights[f"lstm.bias_ih_{direction}"] + weights[f"lstm.bias_hh_{direction}"]
        scales = np.repeat(np.array([SIGMOID_SCALE, SIGMOID_SCALE, TANH_SCALE, SIGMOID_SCALE], np.float32), sizes.lstm)
        by_unit = np.arange(4 * sizes.lstm).reshape(4, -1).T.ravel()
        return _matrix((weight * scales[:, None])[by_unit], (bias * scales)[by_unit])

    folding = Folding(sizes, LONGEST_WORD)
    padding = -sizes.filters[0] % SHORT
    tables = np.pad(folding.stacked_tables(weights), [(0, 0), (0, 0), (0, padding)])
    return Network(
        aligned(np.stack(np.split(tables, tables.shape[2] // SHORT, axis=2))),
        np.array(folding.offsets),
        folding.word_length,
        convolution(1, padding),
        convolution(2, 0),
        aligned(np.stack([lstm("l0"), lstm("l0_reverse")])),
        _matrix(*layer("dense")),
        _matrix(*layer("output")),
        max(sizes.filters[0] + padding, *sizes.filters) * LANES,
    )


def _matrix(weight: Floats, bias: Floats) -> Floats:
    rows = np.pad(np.column_stack([bias, weight]), [(0, -len(bias) % GROUP), (0, 0)])
    return aligned(rows.reshape(-1, GROUP, rows.shape[1]).transpose(0, 2, 1))
