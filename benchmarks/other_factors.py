#!/usr/bin/env python3
"""Train factors outside the library with default options, and set each beside its baselines on its test data."""

import argparse
import tempfile
import time
from pathlib import Path

from commands import data

import tfscan
from tfscan.models.library import BUNDLED_ARCHITECTURES

YEAST = ("Reb1", "Abf1")
HUMAN = ("ATF3", "FOS", "RFX5")  # among those with the fewest peaks that have a matrix


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hg19", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    inputs = {tf: {"genome": data("yeast/sacCer3.fa.gz"), "peaks": data(f"yeast/{tf}.bed")} for tf in YEAST}
    human = {"genome": options.hg19, "valid_chrom": ["chr20"], "test_chrom": ["chr21"]}
    inputs |= {tf: human | {"peaks": data(f"hg19/peaks/{tf}.narrowPeak.gz")} for tf in HUMAN}
    with tempfile.TemporaryDirectory() as work:
        for tf, own in inputs.items():
            for arch in BUNDLED_ARCHITECTURES:
                started = time.perf_counter()
                card = tfscan.train(tf, Path(work, f"{tf}.{arch}"), arch=arch, threads=options.threads, **own).card
                parts, seconds = card.split.describe(), time.perf_counter() - started
                print(
                    f"{tf}, {arch}: {card.split.training.positives:,} training peaks; test: {parts['test']}; AUPRC "
                    f"{card.metrics.test.chromosome_wide.auprc:.3f}, against {card.metrics.baselines}; {seconds:.0f} s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
