"""Muon (Jordan et al. 2024): each matrix moves as far along its weak directions as along its strong ones.

PyTorch's Muon does not accept convolution weights, and computes in bfloat16, which most CPUs only emulate.
"""

from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
POLYNOMIAL = (3.4445, -4.775, 2.0315)  # five rounds of it bring every singular value near 1
ROUNDS = 5
ADAM_STEP = 0.2  # the typical size of an entry of Adam's update, so that both can share a learning rate


class Muon(torch.optim.AdamW):
    """Update weight matrices by Muon, and leave biases and single-row weights to AdamW."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.dim() > 1 and len(weight) > 1:
                    if not (state := self.state[weight]):
                        state["momentum"] = torch.zeros_like(weight)
                    momentum = state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
                    update = orthogonalised(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update.reshape_as(weight) * (group["lr"] * ADAM_STEP * max(update.shape) ** 0.5))
                    weight.grad = None  # so that AdamW skips this weight
        return super().step(closure)


def orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T  # the Gram matrix of the shorter side is far cheaper
    linear, cubic, quintic = POLYNOMIAL
    matrix = matrix / (torch.linalg.norm(matrix) + 1e-9)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
