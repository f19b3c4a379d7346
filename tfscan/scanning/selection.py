"""Select the bins that a scan covers: those that overlap the regions and do not overlap the blacklist."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tfscan.core import dna, spans
from tfscan.core.arrays import Ints
from tfscan.core.errors import TfscanError, UsageError
from tfscan.genome.genome import Genome
from tfscan.genome.names import find_record
from tfscan.output.tracks import LONGEST_RECORD, track_order
from tfscan.tables.intervals import Regions

_REGION = re.compile(r"(?P<name>.+):(?P<start>\d[\d,]*)(-(?P<end>\d[\d,]*)?)?")


@dataclass(frozen=True)
class Selection:
    bin_spans: dict[str, Ints]  # by chromosome, in the order of the tracks
    blacklisted: int
    genome_version: object
    genome_records: int

    @property
    def bins(self) -> int:
        return spans.total_of_all(self.bin_spans)


def select_bins(
    genome: Genome, stride: int, regions: Sequence[str], regions_bed: Regions | None, blacklist_bed: Regions | None
) -> Selection:
    lengths = track_order(genome.lengths)
    longest = max(lengths.values(), default=0)
    if longest < dna.WINDOW:
        raise nothing_to_score(genome, f"its longest record has {longest} bases")
    if longest > LONGEST_RECORD:
        raise TfscanError(f"{genome.path} has a record of {longest:,} bases, more than bigWig can hold. Split it.")

    wanted = regions_bed.on(genome) if regions_bed else {}
    for record, span in (parse_region(text, genome) for text in regions):
        wanted[record] = spans.merge(wanted.get(record, spans.NONE), span)
    if not regions and not regions_bed:
        wanted = {record: spans.single(0, length) for record, length in lengths.items()}
    if regions_bed and not wanted:
        raise TfscanError(f"{regions_bed.path} holds no regions. Add some, or leave out --regions to scan everything.")
    blacklist = blacklist_bed.on(genome) if blacklist_bed else {}

    bin_spans, blacklisted = {}, 0
    for record, length in lengths.items():
        if record in wanted:
            bins = spans.coarsen(spans.clip(wanted[record], 0, length), stride)
            bin_spans[record] = spans.subtract(bins, spans.coarsen(blacklist.get(record, spans.NONE), stride))
            blacklisted += spans.total(bins) - spans.total(bin_spans[record])
    if blacklist_bed and not any(map(len, bin_spans.values())):
        raise TfscanError(f"{blacklist_bed.path} covers all that was to be scanned. Check --blacklist and the regions.")
    return Selection(bin_spans, blacklisted, genome.version, len(lengths))


def parse_region(text: str, genome: Genome) -> tuple[str, Ints]:
    """Parse NAME, NAME:START or NAME:START-END (1-based, inclusive). A whole contig name wins, even with colons."""
    match = None if text in genome.lengths else _REGION.fullmatch(text)
    if match is None:
        name, colon, _ = text.rpartition(":")
        if colon and name in genome.lengths and text not in genome.lengths:
            raise UsageError(f"--region {text}: write it as {name}:START-END, in whole numbers from 1.")
        record = find_record(text, genome, "--region")
        return record, spans.single(0, genome.lengths[record])
    record = find_record(match["name"], genome, "--region")
    length = genome.lengths[record]
    start = int(match["start"].replace(",", ""))
    end = int(match["end"].replace(",", "")) if match["end"] else max(start, length)
    if not 1 <= start <= end:
        raise UsageError(f"--region {text}: positions count from 1, and the start must not be after the end.")
    if start > length:
        raise TfscanError(f"--region {text}: {record} has only {length:,} bases in {genome.path}.")
    return record, spans.single(start - 1, min(end, length))


def nothing_to_score(genome: Genome, cause: str) -> TfscanError:
    return TfscanError(
        f"Nothing in {genome.path} can be scored: {cause}. A window is {dna.WINDOW} bases of A, C, G and T. "
        "For shorter sequences, use `tfscan predict`."
    )
