"""The cascade in plain PyTorch: the definition that the fast paths are tested against."""

from typing import Any

from torch import Tensor, nn

from tfscan.models.network import Network
from tfscan.models.sizes import Gate


def through_gate(screened: Tensor, full: Tensor, start: Tensor | float, width: float) -> Tensor:
    """Where the gate is shut, `full` counts for nothing. So the fast paths do not compute it there."""
    return screened + ((screened - start) / width).clamp(0, 1) * (full - screened)


class Cascade(nn.Module):
    def __init__(self, screen: Network[Any], full: Network[Any], gate: Gate) -> None:
        super().__init__()
        self.screen, self.full, self.gate = screen, full, gate

    def score(self, windows: Tensor) -> Tensor:
        screened = self.screen.score(windows)
        mean = (screened + self.full.score(windows) + self.gate.shift) / 2
        return through_gate(screened, mean, self.gate.start, self.gate.width)
