"""DeepD2V in PyTorch with its first layer folded into lookup tables. Same parameters, same results."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tfscan.models.deepd2v import DeepD2V, combined_strand, kmer_numbers
from tfscan.models.sizes import Sizes
from tfscan.models.tables import Folding


class FoldedDeepD2V(DeepD2V):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.folding = Folding(sizes)
        self.fixed_tables: Tensor | None = None

    def fold(self) -> Tensor:
        """The tables, one below the other."""
        first = self.convolutions[0].get_parameter
        return torch.cat(self.folding.tables(self.embedding.weight, first("weight"), first("bias")))

    def convolve(self, windows: Tensor) -> Tensor:
        sizes, word_length = self.sizes, self.folding.word_length
        words = kmer_numbers(combined_strand(windows), word_length)
        positions = sizes.words - sizes.kernels[0] + 1
        rows = [
            words[:, offset :: sizes.kmer_stride][:, :positions] + table * 4**word_length
            for table, offset in enumerate(self.folding.offsets)
        ]
        tables = self.fold() if self.fixed_tables is None else self.fixed_tables
        sums = _SumRows.apply(tables, torch.stack(rows, dim=2).flatten(0, 1))  # type: ignore[no-untyped-call]

        # As channels-last images of height 1, no layer has to transpose its input.
        features: Tensor = sums.view(len(windows), 1, positions, -1).permute(0, 3, 1, 2)
        features = functional.max_pool2d(features, (1, sizes.pool)).relu()
        for layer in list(self.convolutions)[1:]:
            features = functional.conv2d(
                features, layer.get_parameter("weight")[:, :, None], layer.get_parameter("bias")
            )
            features = functional.max_pool2d(features, (1, sizes.pool)).relu()
        return features[:, :, 0].transpose(1, 2)


class _SumRows(torch.autograd.Function):
    """`embedding_bag`, whose own backward pass would take half of a training step on the CPU."""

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


@contextmanager
def full_precision(device: str) -> Iterator[None]:
    """Left alone, a GPU rounds to TF32, too coarse for logits within 1e-3, and varies its order of sums."""
    if device != "cuda":
        yield
        return
    callers_precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
            yield
    finally:
        torch.set_float32_matmul_precision(callers_precision)
