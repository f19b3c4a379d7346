"""The PyTorch engine: batched tensors, for any device and any sizes."""

from collections.abc import Mapping

import numpy as np
import torch

from tfscan.arrays import Bases, Floats, Ints
from tfscan.dna import WINDOW
from tfscan.engines.deepd2v_folded import FoldedDeepD2V, exact_cudnn
from tfscan.models.sizes import Sizes

# Floats in one batch's widest layer: about a cache's worth on the CPU, and 256 MB on a GPU.
CPU_BATCH_FLOATS = 1 << 22
GPU_BATCH_FLOATS = 1 << 26


class TorchEngine:
    name = "torch"
    workers = 1  # torch brings its own threads

    def __init__(self, sizes: Sizes, weights: Mapping[str, Floats], device: str, threads: int) -> None:
        torch.set_num_threads(threads)
        self._device = torch.device(device)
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
        with torch.inference_mode(), exact_cudnn():
            sequence = torch.tensor(bases[first : starts.max() + WINDOW], device=self._device)
            windows = sequence.unfold(0, WINDOW, 1)
            batches = torch.tensor(starts - first, device=self._device).split(self._batch)  # type: ignore[no-untyped-call]
            return torch.cat([self._network.score(windows[batch]) for batch in batches]).cpu().numpy()
