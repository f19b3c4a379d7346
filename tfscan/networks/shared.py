"""The shared network in plain PyTorch: the definition that every fast path is tested against."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfscan.networks.config import GATES, LARGEST_BIAS, SCREEN_GATE_WIDTH, SharedSizes
from tfscan.networks.kmer_cnn import TableNetwork, rounded
from tfscan.networks.network import through_gate


class SharedNetwork(TableNetwork[SharedSizes]):
    """One network with an output for each of many factors.

    Both strands score the same: the other one only reverses the order of the pools, which no later step can detect.
    """

    taper: Tensor
    gate_starts: Tensor

    def __init__(self, sizes: SharedSizes) -> None:
        super().__init__(sizes)
        first, second = sizes.filters
        self.pairs = nn.Linear(2 * second, second)
        self.dense = nn.Linear(2 * (first + second), sizes.dense)
        self.residual = nn.Linear(sizes.dense, sizes.dense)
        self.dropout = nn.Dropout(sizes.dropout)
        self.output = nn.Linear(sizes.dense + first, sizes.outputs)
        self.screen = nn.Linear(2 * first, sizes.outputs).requires_grad_(False)
        self.register_buffer(GATES, torch.zeros(sizes.outputs))
        self.register_buffer("taper", torch.tensor(sizes.taper)[:, None], persistent=False)

    def pools(self, windows: Tensor) -> Tensor:
        """Return each filter's best match on either strand: (windows, pools, filters). Sums of these are exact."""
        forward, reverse = self.best_matches(self.sentences(windows, self.sizes)).transpose(1, 2).chunk(2)
        return self.either_strand(forward, reverse.flip(1))

    def either_strand(self, forward: Tensor, reverse: Tensor) -> Tensor:
        bias = rounded(self.convolutions[0].get_parameter("bias"), LARGEST_BIAS)
        return (torch.maximum(forward, reverse) + bias).relu()

    def matches(self, pools: Tensor) -> Tensor:
        """Return each filter's maximum over the tapered pools, then its mean, taken as a quarter of their sum."""
        tapered = pools * self.taper
        return torch.cat([tapered.max(dim=1).values, tapered.sum(dim=1) / 4], dim=1)

    def features(self, pools: Tensor, matches: Tensor) -> Tensor:
        """Return the input of the output layer: the last hidden layer, and the first-layer filters' maxima."""
        mixer = self.convolutions[1].get_parameter
        mixed = functional.linear(pools, mixer("weight")[..., 0], mixer("bias")).relu()
        padded = functional.pad(mixed, (0, 0, 1, 1))
        pairs = self.pairs(torch.cat([mixed, padded[:, 2:] + padded[:, :-2]], dim=2)).relu()
        mean = (pairs + pairs.flip(1)).mean(dim=1) / 2  # in the same order on both strands
        hidden = self.dense(torch.cat([matches, pairs.max(dim=1).values, mean], dim=1)).relu()
        hidden = hidden + self.residual(self.dropout(hidden)).relu()
        return torch.cat([self.dropout(hidden), matches[:, : pools.shape[2]]], dim=1)

    def forward(self, windows: Tensor) -> Tensor:
        """Return (windows, outputs) logits of the full network, without the screens."""
        pools = self.pools(windows)
        logits: Tensor = self.output(self.features(pools, self.matches(pools)))
        return logits

    def score(self, windows: Tensor) -> Tensor:
        """Return (outputs, windows) scores. Where all gates are shut, fast paths run only the screens' filters."""
        pools = self.pools(windows)
        return self.refined(self.screened(self.matches(pools)), pools).T

    def screened(self, matches: Tensor) -> Tensor:
        return _in_float64(self.screen, matches)

    def refined(self, screened: Tensor, pools: Tensor) -> Tensor:
        full = _in_float64(self.output, self.features(pools, self.matches(pools)))
        return through_gate(screened, full, self.gate_starts, SCREEN_GATE_WIDTH)


def _in_float64(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """Apply a layer in float64, so that the order of its sums, which varies with the outputs, cannot change a score."""
    return functional.linear(inputs.double(), layer.weight.double(), layer.bias.double()).to(inputs.dtype)
