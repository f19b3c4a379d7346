"""The first layer of a network and its max-pool, as one operation with gradients.

The sum at position p is that of tables[t, words[offsets[t] + p * stride]] over the tables t. Only the best position
of a pool has a gradient, so on the CPU no other sum is ever stored. There the tables are [group of filters][table]
[word][filter], so that one group's tables stay in the cache.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import uint64
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tfscan.core.arrays import Floats, Ints
from tfscan.core.compiled import entry_point
from tfscan.core.simd import (
    SHORT,
    Pointer,
    Vector,
    address,
    ahead,
    load_short,
    maximum,
    splat_short,
    step,
    store,
    where_equal,
)

LOWEST = -1e30
TOGETHER = 5  # how many positions of a pool are summed side by side
WIDE_POOL = 2 * TOGETHER


class _Layout(NamedTuple):
    words: NDArray[np.int32]
    offsets: Ints
    stride: int
    pool: int
    pools: int


def pooled_sums(tables: Tensor, words: Tensor, offsets: Sequence[int], stride: int, pool: int, pools: int) -> Tensor:
    """Return each pool's best sum, as (strands, pools, filters).

    `tables` is (tables, vocabulary, filters), and `words` is (strands, bases).
    """
    if trains_on_cpu(tables):
        filters, layout = tables.shape[2], _Layout(words.contiguous().numpy(), np.array(offsets), stride, pool, pools)
        groups = functional.pad(tables, (0, -filters % SHORT)).unflatten(2, (-1, SHORT)).permute(2, 0, 1, 3)  # type: ignore[no-untyped-call]
        best: Tensor = _OnCpu.apply(groups.contiguous(), layout)  # type: ignore[no-untyped-call]
        return best[:, :, :filters]

    by_table = [
        words[:, offset::stride][:, : pools * pool] + table * tables.shape[1] for table, offset in enumerate(offsets)
    ]
    # On CUDA, `embedding_bag` gets a deterministic gradient from one sort; `index_add_` would sort for each table.
    sums = functional.embedding_bag(torch.stack(by_table, dim=2).flatten(0, 1), tables.flatten(0, 1), mode="sum")
    # The sums are viewed as a channels-last image of height 1, so that the pool does not have to transpose them.
    image = sums.view(len(words), 1, pools * pool, -1).permute(0, 3, 1, 2)
    return functional.max_pool2d(image, (1, pool))[:, :, 0].transpose(1, 2)


def trains_on_cpu(tensor: Tensor) -> bool:
    """Whether the numba training kernels apply: the tensor is float32, on the CPU, and needs a gradient."""
    return tensor.requires_grad and tensor.device.type == "cpu" and tensor.dtype == torch.float32


class _OnCpu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tables: Tensor, layout: _Layout) -> Tensor:
        best, context.places = _find_best(tables.detach().numpy(), layout)
        context.layout, context.shape = layout, tables.shape
        return torch.from_numpy(best)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        total = torch.zeros(context.shape)
        _spread(gradient.contiguous().numpy(), context.places, context.layout, total.numpy())
        return total, None


@step
def _find_rows(tables: Floats, layout: _Layout, strand: int, rows: Ints) -> None:
    """Fill [table][position] `rows` with the offset of each term of the sums in a group's tables."""
    for table, offset in enumerate(layout.offsets):
        for position in range(rows.shape[1]):
            word = layout.words[strand, uint64(offset + position * layout.stride)]
            rows[table, position] = (table * tables.shape[2] + word) * SHORT


@step
def _keep_best(best: tuple[Vector, Vector], total: Vector, position: int) -> tuple[Vector, Vector]:
    top, place = best
    raised = maximum(top, total)
    return raised, where_equal(top, raised, place, splat_short(position))


@step
def _best_in_pool(group: Pointer, rows: Ints, position: int, end: int) -> tuple[Vector, Vector]:
    """Return a pool's best sum for each filter of the group, and the first position with that sum."""
    best = splat_short(LOWEST), splat_short(0.0)
    while position + TOGETHER <= end:
        a = b = c = d = e = splat_short(0.0)
        for table in range(len(rows)):
            at = address(rows, table * rows.shape[1] + position)
            a, b = a + load_short(ahead(group, at[0]), 0), b + load_short(ahead(group, at[1]), 0)
            c, d = c + load_short(ahead(group, at[2]), 0), d + load_short(ahead(group, at[3]), 0)
            e = e + load_short(ahead(group, at[4]), 0)
        for total in (a, b, c, d, e):
            best, position = _keep_best(best, total, position), position + 1
    for later in range(position, end):
        total = splat_short(0.0)
        for table in range(len(rows)):
            total = total + load_short(ahead(group, rows[table, uint64(later)]), 0)
        best = _keep_best(best, total, later)
    return best


@entry_point
def _find_best(tables: Floats, layout: _Layout) -> tuple[Floats, Floats]:
    """Return each pool's best sum and its position, both as (strands, pools, filters)."""
    shape = (len(layout.words), layout.pools, len(tables) * SHORT)
    best, places = np.empty(shape, np.float32), np.empty(shape, np.float32)
    rows = np.empty((len(layout.offsets), layout.pools * layout.pool), np.int64)
    for strand in range(shape[0]):
        _find_rows(tables, layout, strand, rows)
        for group in range(len(tables)):
            group_tables = address(tables, group * (tables.size // len(tables)))
            for number in range(layout.pools):
                top, place = _best_in_pool(group_tables, rows, number * layout.pool, (number + 1) * layout.pool)
                at = (strand * layout.pools + number) * shape[2]
                store(address(best, at), group, top), store(address(places, at), group, place)
    return best, places


@step
def _spread_singly(given: Pointer, places: Pointer, rows: Ints, total: Pointer) -> None:
    """Add a pool's gradient to the tables filter by filter: in a wide pool, few positions are any filter's best."""
    for lane in range(SHORT):
        if given[lane] != 0:
            for table in range(len(rows)):
                total[rows[table, uint64(places[lane])] + lane] += given[lane]


@step
def _spread_together(given: Vector, places: Vector, rows: Ints, first: int, end: int, total: Pointer) -> None:
    for position in range(first, end):
        gradient_here = where_equal(places, splat_short(position), given, splat_short(0.0))
        for table in range(len(rows)):
            row = ahead(total, rows[table, uint64(position)])
            store(row, 0, load_short(row, 0) + gradient_here)


@entry_point
def _spread(gradient: Floats, places: Floats, layout: _Layout, total: Floats) -> None:
    strands, pools, filters = gradient.shape
    rows, pool = np.empty((len(layout.offsets), pools * layout.pool), np.int64), layout.pool
    for strand in range(strands):
        _find_rows(total, layout, strand, rows)
        for group in range(len(total)):
            group_total = address(total, group * (total.size // len(total)))
            for number in range(pools):
                at = (strand * pools + number) * filters + group * SHORT
                given, best = address(gradient, at), address(places, at)
                if pool >= WIDE_POOL:
                    _spread_singly(given, best, rows, group_total)
                else:
                    first = number * pool
                    _spread_together(load_short(given, 0), load_short(best, 0), rows, first, first + pool, group_total)
