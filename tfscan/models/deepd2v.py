"""DeepD2V in plain PyTorch: the definition that every fast path is tested against."""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfscan.arrays import Floats
from tfscan.models.sizes import Sizes


def combined_strand(windows: Tensor) -> Tensor:
    """(batch, 200) bases to (batch, 800): as given, complement, reverse, reverse complement."""
    reverse = windows.flip(1)
    return torch.cat([windows, 3 - windows, reverse, 3 - reverse], dim=1)


def kmer_numbers(bases: Tensor, k: int) -> Tensor:
    """Each k-mer of (batch, length) bases, read as a number in base 4."""
    count = bases.shape[1] - k + 1
    numbers = bases[:, :count].int()
    for place in range(1, k):
        numbers = numbers * 4 + bases[:, place : place + count]
    return numbers


def sentences(windows: Tensor, sizes: Sizes) -> Tensor:
    """(batch, 200) bases to the (batch, sizes.words) k-mers of their combined strands."""
    return kmer_numbers(combined_strand(windows), sizes.k)[:, :: sizes.kmer_stride]


class DeepD2V(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.embedding = nn.Embedding(4**sizes.k, sizes.embedding).requires_grad_(False)
        inputs = (sizes.embedding, *sizes.filters[:-1])
        self.convolutions = nn.ModuleList(map(nn.Conv1d, inputs, sizes.filters, sizes.kernels))
        self.lstm = nn.LSTM(sizes.filters[-1], sizes.lstm, batch_first=True, bidirectional=True)
        self.dense = nn.Linear(2 * sizes.lstm, sizes.dense)
        self.dropout = nn.Dropout(sizes.dropout)
        self.output = nn.Linear(sizes.dense, 1)

    @classmethod
    def from_weights(cls, sizes: Sizes, weights: Mapping[str, Floats]) -> Self:
        # Construction draws random weights, which must not disturb a training run's random stream.
        with torch.random.fork_rng(devices=[]):
            network = cls(sizes)
        network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        return network.eval()

    def weights(self) -> dict[str, Floats]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def convolve(self, windows: Tensor) -> Tensor:
        """(batch, 200) bases to (batch, steps, filters) features."""
        features: Tensor = self.embedding(sentences(windows, self.sizes)).transpose(1, 2)
        for convolution in self.convolutions:
            features = functional.max_pool1d(convolution(features).relu(), self.sizes.pool)
        return features.transpose(1, 2)

    def forward(self, windows: Tensor) -> Tensor:
        """The logit of each window, on the strand given."""
        _, (last_states, _) = self.lstm(self.convolve(windows))
        hidden = self.dense(torch.cat([last_states[0], last_states[1]], dim=1)).relu()
        logits: Tensor = self.output(self.dropout(hidden))
        return logits[:, 0]

    def score(self, windows: Tensor) -> Tensor:
        """The mean logit of each window's two strands."""
        logits: Tensor = self(torch.cat([windows, 3 - windows.flip(1)]))
        return logits.view(2, -1).mean(dim=0)
