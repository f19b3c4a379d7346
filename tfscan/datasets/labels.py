"""The DNA that a shared network learns from, with a label from each experiment for any window of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfscan.core import dna, spans
from tfscan.core.arrays import Bases, Ints
from tfscan.core.errors import TfscanError
from tfscan.core.progress import progress_bar
from tfscan.datasets.examples import MAX_SHIFT, Windows
from tfscan.datasets.negatives import STEP, TILE
from tfscan.datasets.positives import HALF
from tfscan.datasets.split import Territory
from tfscan.genome.genome import Genome

BOUND, UNBOUND, UNSURE = 1, 0, -1
UNSURE_REACH = 150  # a summit this near a window's centre may have its site in the window
RECORD_SPAN = 1 << 40  # a genome-wide position is the chromosome's index times this, plus the coordinate on it

Places = Mapping[str, Ints]  # sorted positions, by chromosome


@dataclass(frozen=True)
class Panel:
    positives: list[Windows]  # one entry per experiment
    background: Windows  # from random tiles, bound or not
    open: Windows  # on open chromatin, bound or not
    stretches: Ints  # (n, 2): for each region that was read, its genome-wide position and its offset in the bases
    summits: Ints  # the positions of all experiments' summits, in order
    owners: Ints  # the experiment of each summit
    defaults: NDArray[np.int8]  # (chromosomes, experiments): the label far from any summit

    def rows(self, starts: Ints) -> Bases:
        return dna.windows(self.background.bases, starts)

    def labels(self, starts: Ints) -> NDArray[np.int8]:
        """Label each window BOUND, UNBOUND or UNSURE for each experiment. The shape is (windows, experiments)."""
        positions, places = self.stretches[np.searchsorted(self.stretches[:, 1], starts, "right") - 1].T
        centres = positions + starts - places + HALF
        labels: NDArray[np.int8] = self.defaults[centres // RECORD_SPAN]
        for reach, label in ((UNSURE_REACH, UNSURE), (dna.SUMMIT_REACH, BOUND)):
            near = np.searchsorted(self.summits, centres[:, None] + np.array([-reach, reach]))
            labels[np.repeat(np.arange(len(starts)), np.diff(near)[:, 0]), self.owners[spans.positions(near)]] = label
        return labels


def read_panel(
    genome: Genome,
    territory: Territory,
    summits: Sequence[Places],
    silent: Sequence[set[str]],
    open_places: Sequence[Places],
    most_background: int,
    random: np.random.Generator,
) -> Panel:
    """Read and label the regions' DNA. `summits` and `silent` (masked chromosomes) have one entry per experiment."""
    origins = {record: number * RECORD_SPAN for number, record in enumerate(territory)}

    def positions(places: Places) -> Ints:
        parts = [places[record] + origin for record, origin in origins.items() if record in places]
        return np.concatenate([np.empty(0, np.int64), *parts])

    by_experiment = list(map(positions, summits))
    every = np.concatenate(by_experiment)
    centres = np.unique(np.concatenate([every[:0], *map(positions, open_places)]))
    reach = HALF + dna.SUMMIT_REACH
    wanted = spans.merge(np.concatenate([every, centres])[:, None] + np.array([-reach, reach]))
    bases, kept, is_background = _read_stretches(genome, territory, origins, wanted, most_background, random)
    lengths = np.diff(kept)[:, 0]
    places = np.cumsum(lengths) - lengths
    by_position = np.argsort(kept[:, 0])

    def around(points: Ints) -> Windows:
        """Return a window per point, whose slack covers all shifts that keep it near the point and on known DNA."""
        region = by_position[(np.searchsorted(kept[by_position, 0], points, "right") - 1).clip(0)]
        first = np.maximum(points - reach + 1, kept[region, 0])
        last = np.minimum(points - HALF + dna.SUMMIT_REACH, kept[region, 1] - dna.WINDOW)
        middle = (first + last) // 2
        slack = np.column_stack([middle - first, last - middle]).astype(np.int8)
        return Windows(bases, middle - kept[region, 0] + places[region], slack)[first <= last]

    rooms = np.column_stack([places, places + lengths - dna.WINDOW + 1])[is_background]
    starts = spans.positions(rooms, STEP)
    first, end = rooms[np.searchsorted(rooms[:, 0], starts, "right") - 1].T
    slack = np.column_stack([starts - first, end - 1 - starts]).clip(max=MAX_SHIFT).astype(np.int8)
    order = np.argsort(every, kind="stable")
    return Panel(
        list(map(around, by_experiment)),
        Windows(bases, starts, slack),
        around(centres),
        np.column_stack([kept[:, 0], places]),
        every[order],
        np.repeat(np.arange(len(summits)), list(map(len, by_experiment)))[order],
        np.array([[UNSURE if record in masked else UNBOUND for masked in silent] for record in territory], np.int8),
    )


def _read_stretches(
    genome: Genome,
    territory: Territory,
    origins: Mapping[str, int],
    wanted: Ints,
    most_background: int,
    random: np.random.Generator,
) -> tuple[Bases, Ints, NDArray[np.bool_]]:
    """Read known DNA: some random tiles in full, as background, and the `wanted` spans of the other tiles.

    Return the concatenated bases, their genome-wide spans, and which of the spans are background.
    """
    tiles = [(record, tile) for record, part in territory.items() for tile in spans.tiles(part, TILE)]
    sequences, kept, is_background = [], [], []
    background = 0
    with progress_bar("Reading the genome", len(tiles), "tiles") as advance:
        for index in random.permutation(len(tiles)):
            record, allowed = tiles[index]
            first, end, origin = int(allowed[0, 0]), int(allowed[-1, 1]), origins[record]
            bases = dna.encode(genome.letters(record, first, end))
            usable = spans.subtract(allowed - first, spans.of_runs(bases == dna.UNKNOWN))
            if not (is_whole := background < most_background):
                wanted_in_tile = spans.clip(wanted, origin + first, origin + end) - origin - first
                usable = spans.subtract(usable, spans.subtract(usable, wanted_in_tile))
            usable = usable[np.diff(usable)[:, 0] >= dna.WINDOW]
            background += is_whole * spans.total(usable)
            sequences.append(bases[spans.positions(usable)])
            kept.append(usable + origin + first)
            is_background += [is_whole] * len(usable)
            advance(1)
    if not background:
        raise TfscanError(f"{genome.path} has no known sequence beside what is held out. Give the whole genome.")
    return np.concatenate(sequences), np.concatenate(kept), np.array(is_background)
