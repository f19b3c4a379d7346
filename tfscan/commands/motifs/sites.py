"""The windows on the peaks of each factor, and their shuffled controls."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tfscan.core import dna
from tfscan.core.arrays import Bases
from tfscan.core.errors import TfscanError, UsageError
from tfscan.core.text import printable
from tfscan.datasets.negatives import shuffle_dinucleotides
from tfscan.datasets.positives import Positives, usable_peaks
from tfscan.genome.genome import Genome
from tfscan.models.names import same_factor
from tfscan.tables.intervals import describe_counts, factor_of, read_peaks

FEWEST_DISTINCT = 50
MOST_DISTINCT = 30_000
MOST_SHUFFLES = 20  # of one window

log = logging.getLogger(__name__)


def name_factors(paths: Sequence[Path]) -> dict[str, Path]:
    """Return the peak files by factor, sorted by the factor's name."""
    named: dict[str, Path] = {}
    for path in paths:
        if (factor := printable(factor_of(path))) in named:
            raise UsageError(f"{named[factor]} and {path} would both be called {factor}. Rename or leave out one.")
        named[factor] = path
    return dict(sorted(named.items()))


def own_pattern(factor: str, patterns: Sequence[str]) -> int | None:
    return next((number for number, name in enumerate(patterns) if same_factor(name, factor)), None)


def read_sites(genome: Genome, path: Path, top_peaks: int | None, random: np.random.Generator) -> Positives:
    peaks, skipped = read_peaks(path, genome)
    sites = usable_peaks(genome, peaks, path, {}, top_peaks, skipped, random)
    if skipped.total():
        log.warning(f"Skipped {describe_counts(skipped)}.")
    if not len(sites):
        raise TfscanError(f"{path} has no usable peak. Leave it out, or check that the genome is its assembly.")
    return sites


def distinct_windows(factors: Mapping[str, Positives], random: np.random.Generator) -> Bases:
    """Sample peak windows in random order. None overlap: a promoter bound by fifty factors is one piece of evidence."""
    records = np.concatenate([sites.records for sites in factors.values()])
    summits = np.concatenate([sites.summits for sites in factors.values()])
    kept: list[int] = []
    for site in np.lexsort((summits, records)).tolist():
        if not kept or records[site] != records[kept[-1]] or summits[site] >= summits[kept[-1]] + dna.WINDOW:
            kept.append(site)
    if len(kept) < FEWEST_DISTINCT:
        raise TfscanError(
            f"Too few usable peaks: they give {len(kept)} separate windows, and {FEWEST_DISTINCT} are needed."
        )
    windows: Bases = np.concatenate([sites.windows.rows() for sites in factors.values()])
    return windows.take(random.permutation(kept)[:MOST_DISTINCT], axis=0)


def shuffled(windows: Bases, most: int, random: np.random.Generator) -> Bases:
    """Return rounds of dinucleotide shuffles of all the windows, or of a sample if there are more than `most`."""
    if len(windows) > most:
        windows = random.choice(windows, most, replace=False)
    rounds = min(most // len(windows), MOST_SHUFFLES)
    return np.stack([shuffle_dinucleotides(window, random) for _ in range(rounds) for window in windows])
