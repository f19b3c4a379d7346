"""A model's motif, named and oriented by JASPAR."""

from collections.abc import Sequence
from functools import cache

from tfscan.arrays import Bases, Ints
from tfscan.engines.engine import Engine
from tfscan.models.card import JasparMatch, LearnedMotif
from tfscan.models.names import symbol_of
from tfscan.models.own_motif import OwnMotif
from tfscan.mutagenesis.alignment import learned_counts
from tfscan.pwm.jaspar import jaspar_core
from tfscan.pwm.matrix import Motif, Pwm
from tfscan.pwm.similarity import align

SAME_MOTIF = 0.7  # the similarity from which a matrix may set the orientation


def learn_motif(engine: Engine, windows: Bases, factor: str, own: OwnMotif | None = None) -> LearnedMotif | None:
    """From the best of these windows, if they share one. It faces the same way as the factor's `own` motif."""
    counts = learned_counts(engine, windows)
    if counts is None:
        return None
    matches = _matches(counts, _library())
    # A relative's matrix may be closer and face the other way, and users know the strand by the factor's own.
    guides = [each for each in matches if _is_named(each[2], factor)]
    if own:
        guides = _matches(counts, [Motif(own.id, own.name, own.pwm.counts)]) + guides
    best, (_, is_reversed, guide) = matches[0], next((each for each in guides if each[0] >= SAME_MOTIF), matches[0])
    counts = counts[::-1, ::-1] if is_reversed else counts
    closest = JasparMatch(best[2].id, best[2].name, round(best[0], 3))
    return LearnedMotif.of(Pwm(counts.astype(float)), closest, guide.id)


def _matches(counts: Ints, library: Sequence[Motif]) -> list[tuple[float, bool, Motif]]:
    """The similarity of each to the counts or their reverse complement, the closest first."""
    ways = {False: counts, True: counts[::-1, ::-1]}
    found = [(align(ways[way], known.counts)[0], way, known) for known in library for way in ways]
    return sorted(found, key=lambda match: -match[0])


def _is_named(motif: Motif, factor: str) -> bool:
    return motif.name.casefold() == symbol_of(factor).casefold()


_library = cache(jaspar_core)
