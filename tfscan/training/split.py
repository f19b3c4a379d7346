"""Divide a genome into training, validation and test territory."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from tfscan import dna, spans
from tfscan.arrays import Ints
from tfscan.errors import TfscanError, UsageError
from tfscan.formats.genome import Genome
from tfscan.formats.names import find_record
from tfscan.text import a_few

HELD_OUT_SHARE = 0.1  # of the peaks, for validation and again for the test
ENOUGH_HELD_OUT = 1000  # more peaks than this are better spent on training
BLOCKS = 100
BLOCK_GAP = 300  # between training and held-out blocks, so that no windows overlap

Territory = dict[str, Ints]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    training: Territory
    validation: Territory
    test: Territory
    patchy: set[str]  # held-out records that are mostly N, and so show no real rate of binding


def split_genome(
    genome: Genome, summits: Mapping[str, Ints], valid_chroms: Sequence[str], test_chroms: Sequence[str]
) -> Split:
    """Hold out the records named, else records chosen by their peaks, else every tenth block."""
    validation = _whole(genome, [find_record(name, genome, "--valid-chrom") for name in valid_chroms])
    test = _whole(genome, [find_record(name, genome, "--test-chrom") for name in test_chroms])
    if both := validation.keys() & test.keys():
        raise UsageError(f"{a_few(sorted(both))} cannot be both --valid-chrom and --test-chrom.")
    is_mostly_known = cache(partial(_is_mostly_known, genome))
    patchy = {record for record in validation | test if not is_mostly_known(record)}
    if validation and validation.keys() <= patchy:
        raise TfscanError(
            f"--valid-chrom: {a_few(validation)} is mostly N, so it cannot show the real rate of binding. "
            "Choose a record that is mostly known sequence."
        )

    target = min(ENOUGH_HELD_OUT, HELD_OUT_SHARE * sum(map(len, summits.values())))
    free = {record: len(summits[record]) for record in sorted(summits.keys() - validation.keys() - test.keys())}
    in_blocks = []
    for part in (validation, test):
        if not part:
            part |= _whole(genome, _choose_records(genome, free, target, is_mostly_known))
            free = {record: count for record, count in free.items() if record not in part}
        if not part:
            in_blocks.append(part)
    if in_blocks:
        _deal_blocks(genome, [record for record in free if is_mostly_known(record)], in_blocks)

    # A record without peaks may just be missing from the experiment or the file, so it gives no negatives.
    training = {
        record: spans.subtract(
            spans.single(0, genome.lengths[record]),
            spans.widen(spans.merge(validation.get(record, spans.NONE), test.get(record, spans.NONE)), BLOCK_GAP),
        )
        for record in free
    }
    return Split(training, validation, test, patchy)


def _whole(genome: Genome, records: Sequence[str]) -> Territory:
    return {record: spans.single(0, genome.lengths[record]) for record in sorted(records)}


def _choose_records(
    genome: Genome, peak_counts: Mapping[str, int], target: float, is_mostly_known: Callable[[str], bool]
) -> list[str]:
    """Few records, bound at an ordinary rate, with about `target` peaks between them. Empty if there are none."""
    records, counts = list(peak_counts), np.array(list(peak_counts.values()))
    lengths = np.array([genome.lengths[record] for record in records])
    if len(records) < 2:
        return []
    density = counts / lengths / (counts.sum() / lengths.sum())
    eligible = (density > 0.5) & (density < 2) & (counts < min(3 * target, counts.sum() / 3))
    chosen, missing = [], target
    while missing > 0.25 * target and eligible.any():
        best = int(np.where(eligible, abs(counts - missing), np.inf).argmin())
        eligible[best] = False
        if is_mostly_known(records[best]):
            chosen.append(records[best])
            missing -= counts[best]
    return chosen if missing < 0.6 * target else []


def _deal_blocks(genome: Genome, records: Sequence[str], parts: Sequence[Territory]) -> None:
    """Give each part one block in every ten. Blocks start on the 200-bp bins of the chromosome-wide figures."""
    if not records:
        raise TfscanError(
            f"{genome.path} has no record to hold out that has peaks and is mostly known sequence. "
            "If the genome is hard-masked, use the soft-masked or unmasked one."
        )
    size = max(10, sum(genome.lengths[record] for record in records) // BLOCKS // dna.WINDOW) * dna.WINDOW
    log.info(f"Too few suitable records to hold out whole ones, so holding out blocks of {size:,} bp.")
    blocks = [(record, tile) for record, whole in _whole(genome, records).items() for tile in spans.tiles(whole, size)]
    for part, first in zip(parts, (3, 8), strict=False):
        for record, block in blocks[first::10]:
            part[record] = spans.merge(part.get(record, spans.NONE), block)


def _is_mostly_known(genome: Genome, record: str) -> bool:
    return 2 * spans.total(genome.unknown_spans(record)) < genome.lengths[record]
