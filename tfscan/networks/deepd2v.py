"""DeepD2V in plain PyTorch: the definition that every fast path is tested against."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfscan.networks.config import DeepD2VSizes
from tfscan.networks.network import Network, kmer_numbers


def combined_strand(windows: Tensor) -> Tensor:
    """Extend (batch, 200) bases to (batch, 800): as given, complement, reverse, reverse complement."""
    reverse = windows.flip(1)
    return torch.cat([windows, 3 - windows, reverse, 3 - reverse], dim=1)


class DeepD2V(Network[DeepD2VSizes]):
    def __init__(self, sizes: DeepD2VSizes) -> None:
        super().__init__(sizes)
        self.lstm = nn.LSTM(sizes.filters[-1], sizes.lstm, batch_first=True, bidirectional=True)
        self.dense = nn.Linear(2 * sizes.lstm, sizes.dense)
        self.dropout = nn.Dropout(sizes.dropout)
        self.output = nn.Linear(sizes.dense, 1)

    @staticmethod
    def sentences(windows: Tensor, sizes: DeepD2VSizes) -> Tensor:
        return kmer_numbers(combined_strand(windows), sizes.k)[:, :: sizes.kmer_stride]

    def convolve(self, windows: Tensor) -> Tensor:
        """Turn (batch, 200) bases into (batch, steps, filters) features."""
        features: Tensor = self.embedding(self.sentences(windows, self.sizes)).transpose(1, 2)
        for convolution in self.convolutions:
            features = functional.max_pool1d(convolution(features).relu(), self.sizes.pool)
        return features.transpose(1, 2)

    def recur(self, features: Tensor) -> Tensor:
        """Run the LSTM over (batch, steps, filters) features, and join the last state of each direction."""
        _, (last_states, _) = self.lstm(features)
        return torch.cat([last_states[0], last_states[1]], dim=1)

    def forward(self, windows: Tensor) -> Tensor:
        """The logit of each window, on the strand given."""
        hidden = self.dense(self.recur(self.convolve(windows))).relu()
        logits: Tensor = self.output(self.dropout(hidden))
        return logits[:, 0]
