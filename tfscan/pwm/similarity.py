"""Motif similarity: the correlation of two motifs' base frequencies at their best alignment, from about 0 to 1.

Overhanging positions are compared with uniform frequencies, so a half site is only partly like its whole site.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tfscan.core.arrays import Floats, Numbers

Counts = NDArray[np.number]  # (positions, ACGT)


def align(first: Counts, second: Counts) -> tuple[float, int]:
    """Return the similarity of two motifs on the strands given, and the second's offset in the first."""
    by_offset = np.correlate(_unit_shares(first), _unit_shares(second), "full")[3::4]
    return float(by_offset.max()), int(by_offset.argmax()) + 1 - len(second)


def similarity(first: Counts, second: Counts) -> float:
    """The similarity of two motifs on the strand where it is higher."""
    return max(align(first, second)[0], align(first, second[::-1, ::-1])[0])


class MotifStack:
    """Many motifs in one array, so that one product gives another motif's `similarity` to all of them."""

    def __init__(self, motifs: Sequence[Counts]) -> None:
        counts = np.zeros((len(motifs), max(map(len, motifs)), 4))
        for padded, motif in zip(counts, motifs, strict=True):
            padded[: len(motif)] = motif
        self._shares = _unit_shares(counts).astype(np.float32)

    def similarities(self, counts: Counts) -> Floats:
        length = self._shares.shape[1]
        shares = np.pad(_unit_shares(counts).astype(np.float32), length - 4)
        shifted = sliding_window_view(shares, length)[::4]
        best: Floats = (np.vstack([shifted, shifted[:, ::-1]]) @ self._shares.T).max(axis=0)
        return best


def _unit_shares(counts: Counts) -> Numbers:
    """Flatten each motif's base frequencies, minus 1/4, into a unit vector. Empty positions are 0."""
    totals = counts.sum(axis=-1, keepdims=True)
    centred = ((counts - totals / 4) / np.maximum(totals, 1e-9)).reshape(*counts.shape[:-2], -1)
    shares: Numbers = centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-9)
    return shares
