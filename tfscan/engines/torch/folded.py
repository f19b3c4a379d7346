"""The PyTorch networks with the first layer folded into lookup tables, which is faster for training and on GPUs.

They have the same parameters as the plain networks, and give the same results.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfscan.engines.cpu.lstm_gradients import last_states
from tfscan.engines.cpu.pooled_sums import pooled_sums, trains_on_cpu
from tfscan.networks.config import DeepD2VSizes, KmerCnnSizes, MotifCnnSizes, SharedSizes
from tfscan.networks.deepd2v import DeepD2V, combined_strand
from tfscan.networks.kmer_cnn import KmerCnn, OwnTableSizes, TableNetwork
from tfscan.networks.motif_cnn import MotifCnn, margins
from tfscan.networks.network import kmer_numbers
from tfscan.networks.shared import SharedNetwork
from tfscan.networks.tables import Folding


class FoldedDeepD2V(DeepD2V):
    def __init__(self, sizes: DeepD2VSizes) -> None:
        super().__init__(sizes)
        self.folding = Folding(sizes)
        self.fixed_tables: Tensor | None = None

    def fold(self) -> Tensor:
        first = self.convolutions[0].get_parameter
        return torch.stack(self.folding.tables(self.embedding.weight, first("weight"), first("bias")))

    def convolve(self, windows: Tensor) -> Tensor:
        sizes, folding = self.sizes, self.folding
        words = kmer_numbers(combined_strand(windows), folding.word_length)
        tables = self.fold() if self.fixed_tables is None else self.fixed_tables
        best = pooled_sums(tables, words, folding.offsets, sizes.kmer_stride, sizes.pool, sizes.block_positions[0])
        return _later_blocks(best, self.convolutions, sizes.pool, keep_length=False).transpose(1, 2)

    def recur(self, features: Tensor) -> Tensor:
        return last_states(self.lstm, features) if trains_on_cpu(features) else super().recur(features)


class _FoldedTables(TableNetwork[OwnTableSizes]):
    fixed_tables: Tensor | None = None

    def fold(self) -> Tensor:
        return self.tables()

    def best_matches(self, words: Tensor) -> Tensor:
        tables = self.fold() if self.fixed_tables is None else self.fixed_tables
        return pooled_sums(tables, words, self.sizes.tap_offsets, 1, self.sizes.pool, self.sizes.pools).transpose(1, 2)


class FoldedKmerCnn(_FoldedTables[KmerCnnSizes], KmerCnn):
    pass


class FoldedShared(_FoldedTables[SharedSizes], SharedNetwork):
    pass


class FoldedMotifCnn(MotifCnn):
    def __init__(self, sizes: MotifCnnSizes) -> None:
        super().__init__(sizes)
        self.fixed_tables: Tensor | None = None

    def fold(self) -> Tensor:
        """Return the first layer as (taps, words, filters) tables, with an extra all-zero word for the margins."""
        tables = self.vectors() @ self.convolutions[0].get_parameter("weight").swapaxes(0, 2)
        return functional.pad(tables, (0, 0, 0, 1))

    def convolve(self, frames: Tensor) -> Tensor:
        tables = self.fold() if self.fixed_tables is None else self.fixed_tables
        sizes, taps = self.sizes, self.sizes.kernels[0]
        words = functional.pad(frames, margins(taps), value=sizes.vocabulary)
        best = pooled_sums(tables, words, range(taps), 1, sizes.pool, sizes.slots // sizes.pool)
        first = best + self.convolutions[0].get_parameter("bias")
        return _later_blocks(first, self.convolutions, sizes.pool, keep_length=True)


FOLDED: dict[str, Any] = {
    "deepd2v": FoldedDeepD2V,
    "kmer-cnn": FoldedKmerCnn,
    "motif-cnn": FoldedMotifCnn,
    "shared": FoldedShared,
}


def _later_blocks(pooled: Tensor, convolutions: nn.ModuleList, pool: int, keep_length: bool) -> Tensor:
    """Turn the first block's (batch, positions, filters) pools into the last's (batch, filters, steps) features."""
    # The features are kept as channels-last images of height 1, so that no layer has to transpose its input.
    features = pooled[:, None].permute(0, 3, 1, 2).relu()
    for layer in list(convolutions)[1:]:
        weight = layer.get_parameter("weight")[:, :, None]
        zeros = margins(weight.shape[3])[0] if keep_length else 0
        convolved = functional.conv2d(features, weight, layer.get_parameter("bias"), padding=(0, zeros))
        features = functional.max_pool2d(convolved[..., : features.shape[3]], (1, pool)).relu()
    return features[:, :, 0]
