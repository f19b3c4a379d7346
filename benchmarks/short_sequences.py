#!/usr/bin/env python3
"""How well `predict` tells short DNA around chr21's summits from that of random places, beside the factor's matrix."""

import argparse

import numpy as np
from commands import data
from sklearn.metrics import roc_auc_score

import tfscan
from tfscan.core import dna
from tfscan.genome.genome import Genome
from tfscan.metrics.baselines import match_scores
from tfscan.pwm.jaspar import jaspar_motifs
from tfscan.tables.intervals import read_peaks

RANDOM_PLACES = 5000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tf", nargs="+", default=["CTCF", "SPI1"])
    parser.add_argument("--lengths", nargs="+", type=int, default=[20, 60, 150])
    options = parser.parse_args()
    with Genome(data("hg19/chr21.fa.gz")) as genome:
        places = np.random.default_rng(0).integers(genome.lengths["chr21"], size=RANDOM_PLACES)
        for factor in options.tf:
            summits = read_peaks(data(f"hg19/peaks/{factor}.narrowPeak.gz"), genome)[0]["chr21"].summits
            for length in options.lengths:
                starts = np.r_[summits, places] - length // 2
                rows = genome.bases(genome.numbers["chr21"], starts, starts + length).reshape(-1, length)
                known = rows.max(axis=1) < dna.UNKNOWN
                rows, labels = rows[known], (np.arange(len(starts)) < len(summits))[known]
                logits = tfscan.predict(list(map(dna.decode, rows)), [tfscan.bundled_model(factor)]).to_frame().logit
                matrix = jaspar_motifs(factor)[0]
                own, rival = (
                    roc_auc_score(labels, each) for each in (logits, [match_scores(matrix, row).max() for row in rows])
                )
                print(
                    f"{factor}, {length} bp, {labels.sum()} summits: AUROC {own:.3f}; {matrix.id}: {rival:.3f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
