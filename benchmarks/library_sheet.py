#!/usr/bin/env python3
"""Print the sheet that the bundled library is trained on: the sequence-specific rows of hg19/experiments.tsv.

A head is calibrated to its factor's first row. That is GM12878 where a DeepD2V learned from it. Otherwise it is the
experiment with the most peaks, of those that have chr21 and, if there are any, ENCODE's own reproducible calls.
"""

import csv

from commands import data

from tfscan.models.library import deepd2v_factors

FEWEST_PEAKS = 500
REPRODUCIBLE = ("uniform", "encode_idr")
WITHHELD = {"dream": "chr1,chr8,chr21,chrY"}


def is_wanted(row: dict[str, str]) -> bool:
    return row["sequence_specific"] == "yes" and int(row["rows"]) >= FEWEST_PEAKS


def rank(row: dict[str, str]) -> tuple:
    is_deepd2vs = row["cell_type"] == "GM12878" and row["tf"] in deepd2v_factors()
    return row["tf"], not is_deepd2vs, row["set"] in WITHHELD, row["set"] not in REPRODUCIBLE, -int(row["rows"])


if __name__ == "__main__":
    listing = data("hg19/experiments.tsv").resolve()
    rows = csv.DictReader(listing.read_text().splitlines(), delimiter="\t")
    print("tf", "cell_type", "peaks", "open_chromatin", "withheld", sep="\t")
    for row in sorted(filter(is_wanted, rows), key=rank):
        files = (listing.parent / row[kind] for kind in ("peaks", "open_chromatin"))
        print(row["tf"], row["cell_type"], *files, WITHHELD.get(row["set"], ""), sep="\t")
