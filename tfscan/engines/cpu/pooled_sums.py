"""The first layer of a network and its max-pool, as one operation with gradients.

The sum at position p is that of tables[t, words[offsets[t] + p * stride]] over the tables t. Only the best position
of a pool has a gradient, so on the CPU no other sum is ever stored.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import uint64
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tfscan.arrays import Floats, Ints
from tfscan.engines.cpu.simd import (
    SHORT,
    Pointer,
    address,
    entry_point,
    load_short,
    maximum,
    splat_short,
    step,
    store,
    where_equal,
)

LOWEST = -1e30


class _Layout(NamedTuple):
    words: NDArray[np.int32]
    offsets: Ints
    stride: int
    pool: int
    pools: int


def pooled_sums(tables: Tensor, words: Tensor, offsets: Sequence[int], stride: int, pool: int, pools: int) -> Tensor:
    """(tables, vocabulary, filters) and (strands, bases) to each pool's best sum: (strands, pools, filters)."""
    if trains_on_cpu(tables):
        filters, layout = tables.shape[2], _Layout(words.contiguous().numpy(), np.array(offsets), stride, pool, pools)
        best: Tensor = _OnCpu.apply(functional.pad(tables, (0, -filters % SHORT)).contiguous(), layout)  # type: ignore[no-untyped-call]
        return best[:, :, :filters]

    by_table = [
        words[:, offset::stride][:, : pools * pool] + table * tables.shape[1] for table, offset in enumerate(offsets)
    ]
    sums = _SumRows.apply(tables.flatten(0, 1), torch.stack(by_table, dim=2).flatten(0, 1))  # type: ignore[no-untyped-call]
    # As a channels-last image of height 1, the pool does not have to transpose its input.
    image = sums.view(len(words), 1, pools * pool, -1).permute(0, 3, 1, 2)
    return functional.max_pool2d(image, (1, pool))[:, :, 0].transpose(1, 2)


def trains_on_cpu(tensor: Tensor) -> bool:
    """Whether the numba kernels with gradients apply."""
    return tensor.requires_grad and tensor.device.type == "cpu" and tensor.dtype == torch.float32


class _SumRows(torch.autograd.Function):
    """`embedding_bag`, whose own backward pass sorts all the rows first."""

    @staticmethod
    def forward(context: Any, tables: Tensor, rows: Tensor) -> Tensor:
        context.save_for_backward(tables, rows)
        return functional.embedding_bag(rows, tables, mode="sum")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        tables, rows = context.saved_tensors
        total, gradient = torch.zeros_like(tables), gradient.contiguous()
        for column in rows.T.contiguous().long():
            total.index_add_(0, column, gradient)
        return total, None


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
def _row(tables: Floats, layout: _Layout, strand: int, position: int, table: int) -> Pointer:
    word = layout.words[strand, uint64(layout.offsets[table] + position * layout.stride)]
    return address(tables, (table * tables.shape[1] + word) * tables.shape[2])


@entry_point
def _find_best(tables: Floats, layout: _Layout) -> tuple[Floats, Floats]:
    """Each pool's best sum, and its first position with that sum."""
    shape = (len(layout.words), layout.pools, tables.shape[2])
    best, places = np.empty(shape, np.float32), np.empty(shape, np.float32)
    for strand in range(shape[0]):
        for number in range(layout.pools):
            for group in range(shape[2] // SHORT):
                top, top_place = splat_short(LOWEST), splat_short(0.0)
                for position in range(number * layout.pool, (number + 1) * layout.pool):
                    total = splat_short(0.0)
                    for table in range(len(tables)):
                        total = total + load_short(_row(tables, layout, strand, position, table), group)
                    total = maximum(top, total)
                    top, top_place = total, where_equal(top, total, top_place, splat_short(position))
                at = (strand * layout.pools + number) * shape[2]
                store(address(best, at), group, top), store(address(places, at), group, top_place)
    return best, places


@entry_point
def _spread(gradient: Floats, places: Floats, layout: _Layout, total: Floats) -> None:
    strands, pools, filters = gradient.shape
    for strand in range(strands):
        for number in range(pools):
            at = (strand * pools + number) * filters
            for group in range(filters // SHORT):
                given, top_place = load_short(address(gradient, at), group), load_short(address(places, at), group)
                for position in range(number * layout.pool, (number + 1) * layout.pool):
                    own = where_equal(top_place, splat_short(position), given, splat_short(0.0))
                    for table in range(len(total)):
                        row = _row(total, layout, strand, position, table)
                        store(row, group, load_short(row, group) + own)
