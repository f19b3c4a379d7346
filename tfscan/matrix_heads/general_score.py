"""The general score that a matrix is joined with: a mean of the bundled heads, which tells bound DNA from other."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from tfscan.core.arrays import Numbers
from tfscan.models.card import Card
from tfscan.models.library import bundled_models, library_network
from tfscan.models.model import TrainedNetwork
from tfscan.models.names import factor_key
from tfscan.networks.config import GATES, SCREEN_GATE_WIDTH, SharedSizes
from tfscan.pwm.matrix import Pwm
from tfscan.pwm.similarity import MotifStack

# A head's weight is exp(this * its learned motif's similarity to the matrix): similar motifs are bound in similar DNA.
SIMILARITY_WEIGHT = 8


class GeneralScore(NamedTuple):
    shares: Numbers  # each bundled head's weight, in the order of `library_heads`
    similarity: float  # the weighted mean similarity of the heads' motifs to the matrix


def general_score(pwm: Pwm, names: Iterable[str]) -> GeneralScore:
    """Weight the bundled heads for a matrix, leaving out the factors with these names and their close relatives."""
    heads, keys = library_heads(), set(map(factor_key, names))
    keys |= {factor_key(relative) for key in keys & heads.keys() for relative in heads[key].relatives}
    similarities = _learned_motifs().similarities(pwm.counts).astype(float)
    weights = np.exp(SIMILARITY_WEIGHT * similarities) * [key not in keys for key in heads]
    shares = weights / weights.sum()
    return GeneralScore(shares, float(shares @ similarities))


def general_network(scores: Sequence[GeneralScore]) -> TrainedNetwork:
    """Give the bundled network an output for each general score. Its gates are open, as matches do the screening."""
    library, outputs, count = library_network(), [head.output or 0 for head in library_heads().values()], len(scores)
    assert isinstance(library.sizes, SharedSizes)
    changed = {
        name: np.array([score.shares @ library.weights[name][outputs] for score in scores], np.float32)
        for name in ("output.weight", "output.bias")
    }
    changed["screen.weight"] = np.zeros((count, 2 * library.sizes.filters[0]), np.float32)
    changed["screen.bias"] = np.zeros(count, np.float32)
    changed[GATES] = np.full(count, -SCREEN_GATE_WIDTH, np.float32)
    return TrainedNetwork(replace(library.sizes, outputs=count), {**library.weights, **changed})


@cache
def library_heads() -> dict[str, Card]:
    return {factor_key(model.card.factor): model.card for model in bundled_models("kmer-cnn")}


@cache
def _learned_motifs() -> MotifStack:
    motifs = [head.learned_motif for head in library_heads().values()]
    return MotifStack([motif.pwm.counts if motif else np.ones((1, 4)) for motif in motifs])
