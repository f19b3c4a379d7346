"""How large an input may be. Each limit is far above real use, and stops a wrong file before it fills the memory."""

from typing import NamedTuple


class TextLimit(NamedTuple):
    kind: str
    lines: int
    size: int  # in bytes, unpacked


LONGEST_LINE = 1 << 20  # of BED, or a FASTA header; a line of bases can be any length
LONGEST_VCF_LINE = 1 << 26  # a biobank's genotypes take megabytes
LONGEST_NAME = 4096  # a bigWig pads every record's name to the longest
MOST_RECORDS = 5_000_000
LONGEST_EXAMPLE = 1_000_000  # of the sequences to train on
INTERVALS = TextLimit("peaks and regions", 10_000_000, 2_000_000_000)
MOTIFS = TextLimit("motifs", 2_000_000, 100_000_000)
SHEET = TextLimit("a sheet of experiments", 5000, 10**7)
