"""The networks in PyTorch, with a faster first layer, for training and for GPUs. Same parameters, same results."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tfscan.models.deepd2v import DeepD2V, combined_strand
from tfscan.models.kmer_cnn import KmerCnn
from tfscan.models.network import kmer_numbers
from tfscan.models.sizes import DeepD2VSizes, KmerCnnSizes
from tfscan.models.tables import Folding


class FoldedDeepD2V(DeepD2V):
    def __init__(self, sizes: DeepD2VSizes) -> None:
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


class FoldedKmerCnn(KmerCnn):
    def __init__(self, sizes: KmerCnnSizes) -> None:
        super().__init__(sizes)
        self.fixed_tables: Tensor | None = None

    def fold(self) -> Tensor:
        """The tables, one below the other."""
        return self.tables().flatten(0, 1)

    def best_matches(self, words: Tensor) -> Tensor:
        sizes, strands = self.sizes, len(words)
        tables = self.fold() if self.fixed_tables is None else self.fixed_tables
        by_tap = [
            words[:, offset : offset + sizes.pools * sizes.pool] + tap * 4**sizes.k
            for tap, offset in enumerate(sizes.tap_offsets)
        ]
        rows = torch.stack(by_tap, dim=1)
        sums = functional.embedding_bag(rows.transpose(1, 2).flatten(0, 1), tables.detach(), mode="sum")
        image = sums.view(strands, 1, -1, sizes.filters[0]).permute(0, 3, 1, 2)
        if not tables.requires_grad:
            return functional.max_pool2d(image, (1, sizes.pool))[:, :, 0]

        # Only the best position of a pool has a gradient, so only its rows are looked up again.
        _, best = functional.max_pool2d(image, (1, sizes.pool), return_indices=True)
        best_rows = rows.gather(2, best.permute(0, 2, 3, 1).reshape(strands, 1, -1).expand(-1, len(by_tap), -1))
        entries = tables.gather(0, best_rows.view(-1, sizes.filters[0]).long())
        return entries.view(strands, len(by_tap), sizes.pools, -1).sum(dim=1).transpose(1, 2)


FOLDED: dict[str, Any] = {"deepd2v": FoldedDeepD2V, "kmer-cnn": FoldedKmerCnn}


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
