"""The PyTorch engine: batched tensors, for any device and any sizes."""

from collections.abc import Mapping
from threading import Lock

import numpy as np
import torch

from tfscan.arrays import Bases, Floats, Ints
from tfscan.dna import WINDOW
from tfscan.engines.deepd2v_folded import FoldedDeepD2V, full_precision
from tfscan.models.sizes import Sizes

# Floats in one batch's widest layer: about a cache's worth on the CPU, and 256 MB on a GPU.
CPU_BATCH_FLOATS = 1 << 22
GPU_BATCH_FLOATS = 1 << 26


class TorchEngine:
    name = "torch"
    workers = 1  # torch brings its own threads

    def __init__(self, sizes: Sizes, weights: Mapping[str, Floats], device: str, threads: int) -> None:
        torch.set_num_threads(threads)
        self._device = device
        self._turn = Lock()  # in a pass with other engines, their workers call this one too
        self._network = FoldedDeepD2V.from_weights(sizes, weights).requires_grad_(False)
        self._network.fixed_tables = self._network.fold().to(device)
        self._network.to(device)
        budget = CPU_BATCH_FLOATS if device == "cpu" else GPU_BATCH_FLOATS
        self._batch = max(1, budget // (2 * sizes.words * max(*sizes.filters, sizes.lstm)))
        self.windows_per_call = 16 * self._batch

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        if not len(starts):
            return np.empty(0, np.float32)
        first = starts.min()
        # Only whole batches, since the rounding of sums depends on a batch's size.
        padded = np.pad(starts - first, (0, -len(starts) % self._batch))
        with self._turn, torch.inference_mode(), full_precision(self._device):
            sequence = torch.tensor(bases[first : starts.max() + WINDOW], device=self._device)
            windows = sequence.unfold(0, WINDOW, 1)
            batches = torch.tensor(padded, device=self._device).view(-1, self._batch)
            return torch.cat([self._network.score(windows[batch]) for batch in batches])[: len(starts)].cpu().numpy()
