"""The cascade in plain PyTorch: the definition that the fast paths are tested against."""

from typing import Any

from torch import Tensor, nn

from tfscan.models.network import Network
from tfscan.models.sizes import Gate


class Cascade(nn.Module):
    def __init__(self, screen: Network[Any], full: Network[Any], gate: Gate) -> None:
        super().__init__()
        self.screen, self.full, self.gate = screen, full, gate

    def score(self, windows: Tensor) -> Tensor:
        """Where the gate is shut, the full network counts for nothing. So the fast paths do not run it there."""
        screened = self.screen.score(windows)
        opening = ((screened - self.gate.start) / self.gate.width).clamp(0, 1)
        mean = (screened + self.full.score(windows)) / 2
        return (1 - opening) * screened + opening * mean
