#!/usr/bin/env python3
"""Time motif-cnn on chr21: its scan beside DeepD2V's, and its sentences beside lightmotif's search alone."""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from commands import data, in_turns, plain_copy, scan


def scans(genome: Path, model: Path, repeats: int) -> None:
    out = genome.parent / "out"
    contenders = {"deepd2v": ["--tf=CTCF", "--arch=deepd2v"], "motif-cnn": ["--model", model]}
    runs = in_turns({name: partial(scan, genome, out, *options) for name, options in contenders.items()}, repeats)
    for name, run in runs.items():
        print(f"{name}: {run.seconds:.1f} s, {run.megabytes:.0f} MB, {run.seconds / runs['deepd2v'].seconds:.1f} times")


def searches(genome: Path, model: Path, repeats: int) -> None:
    # Imported only now, since a child's peak memory starts at its parent's.
    import numpy as np
    from lightmotif import lib

    import tfscan
    from tfscan import dna
    from tfscan.formats.genome import Genome
    from tfscan.words.matching import BLOCK_ROWS, WINDOWS_PER_SEARCH, Matcher, scoring_matrix
    from tfscan.words.matrices import Matrices

    with Genome(genome) as reference:
        bases = dna.encode(reference.letters("chr21", 0, reference.lengths["chr21"]))
    starts = np.arange(0, len(bases), 50)
    starts, known = starts[dna.scorable(bases, starts)], dna.decode(bases[bases != dna.UNKNOWN])
    matrices = Matrices.from_tensors(tfscan.load_model(model).networks[0].weights)
    thresholds = [(scoring_matrix(scores), least) for scores, least, _ in matrices.both_strands()]

    def alone(piece: int, **options: int) -> int:
        """Counts the matches, and keeps nothing."""
        pieces = (lib.stripe(known[start : start + piece]) for start in range(0, len(known), piece))
        return sum(
            sum(1 for _ in lib.scan(matrix, sequence, threshold=least, **options))
            for sequence in pieces
            for matrix, least in thresholds
        )

    contenders = {
        "lightmotif alone, with tfscan's pieces and blocks": lambda: alone(
            50 * WINDOWS_PER_SEARCH, block_size=BLOCK_ROWS
        ),
        "lightmotif alone, as it comes": lambda: alone(len(known)),
        "the sentences of all windows at stride 50": lambda: len(Matcher(matrices).sentences(bases, starts).patterns),
    }
    seconds, counts = {name: [] for name in contenders}, {}
    for _ in range(repeats):
        for name, contender in contenders.items():
            started = time.perf_counter()
            counts[name] = contender()
            seconds[name].append(time.perf_counter() - started)
    medians = [statistics.median(each) for each in seconds.values()]
    for name, median in zip(contenders, medians, strict=True):
        print(f"{name}: {median:.1f} s, {median / medians[0]:.2f} times, {counts[name]:,} matches or words")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a motif-cnn")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        genome = plain_copy(data("hg19/chr21.fa.gz"), Path(folder))
        scans(genome, options.model, options.repeats)
        searches(genome, options.model, options.repeats)


if __name__ == "__main__":
    main()
