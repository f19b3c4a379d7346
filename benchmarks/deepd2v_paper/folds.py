"""The paper's three-fold cross-validation, on a set of peaks or on the authors' intervals."""

import zlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from benchmarks.commands import data
from tfscan.core import dna, spans
from tfscan.datasets.examples import MAX_SHIFT, Examples, NegativePools, Windows
from tfscan.datasets.from_peaks import unbound_territory
from tfscan.datasets.negatives import TRAINING_BASES, Background, read_background
from tfscan.datasets.positives import Positives, read_positives, usable_peaks
from tfscan.genome.genome import Genome
from tfscan.inputs.files import sha256
from tfscan.output.files import file_stem
from tfscan.tables.intervals import read_peaks

FOLDS = 3
EIGHTHS = 8
STRETCH = 10_000  # bases of background that stay together, since neighbouring windows overlap
AUTHORS = "authors-"
WHOLE_RECORDS = ("chr20", "chr21", "chrX")


@dataclass(frozen=True)
class Source:
    genome: Path
    name: str  # a factor in the data folder, AUTHORS and a factor, or a file of peaks
    top_peaks: int

    @property
    def files(self) -> list[Path]:
        if Path(self.name).is_file():
            return [Path(self.name)]
        if self.name.startswith(AUTHORS):
            factor = self.name.removeprefix(AUTHORS)
            return [data(f"deepd2v_benchmark/{factor}.{kind}.bed.gz") for kind in ("positive", "negative")]
        return [data(f"hg19/peaks/{self.name}.narrowPeak.gz")]

    @cached_property
    def label(self) -> str:
        """Changes with the data, so that a result is never taken for another set's."""
        content = f"{self.genome.stat().st_size} {' '.join(map(sha256, self.files))}"
        return f"{file_stem(Path(self.name).name)}.{self.top_peaks}.{zlib.crc32(content.encode()):08x}"


@dataclass(frozen=True)
class Fold:
    training: Examples
    validation: Examples
    test: Examples
    pools: NegativePools


def deal(count: int, fold: int) -> list[np.ndarray]:
    """Flags for training, validation and test. Over the folds, each item is tested once."""
    eighth, third = divmod(np.random.default_rng(0).permutation(count) % (FOLDS * EIGHTHS), FOLDS)
    return [(third != fold) & (eighth != fold), (third != fold) & (eighth == fold), third == fold]


def read_fold(source: Source, fold: int, ratio: int) -> Fold:
    random = np.random.default_rng(fold)
    if len(source.files) == 2:
        positives, negatives = _read_intervals(source)
        negatives = negatives[: ratio * len(positives)]
        parts = [
            Examples(Windows.from_bare(positives[bound]), Windows.from_bare(negatives[unbound]))
            for bound, unbound in zip(deal(len(positives), fold), deal(len(negatives), fold), strict=True)
        ]
        return Fold(*parts, NegativePools(parts[0].negatives, parts[0].negatives))
    positives, background = _read_peaks(source)
    bound = [positives[part] for part in deal(len(positives), fold)]
    stretches, offsets = divmod(background.windows.starts, STRETCH)
    inside = (offsets >= MAX_SHIFT) & (offsets <= STRETCH - dna.WINDOW - MAX_SHIFT)
    unbound = [background[part[stretches] & inside] for part in deal(stretches.max() + 1, fold)]
    parts = [
        Examples(own.windows, others.matched(own.strata, ratio, random))
        for own, others in zip(bound, unbound, strict=True)
    ]
    return Fold(*parts, unbound[0].pools(bound[0].strata, random))


@lru_cache(2)
def _read_peaks(source: Source) -> tuple[Positives, Background]:
    random, (path,) = np.random.default_rng(0), source.files
    with Genome(source.genome) as genome:
        peaks, skipped = read_peaks(path, genome)
        everywhere = {record: spans.single(0, length) for record, length in genome.lengths.items()}
        return (
            usable_peaks(genome, peaks, path, {}, source.top_peaks, skipped, random),
            read_background(genome, unbound_territory(everywhere, peaks, {}), TRAINING_BASES, random),
        )


def _read_intervals(source: Source) -> list[np.ndarray]:
    """The 200 bp in the middle of each, in random order. Elsewhere only peaks are known, which would bias both."""
    random, kinds = np.random.default_rng(0), []
    with Genome(source.genome) as genome:
        for path in source.files:
            intervals = {name: own for name, own in read_peaks(path, genome)[0].items() if name in WHOLE_RECORDS}
            kinds.append(random.permutation(read_positives(genome, intervals, {}, Counter()).windows.rows()))
    return [kinds[0][: source.top_peaks], kinds[1]]
