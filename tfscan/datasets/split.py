"""Divide a genome into training, validation and test regions."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from tfscan.core import dna, spans
from tfscan.core.arrays import Ints
from tfscan.core.errors import TfscanError, UsageError
from tfscan.core.text import a_few
from tfscan.genome.genome import Genome
from tfscan.genome.names import find_record
from tfscan.models.card import Part, RecordedTerritory, SplitRecord

HELD_OUT_SHARE = 0.1  # of the peaks, for validation and again for the test
ENOUGH_HELD_OUT = 1000  # more peaks than this are better spent on training
FEW_ON_A_RECORD = 10  # with fewer peaks than this, chance decides which contigs have any
BLOCKS_PER_PART = 10
BLOCK_GAP = 300  # between training and held-out blocks, so that no windows overlap

Territory = dict[str, Ints]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    training: Territory
    validation: Territory
    test: Territory
    patchy: set[str]  # held-out chromosomes that are mostly N, and so show no real rate of binding

    @property
    def parts(self) -> tuple[Territory, Territory, Territory]:
        return self.training, self.validation, self.test

    def surveyed(self, territory: Territory) -> Territory:
        return {record: part for record, part in territory.items() if record not in self.patchy}

    def record(self, positives: Sequence[int]) -> SplitRecord:
        """Describe the split for the model card, given the number of positives in each part."""
        is_in_blocks = (self.validation.keys() | self.test.keys()) & self.training.keys()
        return SplitRecord("blocks" if is_in_blocks else "records", *map(Part, positives, self._recorded))

    @cached_property
    def _recorded(self) -> list[RecordedTerritory]:
        return [{record: list(map(tuple, regions.tolist())) for record, regions in part.items()} for part in self.parts]


def split_genome(
    genome: Genome,
    summits: Mapping[str, Ints],
    valid_chroms: Sequence[str],
    test_chroms: Sequence[str],
    experiments: int = 1,
) -> Split:
    """Hold out the named chromosomes, else chromosomes chosen by the experiments' pooled peaks, else blocks."""
    validation = _whole(genome, [find_record(name, genome, "--valid-chrom") for name in valid_chroms])
    test = _whole(genome, [find_record(name, genome, "--test-chrom") for name in test_chroms])
    if both := validation.keys() & test.keys():
        raise UsageError(f"{a_few(sorted(both))} cannot be both --valid-chrom and --test-chrom.")
    is_mostly_known = cache(partial(mostly_known, genome))
    patchy = {record for record in validation | test if not is_mostly_known(record)}
    if validation and validation.keys() <= patchy:
        raise TfscanError(
            f"--valid-chrom: {a_few(validation)} is mostly N, so it cannot show the real rate of binding. "
            "Choose a record that is mostly known sequence."
        )

    counts = {record: len(positions) for record, positions in summits.items()}
    share = min(HELD_OUT_SHARE, experiments * ENOUGH_HELD_OUT / sum(counts.values()))
    # A chromosome without peaks may just be missing from the experiment, so it is no evidence of anything.
    # In a fragmented assembly, though, using only scaffolds with peaks would overstate binding many times.
    is_fragmented = 2 * sum(count for count in counts.values() if count < FEW_ON_A_RECORD) > sum(counts.values())
    free = sorted((genome.lengths if is_fragmented else counts).keys() - validation.keys() - test.keys())
    in_blocks = []
    for part in (validation, test):
        if not part and not is_fragmented:
            candidates = {record: counts[record] for record in free if is_mostly_known(record)}
            part |= _whole(genome, _choose_records(genome, candidates, share * sum(counts.values())))
            free = [record for record in free if record not in part]
        if not part:
            in_blocks.append(part)
    if in_blocks:
        _deal_blocks(genome, list(filter(is_mostly_known, free)), in_blocks, round(1 / share))

    training = {
        record: spans.subtract(
            spans.single(0, genome.lengths[record]),
            spans.widen(spans.merge(validation.get(record, spans.NONE), test.get(record, spans.NONE)), BLOCK_GAP),
        )
        for record in free
    }
    return Split({record: part for record, part in training.items() if len(part)}, validation, test, patchy)


def _whole(genome: Genome, records: Sequence[str]) -> Territory:
    return {record: spans.single(0, genome.lengths[record]) for record in sorted(records)}


def _choose_records(genome: Genome, peak_counts: Mapping[str, int], target: float) -> list[str]:
    """Choose a few chromosomes with an ordinary peak density and about `target` peaks in all, or none if none suit.

    They are picked by length, since picking by their peaks would favour the richest.
    """
    if not peak_counts:
        return []
    records, counts = list(peak_counts), np.array(list(peak_counts.values()))
    lengths = np.array([genome.lengths[record] for record in records])
    expected = lengths * (counts.sum() / lengths.sum())
    is_ordinary = (counts > expected / 2) & (counts < 2 * expected)
    eligible = is_ordinary & (expected >= FEW_ON_A_RECORD) & (counts < 3 * target)
    chosen, missing = [], target
    while missing > 0.25 * target and eligible.any():
        best = int(np.where(eligible, abs(expected - missing), np.inf).argmin())
        eligible[best] = False
        chosen.append(records[best])
        missing -= expected[best]
    return chosen if missing < 0.6 * target else []


def _deal_blocks(genome: Genome, records: Sequence[str], parts: Sequence[Territory], period: int) -> None:
    """Give each part one block in every `period`. Blocks start on the 200-bp bins of the chromosome-wide metrics."""
    if not records:
        raise TfscanError(
            f"{genome.path} has no record to hold out that has peaks and is mostly known sequence. "
            "If the genome is hard-masked, use the soft-masked or unmasked one."
        )
    length = sum(genome.lengths[record] for record in records)
    size = max(10, length // (BLOCKS_PER_PART * period * dna.WINDOW)) * dna.WINDOW
    log.info(f"No whole records suit, so holding out one block in {period}, of up to {size:,} bp each.")
    blocks = [(record, tile) for record, whole in _whole(genome, records).items() for tile in spans.tiles(whole, size)]
    for part, first in zip(parts, (period // 4, 3 * period // 4), strict=False):
        for record, block in blocks[first::period]:
            part[record] = spans.merge(part.get(record, spans.NONE), block)


def mostly_known(genome: Genome, record: str) -> bool:
    return 2 * spans.total(genome.unknown_spans(record)) < genome.lengths[record]
