"""What the PyTorch definitions of all architectures have in common, and the cascade that joins two."""

from collections.abc import Mapping
from typing import Any, Generic, Self

import torch
from torch import Tensor, nn

from tfscan.core.arrays import Floats
from tfscan.networks.config import Gate, OwnSizes


def kmer_numbers(bases: Tensor, k: int) -> Tensor:
    """Encode each k-mer of (batch, length) bases as a number in base 4."""
    count = bases.shape[1] - k + 1
    numbers = bases[:, :count].int()
    for place in range(1, k):
        numbers = numbers * 4 + bases[:, place : place + count]
    return numbers


def both_strands(windows: Tensor) -> Tensor:
    """Stack (batch, 200) bases on top of their reverse complements."""
    return torch.cat([windows, 3 - windows.flip(1)])


class Network(nn.Module, Generic[OwnSizes]):
    """The base of all networks: fixed word vectors and convolutions. A call gives the logits that training fits."""

    def __init__(self, sizes: OwnSizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.embedding = nn.Embedding(sizes.vocabulary, sizes.embedding).requires_grad_(False)
        inputs = (sizes.embedding, *sizes.filters[:-1])
        self.convolutions = nn.ModuleList(map(nn.Conv1d, inputs, sizes.filters, sizes.kernels))

    @classmethod
    def from_weights(cls, sizes: OwnSizes, weights: Mapping[str, Floats]) -> Self:
        # Construction draws random weights, which must not disturb a training run's random stream.
        with torch.random.fork_rng(devices=[]):
            network = cls(sizes)
        network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        return network.eval()

    def weights(self) -> dict[str, Floats]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def score(self, windows: Tensor) -> Tensor:
        """Return each window's mean logit over both strands, so that its reverse complement scores the same."""
        logits: Tensor = self(both_strands(windows))
        return logits.view(2, -1).mean(dim=0)


def through_gate(screened: Tensor, full: Tensor, start: Tensor | float, width: float) -> Tensor:
    """Blend the screen's and the full score. Where the gate is shut `full` has no weight, so fast paths skip it."""
    return screened + ((screened - start) / width).clamp(0, 1) * (full - screened)


class Cascade(nn.Module):
    def __init__(self, screen: Network[Any], full: Network[Any], gate: Gate) -> None:
        super().__init__()
        self.screen, self.full, self.gate = screen, full, gate

    def score(self, windows: Tensor) -> Tensor:
        screened = self.screen.score(windows)
        mean = (screened + self.full.score(windows) + self.gate.shift) / 2
        return through_gate(screened, mean, self.gate.start, self.gate.width)
