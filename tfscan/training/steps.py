"""Gradient steps on a device: the part of training that needs nothing but torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.lr_scheduler import LRScheduler

from tfscan.engines.folded import full_precision
from tfscan.engines.hardware import Hardware
from tfscan.models.network import Network
from tfscan.training.recipes import Recipe


def take_steps(network: Network[Any], recipe: Recipe, schedule: LRScheduler, count: int) -> Iterator[Tensor]:
    """Yields each loss, on the device: reading it would make the next step wait."""
    device = network.embedding.weight.device
    for rows, labels in islice(recipe.batches(), count):
        logits = network(torch.from_numpy(rows).to(device))
        loss = functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(labels).to(logits))
        schedule.optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        recipe.clip_gradients(network)
        schedule.optimizer.step()
        schedule.step()
        yield loss.detach()


@contextmanager
def repeatable(hardware: Hardware, seed: int) -> Iterator[None]:
    """Seed torch and fix its order of sums, and leave both as they were for a caller that uses torch too."""
    on_gpu, was_deterministic = hardware.device == "cuda", torch.are_deterministic_algorithms_enabled()
    if on_gpu:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS varies without it
    torch.set_num_threads(hardware.threads)
    with (
        torch.random.fork_rng(devices=[torch.cuda.current_device()] if on_gpu else []),
        full_precision(hardware.device),
    ):
        torch.manual_seed(seed)
        torch.use_deterministic_algorithms(on_gpu or was_deterministic, warn_only=True)
        try:
            yield
        finally:
            torch.use_deterministic_algorithms(was_deterministic)
