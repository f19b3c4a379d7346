"""The networks that the paper compares with. Each maps (batch, 200) bases to logits."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfscan.core.dna import WINDOW
from tfscan.networks.network import both_strands, kmer_numbers


def one_hot(windows: Tensor, k: int = 1) -> Tensor:
    """(batch, 4**k, positions)"""
    return functional.one_hot(kmer_numbers(windows, k).long(), 4**k).float().transpose(1, 2)


class DeepBind(nn.Module):
    """Alipanahi et al. 2015: 16 detectors of 24 bases, their maxima, a hidden layer, and the better strand."""

    WIDTH = 24

    def __init__(self) -> None:
        super().__init__()
        self.detectors = nn.Conv1d(4, 16, self.WIDTH)
        self.head = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Dropout(0.25), nn.Linear(32, 1))

    def forward(self, windows: Tensor) -> Tensor:
        padded = functional.pad(one_hot(both_strands(windows)), (self.WIDTH - 1, self.WIDTH - 1), value=0.25)
        return self.head(self.detectors(padded).amax(dim=2).relu()).view(2, -1).amax(dim=0)


class DanQ(nn.Module):
    """Quang and Xie 2016: a convolution, pooling, a bi-LSTM, and a dense layer over all of its states.

    It learns from either strand, and predicts with the mean of both.
    """

    def __init__(self, filters: int = 320, width: int = 26, pool: int = 13, units: int = 320, dense: int = 925) -> None:
        super().__init__()
        self.motifs = nn.Sequential(nn.Conv1d(4, filters, width), nn.MaxPool1d(pool), nn.ReLU(), nn.Dropout(0.2))
        self.lstm = nn.LSTM(filters, units, batch_first=True, bidirectional=True)
        states = (WINDOW - width + 1) // pool * 2 * units
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(states, dense), nn.ReLU(), nn.Linear(dense, 1))

    def forward(self, windows: Tensor) -> Tensor:
        strands = both_strands(windows)
        if self.training:
            strands = torch.where(torch.rand(len(windows), 1) < 0.5, *strands.chunk(2))
        states, _ = self.lstm(self.motifs(one_hot(strands)).transpose(1, 2))
        return self.head(states).view(-1, len(windows)).mean(dim=0)


class Wscnnlstm(nn.Module):
    """Zhang, Shen and Huang 2019: a window is a bag of overlapping pieces of both strands, in one-hot k-mers.

    A convolution and a bi-LSTM score each piece, and Noisy-AND pooling scores the bag.
    """

    K = 2
    PIECE, STEP = 120, 10
    STEEPNESS = 7.5

    def __init__(self) -> None:
        super().__init__()
        self.detectors = nn.Conv1d(4**self.K, 16, 24)
        self.lstm = nn.LSTM(16, 32, batch_first=True, bidirectional=True)
        self.output = nn.Sequential(nn.Dropout(), nn.Linear(64, 1))
        self.midpoint = nn.Parameter(torch.zeros(()))

    def forward(self, windows: Tensor) -> Tensor:
        # The pieces share one convolution, so at their edges it reads neighbouring bases, not padding.
        matches = self.detectors(functional.pad(one_hot(both_strands(windows), self.K), (12, 10 + self.K)))
        pooled = functional.max_pool1d(matches, 8, stride=2).relu()
        pieces = pooled.unfold(2, (self.PIECE - 8) // 2 + 1, self.STEP // 2)[..., ::4].permute(0, 2, 3, 1)
        _, (last, _) = self.lstm(functional.dropout(pieces.flatten(0, 1), 0.2, self.training))
        share = self.output(torch.cat(list(last), dim=1)).sigmoid().view(2, len(windows), -1).mean(dim=(0, 2))
        low, bag, high = (torch.sigmoid(self.STEEPNESS * (at - self.midpoint.sigmoid())) for at in (0, share, 1))
        return torch.logit((bag - low) / (high - low), 1e-6)
