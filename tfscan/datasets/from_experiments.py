"""Build the dataset of a shared network: many experiments on one genome, with one split."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from tfscan.chromatin.peaks import OpenChromatin, OpenChromatinFile
from tfscan.core import spans
from tfscan.core.arrays import Ints
from tfscan.core.errors import TfscanError
from tfscan.core.progress import progress_bar
from tfscan.core.text import a_few
from tfscan.datasets.dataset import (
    FEWEST_HELD_OUT,
    FEWEST_TRAINING,
    HeldOut,
    can_be_fitted,
    cannot_be_fitted,
    require_overlap,
)
from tfscan.datasets.examples import Examples
from tfscan.datasets.from_peaks import matched_examples
from tfscan.datasets.held_out import survey
from tfscan.datasets.labels import Panel, read_panel
from tfscan.datasets.negatives import TRAINING_BASES
from tfscan.datasets.positives import read_positives
from tfscan.datasets.split import Split, Territory, split_genome
from tfscan.genome.genome import Genome
from tfscan.genome.names import match_names
from tfscan.models.card import SplitRecord
from tfscan.models.names import factor_key
from tfscan.tables.intervals import Peaks, describe_counts, read_peaks
from tfscan.tables.sheet import Experiment

CHECKED_BASES = 10_000_000
SURPRISING_ABSENCE = 20  # a chromosome whose length predicts this many peaks cannot have none by chance

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """An experiment from the sheet, with its peaks and accessibility loaded."""

    experiment: Experiment
    peaks: Mapping[str, Peaks]
    silent: set[str]  # masked chromosomes, on which the experiment gives no labels
    skipped: Counter[str]
    chromatin: OpenChromatin | None

    @cached_property
    def summits(self) -> dict[str, Ints]:
        return {record: peaks.summits for record, peaks in self.peaks.items()}

    def heard(self, territory: Territory) -> Territory:
        return {record: part for record, part in territory.items() if record not in self.silent}

    def count(self, territory: Territory) -> int:
        counts = (
            spans.cover(territory[record], at).sum() for record, at in self.summits.items() if record in territory
        )
        return int(sum(counts))

    def can_be_judged_on(self, territory: Territory, genome: Genome, blacklist: Territory) -> bool:
        if self.count(territory) < FEWEST_HELD_OUT:
            return False
        peaks = {record: on_record for record, on_record in self.peaks.items() if record in territory}
        usable = read_positives(genome, peaks, blacklist, Counter())
        return bool(usable) and len(usable.within(territory)) >= FEWEST_HELD_OUT

    def describe(self) -> str:
        name, cell_type = self.experiment.peaks.name.encode(errors="replace").decode(), self.experiment.cell_type
        return f"{name} ({cell_type})" if cell_type else name


@dataclass(frozen=True)
class Factor:
    name: str
    sources: list[int]  # indices of its experiments; the one that it is calibrated to comes first
    in_open_chromatin: int | None  # index of the experiment used for the fit to accessibility


@dataclass(frozen=True)
class Study:
    genome: Genome
    blacklist: Territory
    sources: list[Source]
    factors: list[Factor]
    split: Split
    panel: Panel
    checked: Panel  # labelled validation DNA, for monitoring the training

    def held_out(self, number: int, random: np.random.Generator) -> HeldOut:
        """Build the validation and test data of one experiment."""
        source, split = self.sources[number], self.split

        def examples(territory: Territory) -> Examples:
            return matched_examples(
                self.genome, source.peaks, source.heard(territory), Counter(), random, self.blacklist
            )

        validation, test = (source.heard(split.surveyed(part)) for part in (split.validation, split.test))
        is_tested = source.can_be_judged_on(test, self.genome, self.blacklist)
        return HeldOut(
            examples(validation),
            examples(test) if is_tested else None,
            partial(survey, self.genome, validation, source.summits),
            partial(survey, self.genome, test, source.summits) if is_tested else None,
            prior=None,
        )

    def describe_split(self, number: int) -> tuple[SplitRecord, dict[str, int]]:
        """Return one experiment's split, and how many of its peaks were skipped for each reason."""
        source, learned = self.sources[number], len(self.panel.positives[number])
        training, *held_out = map(source.count, self.split.parts)
        skipped = source.skipped + Counter({"without a known window, or in the blacklist": training - learned})
        return self.split.record([learned, *held_out]), dict(skipped)


def read_study(
    genome: Genome,
    experiments: Sequence[Experiment],
    blacklist: Territory,
    valid_chroms: Sequence[str],
    test_chroms: Sequence[str],
    random: np.random.Generator,
) -> Study:
    _require_one_spelling(experiments)
    named = {name for experiment in experiments for name in experiment.withheld}
    withheld = match_names(named, genome, "The withheld records")
    if unknown := sorted(named - withheld.keys()):
        log.warning(f"The sheet withholds {a_few(unknown)}, but {genome.path} has no such record.")
    open_files = dict.fromkeys(row.open_chromatin for row in experiments if row.open_chromatin)
    chromatin = {file: OpenChromatinFile(file).on(genome) for file in open_files}
    with progress_bar("Reading peaks", len(experiments), "files") as advance:
        sources = []
        for experiment in experiments:
            sources.append(_read_source(genome, experiment, withheld, chromatin))
            advance(1)
    for accessible in chromatin.values():
        require_overlap(accessible, [source.summits for source in sources if source.chromatin is accessible])
    open_places = [
        {at: np.sort(accessible.on_record(at, genome.lengths[at])[2]) for at in accessible.origins}
        for accessible in chromatin.values()
    ]
    records = sorted({record for source in sources for record in source.peaks})
    pooled = {
        name: np.concatenate([source.peaks[name].summits for source in sources if name in source.peaks])
        for name in records
    }
    split = split_genome(genome, pooled, valid_chroms, test_chroms, len(sources))
    log.info(f"Validation: {a_few(split.validation)}. Test: {a_few(split.test)}.")

    allowed = {name: spans.subtract(part, blacklist.get(name, spans.NONE)) for name, part in split.training.items()}
    summits, silent = [source.summits for source in sources], [source.silent for source in sources]
    panel = read_panel(genome, allowed, summits, silent, open_places, TRAINING_BASES, random)
    factors = _factors(sources, panel, split.surveyed(split.validation), genome, blacklist)
    checked = read_panel(genome, split.validation, summits, silent, [], CHECKED_BASES, random)
    return Study(genome, blacklist, sources, factors, split, panel, checked)


def _require_one_spelling(experiments: Sequence[Experiment]) -> None:
    """Refuse two spellings of one factor name: they may be one factor, or two, as the fly's dl and Dl are."""
    spellings: dict[str, str] = {}
    for name in (experiment.factor for experiment in experiments):
        if (other := spellings.setdefault(factor_key(name), name)) != name:
            raise TfscanError(
                f"The sheet has {other} and {name}, which tfscan takes for one name. If they are one factor, spell "
                "them alike. If they are two, rename one."
            )


def _read_source(
    genome: Genome, experiment: Experiment, withheld: Mapping[str, str], chromatin: Mapping[Path, OpenChromatin]
) -> Source:
    peaks, skipped = read_peaks(experiment.peaks, genome)
    silent = {withheld[name] for name in experiment.withheld if name in withheld}
    skipped["on a withheld record"] = sum(len(peaks.pop(record).summits) for record in silent & peaks.keys())
    if skipped.total():
        log.warning(f"{experiment.peaks}: skipped {describe_counts(skipped)}.")
    rate = sum(len(on_record.summits) for on_record in peaks.values()) / sum(genome.lengths.values())
    silent |= {name for name, size in genome.lengths.items() if name not in peaks and rate * size >= SURPRISING_ABSENCE}
    return Source(
        experiment, peaks, silent, skipped, chromatin[experiment.open_chromatin] if experiment.open_chromatin else None
    )


def _factors(
    sources: Sequence[Source], panel: Panel, validation: Territory, genome: Genome, blacklist: Territory
) -> list[Factor]:
    """Group the experiments by factor, in the sheet's order, and require enough peaks to train and calibrate."""
    rows: dict[str, list[int]] = {}
    for number, source in enumerate(sources):
        rows.setdefault(source.experiment.factor, []).append(number)
    if few := [
        f"{source.experiment.peaks} has {len(windows)}"
        for source, windows in zip(sources, panel.positives, strict=True)
        if len(windows) < FEWEST_TRAINING
    ]:
        raise TfscanError(
            f"Too few usable peaks to learn from, where the least is {FEWEST_TRAINING}: "
            f"{', '.join(few)}. Take those rows out of the sheet. If they have "
            "many peaks, check that the genome is their assembly."
        )
    factors, lacking = [], []
    for name, numbers in rows.items():
        if fit := [number for number in numbers if sources[number].can_be_judged_on(validation, genome, blacklist)]:
            in_order = [fit[0], *(number for number in numbers if number != fit[0])]
            factors.append(Factor(name, in_order, _in_open_chromatin(sources, numbers, fit, validation)))
        else:
            lacking.append(name)
    if lacking:
        raise TfscanError(
            f"No experiment of {', '.join(lacking)} has {FEWEST_HELD_OUT} peaks on {a_few(validation)} to be "
            "calibrated to. Choose more or other records with --valid-chrom, or take those rows out of the sheet."
        )
    return factors


def _in_open_chromatin(
    sources: Sequence[Source], numbers: Sequence[int], judged: Sequence[int], validation: Territory
) -> int | None:
    """Find a factor's first experiment that can be fitted to its accessibility. Raise if some have it but none can."""
    given = {number: accessible for number in numbers if (accessible := sources[number].chromatin) is not None}
    for number, chromatin in given.items():
        if number in judged and can_be_fitted(chromatin, sources[number].summits, validation):
            return number
    if given:
        raise cannot_be_fitted(next(iter(given.values())).path, validation)
    return None
