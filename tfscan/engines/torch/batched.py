"""Engines that score batches of tensors: the trip to the device and back, and the PyTorch engine.

Only bases, at a byte each, and window starts travel. On a GPU, two workers take turns: while the device scores
one's batches, the other reads and uploads its own, on a separate stream.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from threading import Lock

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tfscan import dna
from tfscan.arrays import Bases, Floats, Ints
from tfscan.engines.hardware import free_gpu_memory
from tfscan.engines.torch.folded import FOLDED, FoldedDeepD2V, FoldedKmerCnn, FoldedMotifCnn, FoldedShared
from tfscan.engines.torch.settings import full_precision, own_threads
from tfscan.models.sizes import SharedSizes, Sizes

CPU_BATCH_BYTES = 1 << 26
GPU_BATCH_BYTES = 1 << 31  # enough to fill the largest GPUs
SHARE_OF_FREE_MEMORY = 0.25
GPU_WINDOWS_PER_CALL = 1 << 17
FLOATS_PER_ACTIVATION = 4  # its inputs, its pool and the libraries' workspace are alive beside it

# One for all engines: they share the device's memory, torch's threads and its precision settings.
_TURN = Lock()


def batch_size(device: str, bytes_per_window: int) -> int:
    """A power of two, which changes only when a GPU is short of memory."""
    budget: float = CPU_BATCH_BYTES
    if device == "cuda":
        budget = min(SHARE_OF_FREE_MEMORY * free_gpu_memory(), GPU_BATCH_BYTES)
    return min(1 << max(int(budget // bytes_per_window).bit_length() - 1, 0), GPU_WINDOWS_PER_CALL)


class BatchedEngine(ABC):
    name: str
    _rows: tuple[int, ...] = ()  # of its scores, if a window has several

    def __init__(self, device: str, bytes_per_window: int, threads: int = 1) -> None:
        self._device, self._threads, self._batch = device, threads, batch_size(device, bytes_per_window)
        self._multiple = self._batch  # of windows that it is given: the rounding of sums depends on a batch's size
        self._gpu = torch.cuda.current_device() if device == "cuda" else -1
        self._uploads = torch.cuda.Stream() if device == "cuda" else None  # type: ignore[no-untyped-call]
        self.workers = 2 if device == "cuda" else 1  # on the CPU, torch brings its own threads
        self.windows_per_call = GPU_WINDOWS_PER_CALL if device == "cuda" else 16 * self._batch

    @abstractmethod
    def score_batch(self, inputs: Tensor, places: Tensor, /) -> Tensor: ...

    def inputs(self, bases: Bases, starts: Ints) -> tuple[NDArray[np.integer], Ints]:
        """What `score_batch` reads, and each window's place in it."""
        first = starts.min()
        return bases[first : starts.max() + dna.WINDOW], starts - first

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        dna.require_inside(bases, starts)
        if not len(starts):
            return np.empty((*self._rows, 0), np.float32)
        with torch.cuda.device(self._gpu):  # a new thread starts on the first GPU, whichever its parent chose
            return self._round_trip(*self.inputs(bases, starts))

    def _round_trip(self, inputs: NDArray[np.integer], starts: Ints) -> Floats:
        padded = np.pad(starts, (0, -len(starts) % self._multiple))
        sequence, places = self._upload(inputs), self._upload(padded)
        with _TURN, torch.inference_mode(), full_precision(self._device), own_threads(self._threads):
            scores = torch.cat([self.score_batch(sequence, batch) for batch in places.split(self._batch)], dim=-1)  # type: ignore[no-untyped-call]
            on_host = scores.to("cpu", non_blocking=True)
            arrival = torch.cuda.current_stream().record_event() if self._device == "cuda" else None
        if arrival is not None:
            arrival.synchronize()
        return on_host[..., : len(starts)].numpy().copy()  # the pinned memory goes back to torch

    def _upload(self, values: NDArray[np.integer]) -> Tensor:
        """Returns once the copy is complete, without waiting for the batches that are being scored."""
        on_host = torch.from_numpy(np.require(values, requirements=["C", "W"]))
        if self._uploads is None:
            return on_host
        with torch.cuda.stream(self._uploads):
            return on_host.to(self._device)


class TorchEngine(BatchedEngine):
    """For any device and any sizes."""

    name = "torch"

    def __init__(self, sizes: Sizes, weights: Mapping[str, Floats], device: str, threads: int) -> None:
        super().__init__(device, 4 * FLOATS_PER_ACTIVATION * sizes.widest_activation, threads)
        self._network: FoldedDeepD2V | FoldedKmerCnn | FoldedMotifCnn | FoldedShared = FOLDED[
            sizes.architecture
        ].from_weights(sizes, weights)
        self._network.requires_grad_(False)
        self._rows = (sizes.outputs,) if isinstance(sizes, SharedSizes) else ()
        with _TURN, full_precision("cpu"), own_threads(threads):
            self._network.fixed_tables = self._network.fold().to(device)
        self._network.to(device)

    def score_batch(self, bases: Tensor, starts: Tensor) -> Tensor:
        return self._network.score(bases.unfold(0, dna.WINDOW, 1)[starts])


class MotifEngine(TorchEngine):
    """For motif-cnn. The CPU makes the sentences, and those travel in place of the bases."""

    _network: FoldedMotifCnn

    def inputs(self, bases: Bases, starts: Ints) -> tuple[NDArray[np.integer], Ints]:
        sizes, sentences = self._network.sizes, self._network.matcher.sentences(bases, starts)
        frames = [strand.frames(sizes.slots, sizes.blank) for strand in (sentences, sentences.other_strand())]
        return np.stack(frames, axis=1), np.arange(len(starts))

    def score_batch(self, frames: Tensor, places: Tensor) -> Tensor:
        return self._network.classify(frames[places].flatten(0, 1).int()).view(-1, 2).mean(dim=1)
