"""All of DeepD2V in one Triton kernel, from bases to logits.

Layout. A row is one strand of one window, and a program takes ROWS of them through every layer. It keeps their
activations in its own part of a scratch buffer, as [position][row][channel], so that a tile of rows is one coalesced
load and one operand of a matrix product. A barrier separates the layers, since threads read what others wrote. The
LSTM's state stays in registers. Layer widths are padded with zeros to a power of two, at least 16, as `tl.dot` needs.
Matrices are [input][output], and a layer's biases follow its last one.
"""

import triton
import triton.language as tl

from tfscan.core import dna
from tfscan.networks import config

ROWS = tl.constexpr(64)
TILE = tl.constexpr(128)  # positions times rows, in the layers where positions are independent
WINDOW = tl.constexpr(dna.WINDOW)
COMBINED = tl.constexpr(config.COMBINED)


@triton.jit
def _matrix(weights: tl.tensor, number: tl.tensor, INPUTS: tl.constexpr, OUTPUTS: tl.constexpr) -> tl.tensor:
    inputs, outputs = tl.arange(0, INPUTS), tl.arange(0, OUTPUTS)
    return tl.load(weights + (number * INPUTS + inputs[:, None]) * OUTPUTS + outputs[None, :])


@triton.jit
def _biases(pointer: tl.tensor, HEIGHT: tl.constexpr, OUTPUTS: tl.constexpr) -> tl.tensor:
    return tl.broadcast_to(tl.load(pointer + tl.arange(0, OUTPUTS))[None, :], (HEIGHT, OUTPUTS))


@triton.jit
def _add_product(sums: tl.tensor, inputs: tl.tensor, matrix: tl.tensor) -> tl.tensor:
    """Three TF32 products make one of float32 precision. A single one is too coarse for logits within 1e-3."""
    return tl.dot(inputs, matrix, sums, input_precision="tf32x3")


@triton.jit
def _tile(first: tl.tensor, POSITIONS: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The positions and rows of a tile. Past the end, it repeats the last position."""
    flat = first + tl.arange(0, TILE)
    return tl.minimum(flat // ROWS, POSITIONS - 1), flat % ROWS


@triton.jit
def _channels(activations: tl.tensor, position: tl.tensor, row: tl.tensor, CHANNELS: tl.constexpr) -> tl.tensor:
    return activations + ((position * ROWS + row) * CHANNELS)[:, None] + tl.arange(0, CHANNELS)[None, :]


@triton.jit
def _read_words(
    bases: tl.tensor, starts: tl.tensor, last_window: tl.tensor, words: tl.tensor, WORD_LENGTH: tl.constexpr
) -> None:
    """The word at each base of the combined strand. Odd rows are the other strand."""
    row = tl.arange(0, TILE) % ROWS
    start = tl.load(starts + tl.minimum((tl.program_id(0) * ROWS + row) // 2, last_window))
    for first in range(0, (COMBINED - WORD_LENGTH + 1) * ROWS, TILE):
        position, _ = _tile(first, COMBINED - WORD_LENGTH + 1)
        word = tl.zeros((TILE,), tl.int32)
        for letter in tl.static_range(WORD_LENGTH):
            segment, place = (position + letter) // WINDOW, (position + letter) % WINDOW
            segment = tl.where(row % 2 == 1, 3 - segment, segment)
            base = tl.load(bases + start + tl.where(segment >= 2, WINDOW - 1 - place, place)).to(tl.int32) & 3
            word = 4 * word + tl.where(segment % 2 == 1, 3 - base, base)
        tl.store(words + position * ROWS + row, word.to(tl.int16))
    tl.debug_barrier()


@triton.jit
def _look_up(
    words: tl.tensor,
    tables: tl.tensor,
    offsets: tl.tensor,
    out: tl.tensor,
    POSITIONS: tl.constexpr,
    TABLES: tl.constexpr,
    VOCABULARY: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """The first block: sums of table rows, a max-pool of 2, and ReLU."""
    for first in range(0, POSITIONS * ROWS, TILE):
        position, row = _tile(first, POSITIONS)
        even, odd = tl.zeros((TILE, CHANNELS), tl.float32), tl.zeros((TILE, CHANNELS), tl.float32)
        for number in range(TABLES):
            table = tables + number * VOCABULARY * CHANNELS + tl.arange(0, CHANNELS)[None, :]
            word = words + (2 * position + tl.load(offsets + number)) * ROWS + row
            even += tl.load(table + tl.load(word).to(tl.int32)[:, None] * CHANNELS)
            odd += tl.load(table + tl.load(word + ROWS).to(tl.int32)[:, None] * CHANNELS)
        tl.store(_channels(out, position, row, CHANNELS), tl.maximum(tl.maximum(even, odd), 0.0))
    tl.debug_barrier()


@triton.jit
def _convolve(
    inputs: tl.tensor,
    weights: tl.tensor,
    out: tl.tensor,
    POSITIONS: tl.constexpr,
    TAPS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """A later block: convolution, a max-pool of 2, and ReLU."""
    biases = _biases(weights + TAPS * CHANNELS * CHANNELS, TILE, CHANNELS)
    for first in range(0, POSITIONS * ROWS, TILE):
        position, row = _tile(first, POSITIONS)
        even, odd = biases, biases
        for tap in range(TAPS):
            matrix = _matrix(weights, tap, CHANNELS, CHANNELS)
            even = _add_product(even, tl.load(_channels(inputs, 2 * position + tap, row, CHANNELS)), matrix)
            odd = _add_product(odd, tl.load(_channels(inputs, 2 * position + tap + 1, row, CHANNELS)), matrix)
        tl.store(_channels(out, position, row, CHANNELS), tl.maximum(tl.maximum(even, odd), 0.0))
    tl.debug_barrier()


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _gate(
    weights: tl.tensor,
    number: tl.tensor,
    features: tl.tensor,
    state: tl.tensor,
    CHANNELS: tl.constexpr,
    UNITS: tl.constexpr,
) -> tl.tensor:
    """A gate's weights are those of the features, those of the state, and the biases."""
    own = weights + number * (CHANNELS + UNITS + 1) * UNITS
    sums = _biases(own + (CHANNELS + UNITS) * UNITS, ROWS, UNITS)
    sums = _add_product(sums, features, _matrix(own, 0, CHANNELS, UNITS))
    return _add_product(sums, state, _matrix(own + CHANNELS * UNITS, 0, UNITS, UNITS))


@triton.jit
def _recur(
    inputs: tl.tensor,
    weights: tl.tensor,
    BACKWARD: tl.constexpr,
    STEPS: tl.constexpr,
    CHANNELS: tl.constexpr,
    UNITS: tl.constexpr,
) -> tl.tensor:
    """The last state of one direction of the LSTM."""
    state, cell = tl.zeros((ROWS, UNITS), tl.float32), tl.zeros((ROWS, UNITS), tl.float32)
    for step in range(STEPS):
        position = STEPS - 1 - step if BACKWARD else step
        features = tl.load(_channels(inputs, position, tl.arange(0, ROWS), CHANNELS))
        let_in = tl.sigmoid(_gate(weights, 4 * BACKWARD, features, state, CHANNELS, UNITS))
        kept = tl.sigmoid(_gate(weights, 4 * BACKWARD + 1, features, state, CHANNELS, UNITS))
        cell = kept * cell + let_in * _tanh(_gate(weights, 4 * BACKWARD + 2, features, state, CHANNELS, UNITS))
        state = tl.sigmoid(_gate(weights, 4 * BACKWARD + 3, features, state, CHANNELS, UNITS)) * _tanh(cell)
    return state


@triton.jit(do_not_specialize=["last_window"])
def strand_logits(
    bases: tl.tensor,
    starts: tl.tensor,
    last_window: tl.tensor,
    tables: tl.tensor,
    table_offsets: tl.tensor,
    second: tl.tensor,
    third: tl.tensor,
    lstm: tl.tensor,
    dense: tl.tensor,
    output: tl.tensor,
    words: tl.tensor,
    scratch: tl.tensor,
    logits: tl.tensor,
    WORD_LENGTH: tl.constexpr,
    TABLES: tl.constexpr,
    SECOND_TAPS: tl.constexpr,
    THIRD_TAPS: tl.constexpr,
    FIRST_POSITIONS: tl.constexpr,
    SECOND_POSITIONS: tl.constexpr,
    STEPS: tl.constexpr,
    CHANNELS: tl.constexpr,
    UNITS: tl.constexpr,
    DENSE: tl.constexpr,
) -> None:
    """Fill [window][strand] `logits`, which like `words` and `scratch` has room for whole programs."""
    program = tl.program_id(0).to(tl.int64)
    words += program * (COMBINED * ROWS)
    first_block = scratch + program * ((FIRST_POSITIONS + SECOND_POSITIONS) * ROWS * CHANNELS)
    second_block = first_block + FIRST_POSITIONS * ROWS * CHANNELS
    features = first_block  # dead by then

    _read_words(bases, starts, last_window, words, WORD_LENGTH)
    _look_up(words, tables, table_offsets, first_block, FIRST_POSITIONS, TABLES, 4**WORD_LENGTH, CHANNELS)
    _convolve(first_block, second, second_block, SECOND_POSITIONS, SECOND_TAPS, CHANNELS)
    _convolve(second_block, third, features, STEPS, THIRD_TAPS, CHANNELS)

    hidden = _biases(dense + 2 * UNITS * DENSE, ROWS, DENSE)
    for backward in tl.static_range(2):
        state = _recur(features, lstm, backward, STEPS, CHANNELS, UNITS)
        hidden = _add_product(hidden, state, _matrix(dense, backward, UNITS, DENSE))
    sums = tl.sum(tl.maximum(hidden, 0.0) * tl.load(output + tl.arange(0, DENSE))[None, :], axis=1)
    tl.store(logits + program * ROWS + tl.arange(0, ROWS), sums + tl.load(output + DENSE))
