#!/usr/bin/env python3
"""Do the strands of a scan's sites agree with a JASPAR matrix, where it has a clear match in them?"""

import argparse
from collections import Counter
from io import StringIO
from pathlib import Path

import numpy as np
from Bio import SeqIO
from pyjaspar import jaspardb

from tfscan.inputs.files import read_blocks

PVALUE = 1e-5
MARGIN = 25  # a site of one bin is narrower than the reach of its motif


def clear_matrix(matrix_id: str) -> tuple:
    """Biopython's, and the least score that passes the p-value."""
    database = jaspardb(release="JASPAR2020")
    forward = database.fetch_motif_by_id(matrix_id).counts.normalize(pseudocounts=0.25).log_odds()
    database.conn.close()
    return forward, forward.distribution(precision=10**4).threshold_fpr(PVALUE)


def agreement(genome: Path, sites: Path, matrix_id: str) -> Counter:
    """Biopython finds the matches. One is clear if it passes the p-value and none on the other strand does."""
    forward, least = clear_matrix(matrix_id)
    records = SeqIO.to_dict(SeqIO.parse(StringIO(b"".join(read_blocks(genome)).decode()), "fasta"))
    counts = Counter()
    for record, start, end, _, _, strand, *_ in map(str.split, sites.read_text().splitlines()):
        letters = records[record].seq[max(int(start) - MARGIN, 0) : int(end) + MARGIN]
        plus, minus = (np.nanmax(way.calculate(letters)) >= least for way in (forward, forward.reverse_complement()))
        counts["sites"] += 1
        counts["with a strand"] += strand != "."
        if plus != minus:
            counts["clear"] += 1
            counts["agree" if strand == "-+"[int(plus)] else "no strand" if strand == "." else "disagree"] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genome", type=Path)
    parser.add_argument("sites", type=Path)
    parser.add_argument("--matrix", default="MA0139.1")
    options = parser.parse_args()
    counts = agreement(options.genome, options.sites, options.matrix)
    print(", ".join(f"{name}: {count}" for name, count in counts.items()))
    print(f"{counts['agree'] / counts['clear']:.1%} of the sites with a clear match have its strand.")


if __name__ == "__main__":
    main()
