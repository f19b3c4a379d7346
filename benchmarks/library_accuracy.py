#!/usr/bin/env python3
"""The bundled library's AUPRC, as score_track.py has it: each experiment against its factor's track."""

import argparse
import csv
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pybigtools
from commands import data, scan
from score_track import BIN, LOWEST, auprc, label_bins, read_genome, read_summits

from tfscan.models.library import deepd2v_factors

FEWEST_PEAKS = 50  # on chr21


def track_bins(path: Path, record: str, bins: int) -> np.ndarray:
    """score_track.py's, without an array of every base."""
    best = np.full(bins + 1, LOWEST)
    starts, _, values = np.array(list(pybigtools.open(str(path)).records(record))).T
    np.maximum.at(best, starts.astype(int) // BIN, values)
    return best[:bins]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", nargs="?", default="chr21", choices=["chr20", "chr21"])
    record, listing = parser.parse_args().record, data("hg19/experiments.tsv")
    genome = data(f"hg19/{record}.fa.gz")
    bases, rows = read_genome(genome)[record], list(csv.DictReader(listing.read_text().splitlines(), delimiter="\t"))
    every = [row for row in rows if row["sequence_specific"] == "yes" and int(row["on_chr21"]) >= FEWEST_PEAKS]
    twelve = [row for row in every if row["cell_type"] == "GM12878" and row["tf"] in deepd2v_factors()]
    labels = {row["peaks"]: label_bins(bases, read_summits(listing.parent / row["peaks"])[record]) for row in every}
    for arch in ("cascade", "kmer-cnn"):
        with tempfile.TemporaryDirectory() as out:
            scan(genome, Path(out), "--tf=all", "--tracks", "--arch", arch)
            tracks = {
                tf: track_bins(Path(out, f"{tf}.bw"), record, len(bases) // BIN) for tf in {row["tf"] for row in every}
            }
        found = {row["peaks"]: auprc(labels[row["peaks"]], [tracks[row["tf"]]]) for row in every}
        print(f"{arch}: {statistics.mean(found.values()):.4f} over {len(found)} experiments")
        print(f"  the twelve in GM12878: {statistics.mean(found[row['peaks']] for row in twelve):.4f}")
        print("  " + ", ".join(f"{row['tf']} {found[row['peaks']]:.3f}" for row in twelve), flush=True)


if __name__ == "__main__":
    main()
