"""kmer-cnn in plain PyTorch: the definition that every fast path is tested against."""

from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfscan.networks.config import TABLE_STEPS, KmerCnnSizes, SharedSizes, TableSizes
from tfscan.networks.network import Network, both_strands, kmer_numbers

OwnTableSizes = TypeVar("OwnTableSizes", KmerCnnSizes, SharedSizes)


def rounded(exact: Tensor, most_steps: int, step: int = 1) -> Tensor:
    """Round to multiples of `step` table steps, within `most_steps` of 0. Gradients pass as if nothing were rounded."""
    steps = ((exact.detach() * TABLE_STEPS / step).round() * step).clamp(-most_steps, most_steps)
    return steps / TABLE_STEPS + (exact - exact.detach())


class TableNetwork(Network[OwnTableSizes]):
    """A network whose first layer is a sum of table look-ups, on both strands."""

    @staticmethod
    def sentences(windows: Tensor, sizes: TableSizes) -> Tensor:
        return kmer_numbers(both_strands(windows), sizes.k)

    def tables(self) -> Tensor:
        """Return what each tap (kernel position) of the first convolution adds for each k-mer: (taps, 4**k, filters).

        Entries are rounded so that their sums are exact in 16-bit integers. In float64, no two machines round
        them differently.
        """
        weight, limit = self.convolutions[0].get_parameter("weight"), self.sizes.largest_entry
        exact = self.embedding.weight.double() @ weight.double().swapaxes(0, 2)
        return rounded(exact, limit, self.sizes.table_step).to(weight.dtype)

    def best_matches(self, words: Tensor) -> Tensor:
        """Turn (strands, words) k-mers into each filter's best sum in each pool: (strands, filters, pools)."""
        sizes = self.sizes
        sums = torch.stack(
            [
                table[words[:, offset : offset + sizes.pools * sizes.pool]]
                for table, offset in zip(self.tables(), sizes.tap_offsets, strict=True)
            ]
        ).sum(dim=0)
        return functional.max_pool1d(sums.transpose(1, 2), sizes.pool)


class KmerCnn(TableNetwork[KmerCnnSizes]):
    def __init__(self, sizes: KmerCnnSizes) -> None:
        super().__init__(sizes)
        self.dense = nn.Linear(2 * sum(sizes.filters), sizes.dense)
        self.dropout = nn.Dropout(sizes.dropout)
        self.output = nn.Linear(sizes.dense, 1)

    def forward(self, windows: Tensor) -> Tensor:
        return self.classify(self.best_matches(self.sentences(windows, self.sizes)))

    def classify(self, matches: Tensor) -> Tensor:
        first = (matches + self.convolutions[0].get_parameter("bias")[:, None]).relu()
        second = self.convolutions[1](first).relu()
        summary = torch.cat([first.amax(dim=2), first.mean(dim=2), second.amax(dim=2), second.mean(dim=2)], dim=1)
        larger_strand = torch.maximum(*summary.chunk(2))
        logits: Tensor = self.output(self.dropout(self.dense(larger_strand).relu()))
        return logits[:, 0]

    def score(self, windows: Tensor) -> Tensor:
        """Score windows in one forward pass, which already reads both strands."""
        logits: Tensor = self(windows)
        return logits
