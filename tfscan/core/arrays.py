"""Names for the array types that cross module borders."""

import numpy as np
from numpy.typing import NDArray

Bases = NDArray[np.uint8]  # A, C, G, T as 0 to 3; anything else as 4
Flags = NDArray[np.bool_]
Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
Numbers = NDArray[np.float64]


def first_maxima(values: Floats, firsts: Ints) -> tuple[Floats, Ints]:
    """Return the maximum of each group that starts at one of `firsts`, and the index where it first occurs."""
    maxima = np.maximum.reduceat(values, firsts)
    ties = np.flatnonzero(values == np.repeat(maxima, np.diff(firsts, append=len(values))))
    return maxima, ties[np.searchsorted(ties, firsts)]
