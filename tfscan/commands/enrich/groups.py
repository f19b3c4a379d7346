"""Which factors make one finding."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from tfscan.models.card import Card
from tfscan.mutagenesis.motif import align

SAME_MOTIF = 0.9
LIKE_MOTIF = 0.75  # enough for close relatives. Weak heads are relatives of many, and would chain families together


def group_names(cards: Sequence[Card]) -> list[str]:
    """For each, the factor of the first card that it is tied to, directly or through others."""
    ties = np.zeros((len(cards), len(cards)), bool)
    counts = [np.array(card.learned_motif.counts) if card.learned_motif else None for card in cards]
    for first, second in combinations(range(len(cards)), 2):
        are_relatives, one, other = cards[second].factor in cards[first].relatives, counts[first], counts[second]
        if one is None or other is None:
            ties[first, second] = are_relatives
        else:
            similarity = max(align(one, other)[0], align(one, other[::-1, ::-1])[0])
            ties[first, second] = similarity >= (LIKE_MOTIF if are_relatives else SAME_MOTIF)
    groups = connected_components(ties, directed=False)[1].tolist()
    return [cards[groups.index(group)].factor for group in groups]
