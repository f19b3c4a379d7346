"""The settings of a DeepD2V network and what follows from them, free of torch."""

import msgspec

from tfscan.dna import WINDOW
from tfscan.errors import UsageError

COMBINED = 4 * WINDOW  # a window, its complement, its reverse and its reverse complement
LARGEST_LAYER = 1024
LARGEST_K = 6


class Sizes(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults are Table 1 of the paper. `filters` and `kernels` have an entry for each block."""

    k: int = 3
    kmer_stride: int = 1
    embedding: int = 100
    filters: tuple[int, ...] = (16, 16, 16)
    kernels: tuple[int, ...] = (3, 3, 3)
    pool: int = 2
    lstm: int = 16
    dense: int = 32
    dropout: float = 0.1

    def __post_init__(self) -> None:
        if not 1 <= self.k <= LARGEST_K:
            raise UsageError(f"k must be from 1 to {LARGEST_K}, not {self.k}.")
        if not self.filters or len(self.filters) != len(self.kernels):
            raise UsageError(
                f"Give a filter count and a kernel width for each block, not {len(self.filters)} "
                f"and {len(self.kernels)} of them."
            )
        counts = (self.kmer_stride, self.embedding, self.pool, self.lstm, self.dense)
        if not all(1 <= count <= LARGEST_LAYER for count in (*counts, *self.filters, *self.kernels)):
            raise UsageError(f"Layer sizes and strides must be from 1 to {LARGEST_LAYER}.")
        if not 0 <= self.dropout < 1:
            raise UsageError(f"Dropout must be at least 0 and below 1, not {self.dropout}.")
        if self.steps < 1:
            raise UsageError(
                f"These blocks leave nothing of a window's {self.words} k-mers for the LSTM. "
                "Use fewer blocks, narrower kernels, or a smaller pool or k-mer stride."
            )

    @property
    def words(self) -> int:
        """K-mers in the combined strand."""
        return (COMBINED - self.k) // self.kmer_stride + 1

    @property
    def steps(self) -> int:
        """Positions that reach the LSTM."""
        length = self.words
        for kernel in self.kernels:
            length = (length - kernel + 1) // self.pool
        return length

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """The tensors of a model file, named as in the PyTorch definition."""
        shapes: dict[str, tuple[int, ...]] = {"embedding.weight": (4**self.k, self.embedding)}
        inputs = (self.embedding, *self.filters)
        for block, (filters, kernel) in enumerate(zip(self.filters, self.kernels, strict=True)):
            shapes[f"convolutions.{block}.weight"] = (filters, inputs[block], kernel)
            shapes[f"convolutions.{block}.bias"] = (filters,)
        for direction in ("l0", "l0_reverse"):
            shapes[f"lstm.weight_ih_{direction}"] = (4 * self.lstm, self.filters[-1])
            shapes[f"lstm.weight_hh_{direction}"] = (4 * self.lstm, self.lstm)
            shapes[f"lstm.bias_ih_{direction}"] = shapes[f"lstm.bias_hh_{direction}"] = (4 * self.lstm,)
        return shapes | {
            "dense.weight": (self.dense, 2 * self.lstm),
            "dense.bias": (self.dense,),
            "output.weight": (1, self.dense),
            "output.bias": (1,),
        }
