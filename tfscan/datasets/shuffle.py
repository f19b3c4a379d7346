"""Shuffle DNA and keep its dinucleotide counts."""

import numpy as np

from tfscan.arrays import Bases


def shuffle_dinucleotides(row: Bases, random: np.random.Generator) -> Bases:
    """A random sequence with the same ends and dinucleotides (the Altschul-Erickson shuffle).

    It is a walk that takes each base-to-base step of the original once. The walk cannot get stuck as long as
    each base's last way out leads on to the final base, so those are drawn first and the rest shuffled freely.
    """
    first, final = int(row[0]), int(row[-1])
    exits = [random.permutation(row[1:][row[:-1] == base]).tolist() for base in range(4)]
    while not _last_exits_reach(final, exits):
        for ways in filter(None, exits):
            chosen = random.integers(len(ways))
            ways[0], ways[chosen] = ways[chosen], ways[0]
    walk = [first]
    for _ in range(len(row) - 1):
        walk.append(exits[walk[-1]].pop())
    return np.array(walk, np.uint8)


def _last_exits_reach(final: int, exits: list[list[int]]) -> bool:
    """Exits are taken from the end of their list, so the last is at its front."""
    places = [base for base in range(4) if exits[base]]
    for _ in range(3):
        places = [exits[base][0] for base in places if base != final]
    return all(base == final for base in places)
