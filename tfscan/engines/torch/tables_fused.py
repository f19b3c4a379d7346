"""The GPU engines of kmer-cnn and the shared network: a Triton kernel for the first layer, and PyTorch for the rest."""

from collections.abc import Mapping

import numpy as np
import torch
import triton
from torch import Tensor
from torch.nn import functional

from tfscan.core.arrays import Floats
from tfscan.core.dna import WINDOW
from tfscan.engines.torch import tables_triton as kernel
from tfscan.engines.torch.batched import BatchedEngine
from tfscan.networks.config import TABLE_STEPS, KmerCnnSizes, SharedSizes, TableSizes
from tfscan.networks.kmer_cnn import KmerCnn
from tfscan.networks.network import kmer_numbers
from tfscan.networks.shared import SharedNetwork
from tfscan.networks.tables import rounded_tables

COPIES_OF_POOLS = 3  # how many are in memory at once
PASSED_AT_ONCE = 8192


class _TableEngine(BatchedEngine):
    name = "triton"
    strands: int  # how many strands' pools are kept for each window

    def __init__(self, sizes: TableSizes, weights: Mapping[str, Floats], device: str, threads: int) -> None:
        super().__init__(device, 4 * COPIES_OF_POOLS * sizes.pools * max(sizes.filters) * self.strands, threads)
        tables, self._sizes = rounded_tables(sizes, weights).astype(np.int32), sizes
        spare = -sizes.filters[0] % (2 * kernel.COLUMNS.value)
        low, high = np.split(np.pad(tables, [(0, 0), (0, 0), (0, spare)]), 2, axis=2)
        self._tables = torch.tensor(np.ascontiguousarray(low + (high << 16)), device=device)
        self._pool_starts = sizes.tap_offsets[0] + sizes.pool * torch.arange(sizes.pools, device=device)

    def read(self, bases: Tensor) -> Tensor:
        """Return the k-mer numbers of the bases, followed by those of their reverse complement."""
        return kmer_numbers(torch.cat([bases, 3 - bases.flip(0)])[None] & 3, self._sizes.k)[0]

    def mirrored(self, words: Tensor, places: Tensor, length: int) -> Tensor:
        """Return where in `words` the reverse complements of the `length`-bp regions at `places` start."""
        return len(words) + self._sizes.k - 1 - length - places

    def pools_of(self, starts: Tensor) -> tuple[Tensor, Tensor]:
        """Return the distinct positions of the windows' pools, and each window's (windows, pools) indices into them."""
        places, rows = torch.unique(starts[:, None] + self._pool_starts, return_inverse=True)
        return places, rows

    def arguments(self, words: Tensor, places: Tensor) -> dict[str, Tensor | float]:
        """Return all of the kernel's arguments, with a newly allocated output buffer."""
        (taps, vocabulary, width), sizes = self._tables.shape, self._sizes
        return {
            "words": words,
            "places": places,
            "count": len(places),
            "tables": self._tables,
            "out": words.new_empty((len(places), sizes.filters[0]), dtype=torch.float32),
            "FILTERS": sizes.filters[0],
            "WIDTH": width,
            "VOCABULARY": vocabulary,
            "TAPS": taps,
            "KMER_STRIDE": sizes.kmer_stride,
            "POOL": sizes.pool,
            "STEP": 1 / TABLE_STEPS,
        }

    def best_sums(self, words: Tensor, places: Tensor) -> Tensor:
        """Return the best first-layer sum of the pool that starts at each position, as (positions, filters)."""
        arguments = self.arguments(words, places)
        programs = triton.cdiv(len(places), kernel.PLACES.value), self._tables.shape[2] // kernel.COLUMNS.value
        kernel.best_sums[programs](**arguments, enable_fp_fusion=True)  # Triton warns if it is left to its default
        return torch.as_tensor(arguments["out"])


class KmerCnnEngine(_TableEngine):
    strands = 2

    def __init__(self, sizes: KmerCnnSizes, weights: Mapping[str, Floats], device: str, threads: int) -> None:
        super().__init__(sizes, weights, device, threads)
        self._network = KmerCnn.from_weights(sizes, weights).to(device)

    def score_batch(self, words: Tensor, starts: Tensor) -> Tensor:
        places, rows = self.pools_of(torch.cat([starts, self.mirrored(words, starts, WINDOW)]))
        matches = self.best_sums(words, places)[rows].transpose(1, 2)
        with self.turn():
            return self._network.classify(matches)


class SharedEngine(_TableEngine):
    strands = 1

    def __init__(self, sizes: SharedSizes, weights: Mapping[str, Floats], device: str, threads: int) -> None:
        super().__init__(sizes, weights, device, threads)
        self._network = SharedNetwork.from_weights(sizes, weights).to(device)
        self._rows, self._multiple = (sizes.outputs,), 1
        self._pool_length = WINDOW - sizes.positions + sizes.pool

    def score_batch(self, words: Tensor, starts: Tensor) -> Tensor:
        network, (places, rows) = self._network, self.pools_of(starts)
        both = self.best_sums(words, torch.cat([places, self.mirrored(words, places, self._pool_length)]))
        pools = network.either_strand(*both.chunk(2))
        screened = network.screened(network.matches(pools[rows]))
        passed, size = (screened > network.gate_starts).any(dim=1).nonzero()[:, 0], min(PASSED_AT_ONCE, self._batch)
        for first in range(0, len(passed), size):
            windows = passed[first : first + size]
            padded = functional.pad(windows, (0, size - len(windows)))
            with self.turn():
                screened[windows] = network.refined(screened[padded], pools[rows[padded]])[: len(windows)]
        return screened.T
