"""Engines that score batches of tensors: the copies to the device and back, and the PyTorch engine.

Only bases, at a byte each, and window starts are sent. On a GPU, each call has a stream to itself, so that one
worker's copies and small kernels run beside another's.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cache
from queue import LifoQueue
from threading import Lock

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tfscan.core import dna
from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.engines.hardware import free_gpu_memory
from tfscan.engines.torch.folded import FOLDED, FoldedDeepD2V, FoldedKmerCnn, FoldedMotifCnn, FoldedShared
from tfscan.engines.torch.settings import full_precision, own_threads
from tfscan.networks.config import SharedSizes, Sizes

STREAMS = 8  # each CUDA stream keeps the memory of its largest batch
CPU_BATCH_BYTES = 1 << 26
GPU_BATCH_BYTES = 1 << 30
SHARE_OF_FREE_MEMORY = 0.25
GPU_WINDOWS_PER_CALL = 1 << 17
FLOATS_PER_ACTIVATION = 4  # an activation's inputs, its pool and the libraries' workspace are in memory with it

# One lock for all engines, because they share torch's threads and its precision settings.
_TURN = Lock()


def batch_size(device: str, bytes_per_window: int) -> int:
    """Return the windows per batch: a power of two, which changes only when a GPU is short of memory."""
    budget: float = CPU_BATCH_BYTES
    if device == "cuda":
        budget = min(SHARE_OF_FREE_MEMORY * free_gpu_memory() / STREAMS, GPU_BATCH_BYTES)
    return min(1 << max(int(budget // bytes_per_window).bit_length() - 1, 0), GPU_WINDOWS_PER_CALL)


@cache
def _idle_streams(gpu: int) -> LifoQueue[torch.cuda.Stream]:
    idle = LifoQueue[torch.cuda.Stream]()
    for _ in range(STREAMS):
        idle.put(torch.cuda.Stream(gpu))  # type: ignore[no-untyped-call]
    return idle


@contextmanager
def _on_one_of(idle: LifoQueue[torch.cuda.Stream]) -> Iterator[None]:
    """Run a block on an idle stream and on its GPU: a new thread starts on GPU 0, whichever its parent chose."""
    stream = idle.get()
    try:
        with torch.cuda.device(stream.device), torch.cuda.stream(stream):
            yield
    finally:
        idle.put(stream)


class BatchedEngine(ABC):
    name: str
    _rows: tuple[int, ...] = ()  # the leading shape of the scores, if a window has several

    def __init__(self, device: str, bytes_per_window: int, threads: int) -> None:
        self._device, self._threads, self._batch = device, threads, batch_size(device, bytes_per_window)
        self._multiple = self._batch  # windows are padded to a multiple of this, as rounding depends on batch size
        self._streams = _idle_streams(torch.cuda.current_device()) if device == "cuda" else None
        self.workers = min(max(threads, 2), STREAMS) if device == "cuda" else 1  # on the CPU, torch brings threads
        self.windows_per_call = GPU_WINDOWS_PER_CALL if device == "cuda" else 16 * self._batch

    @abstractmethod
    def score_batch(self, inputs: Tensor, places: Tensor, /) -> Tensor: ...

    def inputs(self, bases: Bases, starts: Ints) -> tuple[NDArray[np.integer], Ints]:
        """Return the bases to send to the device, and each window's start in them.

        Windows that lie far apart, as those of variants or peaks may, are sent without the DNA between them.
        """
        first, end = starts.min(), starts.max() + dna.WINDOW
        if end - first > 2 * len(starts) * dna.WINDOW:
            return dna.windows(bases, starts).ravel(), np.arange(len(starts)) * dna.WINDOW
        return bases[first:end], starts - first

    def read(self, inputs: Tensor, /) -> Tensor:
        """Turn the inputs that were sent to the device into what `score_batch` takes."""
        return inputs

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Take the lock, and set the precision and threads, for torch's matrix products and convolutions."""
        with _TURN, full_precision(self._device), own_threads(self._threads):
            yield

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        if not len(starts):
            return np.empty((*self._rows, 0), np.float32)
        return self.on_device(self.tensor_scores, bases, starts)

    def on_device(self, function: Callable[[Tensor, Tensor], Tensor], bases: Bases, starts: Ints) -> Floats:
        dna.require_inside(bases, starts)
        inputs, places = self.inputs(bases, starts)
        with _on_one_of(self._streams) if self._streams else nullcontext(), torch.inference_mode():
            return function(self._upload(inputs), self._upload(places)).cpu().numpy()

    def tensor_scores(self, inputs: Tensor, places: Tensor) -> Tensor:
        if not len(places):
            return places.new_empty((*self._rows, 0), dtype=torch.float32)
        sequence, padded = self.read(inputs), functional.pad(places, (0, -len(places) % self._multiple))
        batches = padded.split(self._batch)  # type: ignore[no-untyped-call]
        return torch.cat([self.score_batch(sequence, batch) for batch in batches], dim=-1)[..., : len(places)]

    def _upload(self, values: NDArray[np.integer]) -> Tensor:
        return torch.from_numpy(np.require(values, requirements=["C", "W"])).to(self._device)


class TorchEngine(BatchedEngine):
    """The plain PyTorch engine, which works on any device and for any network config."""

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
        with self.turn():
            return self._network.score(bases.unfold(0, dna.WINDOW, 1)[starts])


class MotifEngine(TorchEngine):
    """The engine for motif-cnn. The CPU makes the sentences of motif words, and sends those in place of bases."""

    _network: FoldedMotifCnn

    def __init__(self, sizes: Sizes, weights: Mapping[str, Floats], device: str, threads: int) -> None:
        super().__init__(sizes, weights, device, 1)
        self.workers = threads  # making the sentences takes most of the time

    def inputs(self, bases: Bases, starts: Ints) -> tuple[NDArray[np.integer], Ints]:
        sizes, sentences = self._network.sizes, self._network.matcher.sentences(bases, starts)
        frames = [strand.frames(sizes.slots, sizes.blank) for strand in (sentences, sentences.other_strand())]
        return np.stack(frames, axis=1), np.arange(len(starts))

    def score_batch(self, frames: Tensor, places: Tensor) -> Tensor:
        with self.turn():
            return self._network.classify(frames[places].flatten(0, 1).int()).view(-1, 2).mean(dim=1)
