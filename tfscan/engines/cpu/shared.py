"""The CPU engine for the shared network: numba kernels, and the weights laid out for them.

Each output has a cheap linear score, its screen. Only windows whose screen passes a gate get the full score.

Layout. Only the given strand is read: the first layer has each filter twice, as [filters][the same, reverse-
complemented], and the larger result counts. Up to the matches (each filter's maximum and sum over a window), all
numbers are whole multiples of a fraction of the tables' step, and so exact. A screen reads few filters, so there a
vector holds windows, and each screen sums just its own terms, in a fixed order. That is why a screen's score does not
depend on which other screens are computed with it.
"""

from collections.abc import Mapping
from threading import local
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfscan.core import dna
from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.core.compiled import entry_point
from tfscan.core.dna import WINDOW
from tfscan.core.simd import (
    LANES,
    SHORT,
    Pointer,
    address,
    aligned,
    aligned_zeros,
    load,
    load_short,
    maximum,
    multiply_add,
    splat,
    step,
    store,
    sum_of_lanes,
    transpose,
)
from tfscan.engines.cpu import table_layer
from tfscan.engines.cpu.product import CHANNELS, ROWS, matrix_of, padded, product, sparse_product
from tfscan.engines.cpu.table_layer import BLOCK_WINDOWS, first_layer, pack_block, read_words
from tfscan.networks.config import GATES, LARGEST_BIAS, SCREEN_GATE_WIDTH, TABLE_STEPS, SharedSizes
from tfscan.networks.tables import rounded_tables

# The kernel's first-layer maxima and sums are this many times those of the network's definition.
MATCH_SCALES = (TABLE_STEPS, 4 * TABLE_STEPS)
# If the screens read more than this share of the filters, computing the rest too costs less than running the first
# layer again for the windows that pass.
NEARLY_ALL = 0.8


class Screens(NamedTuple):
    first: table_layer.Layer
    has_all_filters: bool  # if so, the first layer is not computed again for the windows that pass
    taper: Floats
    bias: Floats
    ends: Ints  # where each screen's terms end in `inputs` and `weights`
    inputs: Ints  # the match that each term reads
    weights: Floats
    gate_starts: Floats
    gate_width: float


class ScreenWorkspace(NamedTuple):
    first: table_layer.Workspace
    matches: Floats  # [window][maxima, then sums], for LANES windows
    square: Floats  # a SHORT by SHORT tile of the matches, to be transposed
    by_match: Floats  # the matches, as [match][window]


class Network(NamedTuple):
    first: table_layer.Layer
    taper: Floats
    mixer: Floats
    pairs: Floats
    dense: Floats
    residual: Floats
    output: Floats  # [output][hidden, then the first filters' maxima], as any one window needs few outputs
    output_bias: Floats


class Workspace(NamedTuple):
    first: table_layer.Workspace  # shared with the screens, if they have all the filters
    mixed_rows: Ints  # for each pool, its row in `merged` and `mixed`, or -1 if no window that passed has it
    merged: Floats
    mixed: Floats
    with_neighbours: Floats  # [window and pool][the pool, then its neighbours' sum]
    pairs: Floats
    summaries: Floats  # [window][the matches, then the pairs' maxima and sums]
    hidden: Floats
    residual: Floats


@step
def fill_pools(layer: table_layer.Layer, work: table_layer.Workspace, bases: Bases, starts: Ints, places: Ints) -> int:
    """Compute the pools of as many windows as a block holds, and return how many windows that is.

    `places` receives the position of each window's first pool.
    """
    count = pack_block(bases, starts, work.strand, places)
    read_words(work.strand[: places[count - 1] + WINDOW], False, layer.k, work.words)
    places[:count] += layer.margin
    first_layer(layer, work, places[:count])
    return count


@step
def summarise(layer: table_layer.Layer, work: table_layer.Workspace, taper: Floats, place: int, out: Pointer) -> None:
    width = work.pools.shape[1]
    parts, row_at = width // 2 // LANES, address(work.pool_rows, place)
    for part in range(parts):
        best = total = splat(0.0)
        for number in range(layer.pools):
            row = address(work.pools, row_at[number * layer.pool] * width)
            values = maximum(load(row, part), load(row, parts + part)) * splat(taper[number])
            best, total = maximum(best, values), total + values
        store(out, part, best), store(out, parts + part, total)


@step
def turn_matches(work: ScreenWorkspace) -> None:
    width, square = work.matches.shape[1], address(work.square, 0)
    for lane in range(0, LANES, SHORT):
        for match in range(0, width, SHORT):
            for row in range(SHORT):
                store(square, row, load_short(address(work.matches, (lane + row) * width + match), 0))
            transpose(square, address(work.by_match, match * LANES + lane))


@step
def screen_block(screens: Screens, work: ScreenWorkspace, places: Ints, scores: Floats, done: int) -> None:
    """Compute every screen for a block of windows. It runs on past the last window, to a multiple of LANES."""
    by_match, inputs, weights = address(work.by_match, 0), address(screens.inputs, 0), address(screens.weights, 0)
    for first in range(0, len(places), LANES):
        for lane, place in enumerate(places[first : first + LANES]):
            summarise(
                screens.first, work.first, screens.taper, place, address(work.matches, lane * work.matches.shape[1])
            )
        turn_matches(work)
        begin = 0
        for screen, end in enumerate(screens.ends):
            total, other = splat(screens.bias[screen]), splat(0.0)
            for term in range(begin, end):
                total, other = other, multiply_add(splat(weights[term]), load(by_match, inputs[term]), total)
            store(address(scores, screen * scores.shape[1] + done + first), 0, total + other)
            begin = end


@step
def passing(screens: Screens, scores: Floats, first: int, count: int) -> Ints:
    """Return the indices, counted from `first`, of the windows that pass any output's gate."""
    passes = np.zeros(count, np.bool_)
    for screen, start in enumerate(screens.gate_starts):
        screened = scores[screen, first : first + count]
        for window in range(count):
            passes[window] |= screened[window] > start
    return np.flatnonzero(passes)


@step
def mix_pools(network: Network, work: Workspace, places: Ints) -> None:
    layer, parts, count = network.first, work.merged.shape[1] // LANES, 0
    work.mixed_rows[:] = -1
    for place in places:
        for number in range(layer.pools):
            row = work.first.pool_rows[place + number * layer.pool]
            if work.mixed_rows[row] < 0:
                both, out = (
                    address(work.first.pools, 2 * row * parts * LANES),
                    address(work.merged, count * parts * LANES),
                )
                for part in range(parts):
                    store(out, part, maximum(load(both, part), load(both, parts + part)))
                work.mixed_rows[row], count = count, count + 1
    sparse_product(network.mixer, work.merged, count, work.mixed)


@step
def pair_pools(network: Network, work: Workspace, places: Ints, in_order: Ints) -> None:
    pool, pools, width = network.first.pool, network.first.pools, work.mixed.shape[1]
    for window, place in enumerate(places):
        rows = work.mixed_rows[work.first.pool_rows[place : place + pools * pool : pool]]
        for number in range(pools):
            out = address(work.with_neighbours, (window * pools + number) * 2 * width)
            for part in range(width // LANES):
                beside = splat(0.0)
                for other in (number - 1, number + 1):
                    if 0 <= other < pools:
                        beside = beside + load(address(work.mixed, rows[other] * width), part)
                store(out, part, load(address(work.mixed, rows[number] * width), part))
                store(out, width // LANES + part, beside)
    product(network.pairs, work.with_neighbours, in_order, len(places) * pools, 0.0, work.pairs)


@step
def summarise_pairs(pairs: Floats, first_row: int, pools: int, out: Pointer) -> None:
    """Take the maxima and sums of a window's rows of `pairs`.

    Each row is added together with its mirror image, and so twice, to make the order the same on both strands.
    """
    parts, rows = pairs.shape[1] // LANES, address(pairs, first_row * pairs.shape[1])
    for part in range(parts):
        best = total = splat(0.0)
        for number in range(pools):
            values = load(rows, number * parts + part)
            best, total = maximum(best, values), total + (values + load(rows, (pools - 1 - number) * parts + part))
        store(out, part, best), store(out, parts + part, total)


@step
def full_score(network: Network, work: Workspace, row: int, output: int) -> float:
    dense, weights = work.hidden.shape[1], address(network.output, output * network.output.shape[1])
    hidden, residual = address(work.hidden, row * dense), address(work.residual, row * dense)
    maxima, total, direct = address(work.summaries, row * work.summaries.shape[1]), splat(0.0), splat(0.0)
    for part in range(dense // LANES):
        total = multiply_add(load(hidden, part) + load(residual, part), load(weights, part), total)
    for part in range(work.merged.shape[1] // LANES):
        direct = multiply_add(load(maxima, part), load(weights, dense // LANES + part), direct)
    score: float = sum_of_lanes(total) + sum_of_lanes(direct) + network.output_bias[output]
    return score


@entry_point  # it has two callers, and would be compiled twice as a step
def open_gates(
    screens: Screens, network: Network, work: Workspace, places: Ints, windows: Ints, scores: Floats
) -> None:
    """Blend the cheap and the full score of `windows` that passed a gate, using the pools at their `places`."""
    layer, width, in_order = network.first, work.summaries.shape[1], np.arange(len(work.pairs)).reshape(-1, 1)
    mix_pools(network, work, places)
    pair_pools(network, work, places, in_order)
    for row, place in enumerate(places):
        summarise(layer, work.first, network.taper, place, address(work.summaries, row * width))
        out = address(work.summaries, row * width + work.first.pools.shape[1])
        summarise_pairs(work.pairs, row * layer.pools, layer.pools, out)
    product(network.dense, work.summaries, in_order, len(places), 0.0, work.hidden)
    sparse_product(network.residual, work.hidden, len(places), work.residual)
    for output, start in enumerate(screens.gate_starts):
        logits = scores[output]
        for row, window in enumerate(windows):
            if logits[window] > start:
                opening = min((logits[window] - start) / screens.gate_width, 1)
                logits[window] += opening * (full_score(network, work, row, output) - logits[window])


@entry_point
def score_windows(
    screens: Screens, screen_work: ScreenWorkspace, network: Network, work: Workspace, bases: Bases, starts: Ints
) -> Floats:
    """Score windows at ascending `starts`, as (outputs, windows + LANES). The last LANES columns are meaningless."""
    scores = np.empty((len(screens.bias), len(starts) + LANES), np.float32)
    places, done = np.empty(BLOCK_WINDOWS, np.int64), 0
    while done < len(starts):
        count = fill_pools(screens.first, screen_work.first, bases, starts[done:], places)
        screen_block(screens, screen_work, places[:count], scores, done)
        if screens.has_all_filters:
            passed = passing(screens, scores, done, count)
            open_gates(screens, network, work, places[passed], done + passed, scores)
        done += count
    if not screens.has_all_filters:
        passed = passing(screens, scores, 0, len(starts))
        while len(passed):
            count = fill_pools(network.first, work.first, bases, starts[passed[:BLOCK_WINDOWS]], places)
            open_gates(screens, network, work, places[:count], passed[:count], scores)
            passed = passed[count:]
    return scores


class SharedCpuEngine:
    name = "numba"
    windows_per_call = 32768  # so many that those which pass a later stage's gate fill its kernel's lanes

    def __init__(self, sizes: SharedSizes, weights: Mapping[str, Floats], threads: int) -> None:
        self.workers = threads
        tables = rounded_tables(sizes, weights)
        bias = (weights["convolutions.0.bias"] * TABLE_STEPS).round().clip(-LARGEST_BIAS, LARGEST_BIAS)
        self._screens = _lay_out_screens(sizes, weights, tables, bias)
        self._network = _lay_out(sizes, weights, _on_both_strands(sizes, tables, bias))
        self._own = local()  # each thread's workspaces, which take longer to clear than a few windows take to score

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        dna.require_inside(bases, starts)
        if (np.diff(starts) < 0).any():
            order = np.argsort(starts, kind="stable")
            return self.scores(bases, starts[order])[:, np.argsort(order)]
        if not hasattr(self._own, "work"):
            screen_work = self._own.screen_work = _screen_workspace(self._screens)
            first = screen_work.first if self._screens.has_all_filters else table_layer.workspace(self._network.first)
            self._own.work = _workspace(self._network, first)
        parts = (self._screens, self._own.screen_work, self._network, self._own.work)
        return score_windows(*parts, bases, np.ascontiguousarray(starts))[:, : len(starts)]


def _on_both_strands(sizes: SharedSizes, tables: NDArray[np.int16], bias: Floats) -> table_layer.Layer:
    spare = -len(bias) % CHANNELS
    tables, bias = np.pad(tables, [(0, 0), (0, 0), (0, spare)]), np.pad(bias, (0, spare))
    kmers = np.indices([4] * sizes.k, np.uint8).reshape(sizes.k, -1).T
    complements = dna.kmer_numbers(dna.reverse_complement(kmers), sizes.k)[:, 0]
    return table_layer.lay_out(sizes, np.concatenate([tables, tables[::-1, complements]], axis=2), np.tile(bias, 2))


def _lay_out_screens(
    sizes: SharedSizes, weights: Mapping[str, Floats], tables: NDArray[np.int16], bias: Floats
) -> Screens:
    """Lay out the screens with only the filters that some screen reads, or with all if they read nearly all."""
    terms = weights["screen.weight"].reshape(sizes.outputs, 2, -1) / np.array(MATCH_SCALES, np.float32)[:, None]
    is_read = np.count_nonzero(terms, axis=(0, 1)) > 0
    is_read[0] |= not is_read.any()  # a layer needs a filter
    is_read |= is_read.mean() > NEARLY_ALL
    terms = terms[:, :, is_read]
    screens, kinds, filters = np.nonzero(terms)
    return Screens(
        _on_both_strands(sizes, tables[:, :, is_read], bias[is_read]),
        bool(is_read.all()),
        np.array(sizes.taper, np.float32),
        weights["screen.bias"],
        np.cumsum(np.bincount(screens, minlength=sizes.outputs)),
        kinds * padded(terms.shape[2]) + filters,
        terms[screens, kinds, filters],
        weights[GATES],
        SCREEN_GATE_WIDTH,
    )


def _lay_out(sizes: SharedSizes, weights: Mapping[str, Floats], first: table_layer.Layer) -> Network:
    (filters, second), dense = sizes.filters, sizes.dense

    def matrix(name: str, widths: list[int], scales: list[int]) -> Floats:
        """Lay out a layer whose inputs come in parts, each `scales` times as large as in the network's definition."""
        parts = np.split(weights[f"{name}.weight"].reshape(-1, sum(widths)).T, np.cumsum(widths)[:-1])
        return matrix_of(
            weights[f"{name}.bias"], *(part / np.float32(scale) for part, scale in zip(parts, scales, strict=True))
        )

    return Network(
        first,
        np.array(sizes.taper, np.float32),
        matrix("convolutions.1", [filters], [TABLE_STEPS]),
        matrix("pairs", [second, second], [1, 1]),
        matrix("dense", [filters, filters, second, second], [*MATCH_SCALES, 1, 2 * sizes.pools]),
        matrix("residual", [dense], [1]),
        aligned(np.hstack([*matrix("output", [dense, filters], [1, TABLE_STEPS])])[1:, : sizes.outputs].T),
        weights["output.bias"],
    )


def _screen_workspace(screens: Screens) -> ScreenWorkspace:
    matches = len(screens.first.highest)
    shapes = [(LANES, matches), (SHORT, SHORT), (matches, LANES)]
    return ScreenWorkspace(
        table_layer.workspace(screens.first), *(aligned_zeros(shape, np.float32) for shape in shapes)
    )


def _workspace(network: Network, first: table_layer.Workspace) -> Workspace:
    rows = BLOCK_WINDOWS * network.first.pools + ROWS

    def inputs(count: int, matrix: Floats) -> Floats:
        return aligned_zeros((count, matrix.shape[1] - 1), np.float32)

    def outputs(count: int, matrix: Floats) -> Floats:
        return aligned_zeros((count, len(matrix) * LANES), np.float32)

    return Workspace(
        first,
        mixed_rows=np.zeros(len(first.pools), np.int64),
        merged=inputs(len(first.pools), network.mixer),
        mixed=outputs(len(first.pools), network.mixer),
        with_neighbours=inputs(rows, network.pairs),
        pairs=outputs(rows, network.pairs),
        summaries=inputs(BLOCK_WINDOWS, network.dense),
        hidden=outputs(BLOCK_WINDOWS, network.dense),
        residual=outputs(BLOCK_WINDOWS, network.residual),
    )
