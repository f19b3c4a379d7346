#!/usr/bin/env python3
"""A gapped k-mer SVM with gkmsvm-lite's defaults, on tfscan's training windows and on its grid.

gkm_scan.py train HG19 PEAKS MODEL.npz
gkm_scan.py scan MODEL.npz GENOME OUT.bw THREADS
"""

import sys
from pathlib import Path

import gkmsvm
import numpy as np

from tfscan.core import spans
from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.core.dna import windows
from tfscan.genome.genome import Genome
from tfscan.output.tracks import bigwig_writer, track_order
from tfscan.scoring.grid import DEFAULT_STRIDE, Threads, score_bins


def one_hot(rows: Bases) -> Floats:
    return (rows[:, None, :] == np.arange(4, dtype=np.uint8)[:, None]).astype(np.float32)


class GkmEngine:
    """It brings its own threads."""

    name, workers, windows_per_call = "gkm", 1, 16384

    def __init__(self, path: str) -> None:
        self.model = gkmsvm.load_model(path)

    def scores(self, bases: Bases, starts: Ints) -> Floats:
        return self.model(one_hot(windows(bases, starts))).ravel() if len(starts) else np.empty(0, np.float32)


def train(hg19: str, peaks: str, model: str) -> None:
    from tfscan.datasets.from_peaks import dataset_from_peaks

    with Genome(Path(hg19)) as genome:
        examples = dataset_from_peaks(
            genome,
            Path(peaks),
            blacklist_path=None,
            top_peaks=None,
            valid_chroms=["chr20"],
            test_chroms=["chr21"],
            negative_ratio=1,
            random=np.random.default_rng(0),
        ).training
    gkmsvm.train_gkmsvm(one_hot(examples.positives.rows()), one_hot(examples.negatives.rows()), device="cpu").save(
        model
    )


def scan(model: str, path: str, out: str, threads: str) -> None:
    gkmsvm.set_num_threads(int(threads))
    with Genome(Path(path)) as genome, bigwig_writer(Path(out), genome.lengths, int(threads)) as write:
        bins = {name: spans.single(0, size // DEFAULT_STRIDE) for name, size in track_order(genome.lengths).items()}
        for done in score_bins(genome, Threads.of_engine(GkmEngine(model)), bins, DEFAULT_STRIDE, "Scanning"):
            write(done.chunk.record, done.bins * DEFAULT_STRIDE, DEFAULT_STRIDE, done.scores)


if __name__ == "__main__":
    {"train": train, "scan": scan}[sys.argv[1]](*sys.argv[2:])
