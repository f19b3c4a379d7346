"""Fold a network's k-mer vectors and first convolution into lookup tables.

Both layers are linear, so each tap of the convolution is a table with a row for every k-mer. In DeepD2V,
neighbouring taps read overlapping k-mers, and merge into one table over the longer word that they span: a kernel of 16
over 3-mers is the sum of four 6-mer look-ups. The (798, 100) matrix of the paper never has to exist.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tfscan.core.arrays import Floats
from tfscan.networks.config import TABLE_STEPS, DeepD2VSizes, TableSizes

Array = TypeVar("Array", bound=Any)  # numpy for scanning; torch, with gradients, for training


@dataclass(frozen=True)
class Folding:
    """DeepD2V's first layer as tables. Its output at base p sums table[the word at p + its offset] over the tables."""

    sizes: DeepD2VSizes
    longest_word: int = 6

    @property
    def taps_per_table(self) -> int:
        if self.sizes.kmer_stride > 1:
            return 1
        most = max(1, self.longest_word - self.sizes.k + 1)
        tables = -(-self.sizes.kernels[0] // most)
        return -(-self.sizes.kernels[0] // tables)

    @property
    def word_length(self) -> int:
        return self.sizes.k + self.taps_per_table - 1

    @property
    def first_taps(self) -> list[int]:
        """The first tap of each table. The last table is moved back so that no word reads past the kernel's end."""
        kernel, taps = self.sizes.kernels[0], self.taps_per_table
        return [min(first, kernel - taps) for first in range(0, kernel, taps)]

    @property
    def offsets(self) -> list[int]:
        return [tap * self.sizes.kmer_stride for tap in self.first_taps]

    def tables(self, vectors: Array, weight: Array, bias: Array) -> list[Array]:
        """Fold (4**k, embedding) vectors and a Conv1d's parameters into tables of (4**word_length, filters)."""
        filters, overlap = len(bias), 4 ** (self.sizes.k - 1)
        by_tap = vectors @ weight.swapaxes(0, 2)
        tables = []
        for number, first in enumerate(self.first_taps):
            is_new = [tap >= number * self.taps_per_table for tap in range(first, first + self.taps_per_table)]
            table = by_tap[first] * is_new[0] + bias * (number == 0)
            for step in range(1, self.taps_per_table):
                next_tap = by_tap[first + step] * is_new[step]
                table = table.reshape(-1, overlap, 1, filters) + next_tap.reshape(overlap, 4, filters)
            tables.append(table.reshape(-1, filters))
        return tables

    def stacked_tables(self, weights: Mapping[str, Floats]) -> Floats:
        """Fold a model file's weights into one array of (tables, 4**word_length, filters)."""
        names = ("embedding.weight", "convolutions.0.weight", "convolutions.0.bias")
        return np.stack(self.tables(*(weights[name] for name in names)))


def rounded_tables(sizes: TableSizes, weights: Mapping[str, Floats]) -> NDArray[np.int16]:
    """Return the first layer of kmer-cnn or a shared network as tables: (taps, k-mers, filters), in steps."""
    exact = weights["embedding.weight"].astype(float) @ weights["convolutions.0.weight"].astype(float).T
    steps = (exact * TABLE_STEPS / sizes.table_step).round() * sizes.table_step
    return np.asarray(steps.clip(-sizes.largest_entry, sizes.largest_entry), np.int16)


def highest_outputs(tables: NDArray[np.int16], bias: Floats) -> Floats:
    """Return each filter's highest output, or an upper bound where its taps overlap. All values are in steps."""
    return np.asarray(tables.max(axis=1).sum(axis=0) + bias, np.float32)


def fits_bytes(sizes: TableSizes, highest: Floats) -> bool:
    """Whether every sum that survives the ReLU can be stored in a byte, as its distance below its filter's highest."""
    return bool(highest.max() <= np.iinfo(np.uint8).max * sizes.table_step)
