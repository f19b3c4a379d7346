"""Positive examples: windows centred on the summits of peaks."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tfscan.core import dna, spans
from tfscan.core.arrays import Bases, Flags, Ints
from tfscan.core.errors import TfscanError, UsageError
from tfscan.datasets.examples import MAX_SHIFT, Windows
from tfscan.datasets.negatives import strata_of
from tfscan.datasets.split import Territory
from tfscan.genome.genome import Genome
from tfscan.tables.intervals import Peaks

HALF = dna.WINDOW // 2
PADDED = dna.WINDOW + 2 * MAX_SHIFT


@dataclass(frozen=True)
class Positives:
    """The usable peaks of all chromosomes, in order of chromosome and position."""

    records: NDArray[np.str_]
    summits: Ints
    strengths: NDArray[np.float64]
    windows: Windows
    strata: Ints

    def __len__(self) -> int:
        return len(self.summits)

    def __getitem__(self, chosen: Ints | Flags) -> Self:
        columns = (self.records, self.summits, self.strengths, self.windows, self.strata)
        return type(self)(*(column[chosen] for column in columns))  # type: ignore[arg-type]

    def summits_by_record(self) -> dict[str, Ints]:
        names, firsts = np.unique(self.records, return_index=True)
        return dict(zip(names.tolist(), np.split(self.summits, firsts[1:]), strict=False))

    def within(self, territory: Territory) -> Self:
        inside = [spans.cover(territory.get(name, spans.NONE), at) for name, at in self.summits_by_record().items()]
        return self[np.concatenate(inside)]


def check_sampling(top_peaks: int | None, seed: int) -> None:
    if top_peaks is not None and top_peaks < 1:
        raise UsageError("--top-peaks must be 1 or more.")
    if not 0 <= seed < 1 << 63:
        raise UsageError("--seed must be from 0 to 2**63 - 1.")


def usable_peaks(
    genome: Genome,
    peaks: Mapping[str, Peaks],
    path: Path,
    blacklist: Territory,
    top_peaks: int | None,
    skipped: Counter[str],
    random: np.random.Generator,
) -> Positives:
    """Return all usable peaks, or the `top_peaks` strongest. Count the others in `skipped`."""
    positives = read_positives(genome, peaks, blacklist, skipped)
    if top_peaks is not None and top_peaks < len(positives):
        skipped["beyond --top-peaks"] = len(positives) - top_peaks
        positives = _strongest(positives, top_peaks, path, random)
    return positives


def read_positives(
    genome: Genome, peaks: Mapping[str, Peaks], blacklist: Territory, skipped: Counter[str]
) -> Positives:
    """Centre a window on each summit. Count the peaks that cannot be used in `skipped`."""
    records = np.repeat(list(peaks), [len(on_record.summits) for on_record in peaks.values()])
    summits = np.concatenate([on_record.summits for on_record in peaks.values()])
    letters, strata, faults = [], [], []
    for record, on_record in peaks.items():
        text = b"".join(genome.letters(record, at - PADDED // 2, at + PADDED // 2) for at in on_record.summits.tolist())
        starts = np.arange(len(on_record.summits)) * PADDED + MAX_SHIFT
        reasons = {
            "too near the end of a record": (on_record.summits < HALF)
            | (on_record.summits + HALF > genome.lengths[record]),
            "on unknown bases (N)": ~dna.scorable(dna.encode(text), starts),
            "in the blacklist": spans.cover(blacklist.get(record, spans.NONE), on_record.summits),
        }
        fault = np.zeros(len(starts), bool)
        for reason, applies in reasons.items():
            skipped[reason] += int((applies & ~fault).sum())
            fault |= applies
        letters.append(text)
        strata.append(strata_of(text, starts))
        faults.append(fault)
    padded: Bases = dna.encode(b"".join(letters)).reshape(-1, PADDED)
    strengths = np.concatenate([on_record.strengths for on_record in peaks.values()])
    every = Positives(records, summits, strengths, Windows.from_padded(padded), np.concatenate(strata))
    return every[~np.concatenate(faults)]


def _strongest(positives: Positives, count: int, path: Path, random: np.random.Generator) -> Positives:
    if not positives.strengths.min() < positives.strengths.max():  # also if one is NaN
        raise TfscanError(
            f"{path}: --top-peaks ranks by signal or score, but here those are missing, all alike, or not all "
            "numbers. Head a column `score`, leave the option out, or cut the file to the peaks you want."
        )
    tie_breaks = random.random(len(positives))  # scores are often capped, and file order would favour some chromosomes
    return positives[np.sort(np.lexsort((tie_breaks, -positives.strengths))[:count])]
