"""ChIP-seq peaks: where each one's summit is, and how strong it is."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfscan import spans
from tfscan.arrays import Ints, Numbers
from tfscan.errors import TfscanError
from tfscan.formats.genome import Genome
from tfscan.formats.intervals import read_intervals

PEAK_SUFFIXES = (".narrowpeak", ".broadpeak", ".gappedpeak", ".bed")
OTHER_SUFFIXES = (".gz", ".bgz", ".txt", ".tsv", ".csv", ".xls", ".gff", ".gff3", ".gtf")


@dataclass(frozen=True)
class Peaks:
    """The peaks of one record, by position, one for each distinct summit."""

    summits: Ints
    strengths: Numbers  # NaN where there is none
    extent: Ints  # merged spans of all the rows


def factor_of(path: Path) -> str:
    """A file's name, less its extensions."""
    name = Path(path.name)
    while name.suffix.lower() in (*PEAK_SUFFIXES, *OTHER_SUFFIXES):
        name = Path(name.stem)
    return name.name


def read_peaks(path: Path, genome: Genome) -> tuple[dict[str, Peaks], Counter[str]]:
    """Peaks by record, in order of name, and the number of rows left out for each reason."""
    intervals = read_intervals(path, genome)
    if not intervals:
        raise TfscanError(f"{path} holds no peaks. Give a BED or narrowPeak file with at least one row.")
    summits, strengths = intervals.summits(), intervals.strengths()
    placed, skipped = intervals.place(genome)
    peaks = {}
    for record, rows in placed.items():
        strongest_first = rows[np.argsort(-strengths[rows])]
        positions, firsts = np.unique(summits[strongest_first], return_index=True)
        skipped["with the same summit as another"] += len(rows) - len(positions)
        extent = spans.merge(np.column_stack([intervals.starts[rows], intervals.ends[rows]]))
        peaks[record] = Peaks(positions, strengths[strongest_first[firsts]], extent)
    return peaks, skipped
