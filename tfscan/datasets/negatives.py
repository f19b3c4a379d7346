"""Unbound sequence: negatives drawn from a genome to match the positives, or shuffles of the positives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tfscan.core import dna, spans
from tfscan.core.arrays import Bases, Flags, Ints
from tfscan.core.errors import TfscanError
from tfscan.core.progress import progress_bar
from tfscan.datasets.examples import MAX_SHIFT, NegativePools, Windows
from tfscan.genome.genome import Genome

TRAINING_BASES = 200_000_000  # at most; a larger genome is sampled
HELD_OUT_BASES = 50_000_000
PEAK_MARGIN = 200  # no negative comes this close to a peak, or to the window on its summit
TILE = 200_000
STEP = 50
POOL_PER_POSITIVE = 50

GC_BIN = 4  # G and C bases per GC bin: 2% of a window
REPEAT_BIN = 20  # soft-masked bases per repeat bin: 10% of a window
REPEAT_BINS = dna.WINDOW // REPEAT_BIN + 1


@dataclass(frozen=True)
class Background:
    windows: Windows
    strata: Ints
    known_bases: int  # how many bases other than N were read, bound or not

    def __getitem__(self, chosen: Ints) -> Self:
        return replace(self, windows=self.windows[chosen], strata=self.strata[chosen])

    def matched(self, strata: Ints, ratio: float, random: np.random.Generator) -> Windows:
        """Draw `ratio` windows per positive from its GC/repeat stratum, or the nearest strata if that runs short."""
        present, sizes = np.unique(self.strata, return_counts=True)
        members = np.split(np.argsort(self.strata, kind="stable"), np.cumsum(sizes)[:-1])
        wanted, positives = np.unique(strata, return_counts=True)
        counts = np.diff(np.ceil(np.cumsum(positives) * ratio), prepend=0).astype(int)
        chosen = []
        for stratum, least, count in zip(wanted, positives, counts, strict=True):
            (gc, repeats), (own_gc, own_repeats) = divmod(present, REPEAT_BINS), divmod(stratum, REPEAT_BINS)
            nearest = np.argsort(np.hypot(gc - own_gc, repeats - own_repeats), kind="stable")
            enough = nearest[: np.searchsorted(np.cumsum(sizes[nearest]), least) + 1]
            candidates = np.concatenate([members[index] for index in enough])
            chosen.append(np.resize(random.permutation(candidates), count))
        return self.windows[np.concatenate(chosen)]

    def pools(self, strata: Ints, random: np.random.Generator) -> NegativePools:
        return NegativePools(self.matched(strata, POOL_PER_POSITIVE, random), self.windows)


def strata_of(letters: bytes, starts: Ints) -> Ints:
    """Return each window's stratum: one number for its GC and repeat content. Unmasked DNA is matched on GC alone."""
    bases = dna.encode(letters)
    gc, repeats = (
        _window_sums((bases == 1) | (bases == 2), starts),
        _window_sums(dna.soft_masked(letters), starts),
    )
    return gc // GC_BIN * REPEAT_BINS + repeats // REPEAT_BIN


def read_background(
    genome: Genome,
    territory: Mapping[str, Ints],
    most_bases: int,
    random: np.random.Generator,
    find_bound: Callable[[Bases], Ints] = lambda _: spans.NONE,
) -> Background:
    """Read known sequence from random tiles of the regions, without the spans that `find_bound` finds in each tile."""
    tiles = [(record, tile) for record in sorted(territory) for tile in spans.tiles(territory[record], TILE)]
    sequences, starts, slack, strata = [], [], [], []
    kept = known = 0
    with progress_bar("Reading background", None, "Mb") as advance:
        for index in random.permutation(len(tiles)):
            record, allowed = tiles[index]
            letters = genome.letters(record, int(allowed[0, 0]), int(allowed[-1, 1]))
            if not letters.strip(b"N"):
                continue
            bases = dna.encode(letters)
            usable = spans.subtract(allowed - allowed[0, 0], spans.of_runs(bases == dna.UNKNOWN))
            known += spans.total(usable)
            for start, end in spans.subtract(usable, find_bound(bases)).tolist():
                if (room := end - start - dna.WINDOW) < 0:
                    continue
                offsets = np.arange(room % STEP // 2, room + 1, STEP)
                sequences.append(bases[start:end].copy())
                starts.append(kept + offsets)
                slack.append(np.column_stack([offsets, room - offsets]).clip(max=MAX_SHIFT).astype(np.int8))
                strata.append(strata_of(letters[start:end], offsets))
                kept += end - start
            advance(len(letters) / 1e6)
            if kept >= most_bases:
                break
    if not kept:
        raise TfscanError(
            f"{genome.path} has no known sequence away from the peaks to draw negatives from. "
            "Give the whole genome, or train from --positives and --negatives."
        )
    windows = Windows(np.concatenate(sequences), np.concatenate(starts), np.concatenate(slack))
    return Background(windows, np.concatenate(strata), known)


def _window_sums(flags: Flags, starts: Ints) -> Ints:
    running = np.concatenate([[0], np.cumsum(flags)])
    sums: Ints = running[starts + dna.WINDOW] - running[starts]
    return sums


def shuffle_dinucleotides(row: Bases, random: np.random.Generator) -> Bases:
    """Return a random sequence with the same ends and dinucleotides (the Altschul-Erickson shuffle).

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
    """Check that each base's last exit leads on to `final`. Exits are popped from the end, so the last is item 0."""
    places = [base for base in range(4) if exits[base]]
    for _ in range(3):
        places = [exits[base][0] for base in places if base != final]
    return all(base == final for base in places)
