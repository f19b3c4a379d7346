"""Drop the first filters that no DNA can wake. Weight decay silences those that training finds no use for."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tfscan.arrays import Floats
from tfscan.models.sizes import TABLE_STEPS, SharedSizes
from tfscan.models.tables import rounded_tables


def pruned(sizes: SharedSizes, weights: Mapping[str, Floats]) -> tuple[SharedSizes, dict[str, Floats]]:
    """It gives the same scores, for less work."""
    (first, second), dense = sizes.filters, sizes.dense
    highest = rounded_tables(sizes, weights).max(axis=1).sum(axis=0) + weights["convolutions.0.bias"] * TABLE_STEPS
    kept = np.flatnonzero((highest > 0) | (highest == highest.max()))
    matches = np.r_[kept, first + kept]
    inputs = {
        "convolutions.1.weight": kept,
        "dense.weight": np.r_[matches, 2 * first : 2 * (first + second)],
        "output.weight": np.r_[:dense, dense + kept],
        "screen.weight": matches,
    }
    smaller = {name: weights[name][kept] for name in ("convolutions.0.weight", "convolutions.0.bias")}
    smaller |= {name: weights[name].take(columns, axis=1) for name, columns in inputs.items()}
    return replace(sizes, filters=(len(kept), second)), {**weights, **smaller}
