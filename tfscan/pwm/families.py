"""Families of similar motifs. JASPAR's matrices have theirs in a table, and any other motif joins or starts one."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from tfscan.core.arrays import Floats
from tfscan.pwm import jaspar
from tfscan.pwm.similarity import Counts, MotifStack

SAME_FAMILY = 0.8  # a motif joins a family if it is at least this similar to a member
VERTEBRATE_BONUS = 0.05  # many motifs are shared by all animals or beyond, and are best known by their vertebrate name
MOST_FOUNDERS = 1000  # new motifs that later ones are compared with; the cap keeps the time linear


class Members:
    """Matrices whose families are known."""

    def __init__(self, entries: Sequence[jaspar.Entry]) -> None:
        self.families = np.array([entry.family for entry in entries])
        self._stack = MotifStack([entry.counts for entry in entries])
        are_preferred = [(entry.collection, entry.group) == (jaspar.CORE, jaspar.VERTEBRATES) for entry in entries]
        self._bonuses = VERTEBRATE_BONUS * np.array(are_preferred)

    def similarities(self, counts: Counts) -> Floats:
        return self._stack.similarities(counts)

    def nearest_family(self, counts: Counts) -> str | None:
        """The family of the most similar member, unless none is similar enough."""
        similarities = self.similarities(counts)
        nearest = np.where(similarities >= SAME_FAMILY, similarities + self._bonuses, 0)
        return str(self.families[nearest.argmax()]) if nearest.any() else None


@cache
def jaspar_members(group: str | None = None) -> Members:
    """The core matrices of a group of species, or without one, all of JASPAR's matrices."""
    return Members(jaspar.core_of(group) if group else jaspar.entries())


def join_or_start(
    names: Sequence[str], motifs: Sequence[Counts], members: Members, taken: Collection[str]
) -> list[str]:
    """Return each motif's family. One that is like no member starts a family of its name, which later ones can join."""
    families = [members.nearest_family(counts) or "" for counts in motifs]
    novel = [number for number, family in enumerate(families) if not family]
    if not novel:
        return families
    founders, used = MotifStack([motifs[number] for number in novel[:MOST_FOUNDERS]]), Counter(set(taken))
    for place, number in enumerate(novel):
        similarities = founders.similarities(motifs[number])[:place]
        if similarities.max(initial=0) >= SAME_FAMILY:
            families[number] = families[novel[similarities.argmax()]]
        else:
            families[number] = unused_name(names[number], used)
    return families


def unused_name(name: str, used: Counter[str]) -> str:
    """Return the name, with a number added if it has been used before, and record the result as used."""
    candidate = name
    while used[candidate]:
        used[name] += 1
        candidate = f"{name}/{used[name]}"
    used[candidate] += 1
    return candidate
