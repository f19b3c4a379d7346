"""Gradient steps on a device: the part of training that needs nothing but torch."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.lr_scheduler import LRScheduler

from tfscan.engines.hardware import Hardware
from tfscan.engines.torch.settings import full_precision, own_threads
from tfscan.networks.network import Network
from tfscan.training.recipes import Recipe

CUBLAS_WORKSPACE = "CUBLAS_WORKSPACE_CONFIG"


def take_steps(network: Network[Any], recipe: Recipe, schedule: LRScheduler, count: int) -> Iterator[Tensor]:
    """Take `count` steps and yield each loss, still on the device: reading it would make the next step wait."""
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
    """Seed torch and make its sums deterministic, then restore its settings for a caller that uses torch too."""
    on_gpu = hardware.device == "cuda"
    with (
        torch.random.fork_rng(devices=[torch.cuda.current_device()] if on_gpu else []),
        full_precision(hardware.device),
        own_threads(hardware.threads),
        torch.enable_grad(),
        ExitStack() as restore,
    ):
        torch.default_generator.manual_seed(seed)  # torch.manual_seed would seed every GPU too
        if on_gpu:
            torch.cuda.manual_seed(seed)
            restore.callback(torch.set_deterministic_debug_mode, torch.get_deterministic_debug_mode())
            torch.set_deterministic_debug_mode("warn")
            if CUBLAS_WORKSPACE not in os.environ:
                os.environ[CUBLAS_WORKSPACE] = ":4096:8"  # cuBLAS is not deterministic without it
                restore.callback(os.environ.pop, CUBLAS_WORKSPACE)
        yield
