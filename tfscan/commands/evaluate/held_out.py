"""Choose the regions to evaluate a model on, and check whether they are really held out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfscan.commands.evaluate.report import Standing
from tfscan.core import spans
from tfscan.core.arrays import Ints
from tfscan.core.errors import TfscanError
from tfscan.core.text import a_few
from tfscan.datasets.split import BLOCK_GAP, Territory, mostly_known
from tfscan.genome.genome import Genome
from tfscan.genome.names import bare_name, find_record, match_names
from tfscan.models.card import SplitRecord

WORST_FIRST: tuple[Standing, ...] = ("training", "unknown", "validation", "test")
DISTINCTIVE_LENGTH = 100_000  # shorter contigs often share a length by chance


@dataclass(frozen=True)
class Ground:
    territory: Territory
    standing: Standing
    description: str


def choose_ground(split: SplitRecord, genome: Genome, test_chroms: Sequence[str], allow_training: bool) -> Ground:
    """Choose the named chromosomes, or else the model's test ones. If one was split in blocks, keep its test blocks."""
    records = sorted({find_record(name, genome, "--test-chrom") for name in test_chroms} or _own_test(split, genome))
    if patchy := [record for record in records if not mostly_known(genome, record)]:
        records = [record for record in records if record not in patchy]
        if test_chroms or not records:
            raise TfscanError(
                f"{a_few(patchy)} is mostly N in {genome.path}, so it cannot show the real rate of binding. "
                "Choose a --test-chrom that is mostly known sequence."
            )

    ledger, territory, resized = _Ledger(split), {}, []
    by_standing: dict[Standing, list[str]] = {}
    for record in records:
        standing, territory[record], fits = ledger.look_up(record, genome.lengths[record])
        by_standing.setdefault(standing, []).append(record)
        resized += [] if fits else [record]
    if "training" in by_standing and not allow_training:
        raise TfscanError(
            f"Not held out: {a_few(by_standing['training'])}. The model learned from a record of that name or "
            f"length. Its test data is on {a_few(split.test.territory)}. For another species, or to see "
            "figures marked as not held out, add --allow-training."
        )
    is_in_blocks = any(spans.total(part) < genome.lengths[record] for record, part in territory.items())
    worst = next(standing for standing in WORST_FIRST if standing in by_standing)
    where = f"{'blocks of ' * is_in_blocks}{a_few(records)}"
    description = f"{where}. {_caveat(worst, a_few(by_standing[worst]), split)}"
    if resized:
        description += (
            f" That rests on the name alone: the length of {a_few(resized)} is not that in the model's genome, "
            "so this is another assembly or species."
        )
    return Ground(territory, worst, description)


def _own_test(split: SplitRecord, genome: Genome) -> list[str]:
    if split.by == "random":
        raise TfscanError(
            "The model learned from sequences, so it has no test chromosome. "
            "Name one that none of them came from, with --test-chrom."
        )
    matches = match_names(split.test.territory, genome, "The model's test data")
    if not matches:
        raise TfscanError(
            f"{genome.path} lacks the model's test records ({a_few(split.test.territory)}). It has "
            f"{a_few(genome.lengths)}. Choose from those with --test-chrom."
        )
    return list(matches.values())


def _caveat(standing: Standing, records: str, split: SplitRecord) -> str:
    if standing == "test":
        return "Held out: the model neither learned from this DNA nor was calibrated on it."
    if standing == "validation":
        return f"Validation data: the calibration and thresholds were fitted on {records}, and look their best there."
    if standing == "training":
        return f"NOT HELD OUT: the model learned from {records}."
    if split.by == "random":
        return "Not known to be held out: the model learned from sequences, and some may lie there."
    return f"Not known to be held out: the card does not list {records}, which may be training DNA by another name."


class _Ledger:
    """The split that each chromosome was in. A chromosome is recognised by name, in any spelling, or else by length."""

    def __init__(self, split: SplitRecord) -> None:
        parts = (split.training, split.validation, split.test)
        self._training, self._validation, self._test = (part.territory for part in parts)
        self._lengths: dict[str, int] = {}
        for part in parts:
            for record, regions in part.territory.items():
                self._lengths[record] = max(self._lengths.get(record, 0), regions[-1][1])
        self._by_name = {bare_name(record): record for record in self._lengths}
        # Among chromosomes of equal length, a training chromosome comes last, and so wins.
        by_length = ((self._lengths[record], record) for part in reversed(parts) for record in part.territory)
        self._by_length = {length: record for length, record in by_length if length >= DISTINCTIVE_LENGTH}

    def look_up(self, name: str, length: int) -> tuple[Standing, Ints, bool]:
        """Return the chromosome's split, the regions to evaluate on, and whether its length matches the card's."""
        whole = spans.single(0, length)
        record = name if name in self._lengths else self._by_name.get(bare_name(name))
        if not (record and self._fits(record, length)):
            record = self._by_length.get(length, record)
        if record is None:
            return "unknown", whole, True
        fits = self._fits(record, length)
        if record not in self._training:
            return "validation" if record in self._validation else "test", whole, fits
        if record in self._test and fits:  # in another assembly, the blocks have moved
            return "test", np.array(self._test[record], np.int64), fits
        return "training", whole, fits

    def _fits(self, record: str, length: int) -> bool:
        """Compare lengths loosely: a chromosome may end in the gap after a held-out block, which is in no split."""
        return 0 <= length - self._lengths[record] <= BLOCK_GAP
