#!/usr/bin/env python3
"""`enrich` where the answer is known and where there is none, the speed of `annotate`, and CTCF's motif sites."""

import argparse
import gzip
import logging
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from Bio.Seq import Seq
from commands import data, in_turns, plain_copy, run_python, scan
from open_chromatin import DNASE, read_rows, write_rows
from scaling import print_table
from score_strands import clear_matrix
from score_track import read_genome

import tfscan
from tfscan.models.library import deepd2v_factors

RECORDS = ("chr20", "chr21")
LINES = ("K562", "HepG2", "HeLa-S3", "H1-hESC")
TRIES = 20
PEAKS = 200_000


def on_both(path: Path, work: Path) -> Path:
    """The rows on chr20 and chr21."""
    with gzip.open(path, "rt") as lines:
        return write_rows(work / path.stem, [row for row in map(str.split, lines) if row[0] in RECORDS])


def both_records(work: Path) -> Path:
    path = work / "both.fa"
    path.write_bytes(b"".join(gzip.decompress(data(f"hg19/{name}.fa.gz").read_bytes()) for name in RECORDS))
    return path


def known(work: Path) -> None:
    enrich = partial(tfscan.enrich, models=tfscan.bundled_models(tf="all"), genome=both_records(work))
    for line in LINES:
        rows = enrich(
            on_both(data(f"hg19/open/{line}.DNase.narrowPeak.gz"), work), background=on_both(data(DNASE), work)
        ).rows
        print(f"{line} against GM12878: {', '.join(f'{row.tf} {row.log2_odds_ratio:.1f}' for row in rows[:5])}")
    rows = enrich(on_both(data(DNASE), work)).rows
    print(
        f"GM12878 against the genome: {sum(row.q_value < 0.05 for row in rows)} with q < 0.05;",
        *(row.tf for row in rows[:5]),
    )
    for factor in deepd2v_factors():
        ranked = [row.tf for row in enrich(on_both(data(f"hg19/peaks/{factor}.narrowPeak.gz"), work)).rows]
        print(
            f"{factor}'s peaks against the genome: rank {ranked.index(factor) + 1} ({', '.join(ranked[:3])})",
            flush=True,
        )


def nothing(work: Path) -> None:
    genome, random = both_records(work), np.random.default_rng(0)
    enrich, bases = partial(tfscan.enrich, models=tfscan.bundled_models(tf="all"), genome=genome), read_genome(genome)
    dnase = [row for row in read_rows(data(DNASE)) if row[0] in RECORDS]

    def halves() -> list:
        rows = [dnase[number] for number in random.permutation(len(dnase))]
        return enrich(write_rows(work / "a.bed", rows[::2]), background=write_rows(work / "b.bed", rows[1::2])).rows

    def gc_rich(width: int, least: float) -> list:
        rows = []
        while len(rows) < 2000:
            record = RECORDS[random.integers(2)]
            own = bases[record][(start := int(random.integers(len(bases[record]) - width))) : start + width]
            if ((own == 1) | (own == 2)).mean() >= least:
                rows.append((record, start, start + width))
        return enrich(write_rows(work / "a.bed", rows)).rows

    trials = {
        "Random halves of GM12878's DNase peaks": halves,
        "Random 200 bp with 60% GC or more": partial(gc_rich, 200, 0.6),
        "Random 500 bp with 65% GC or more": partial(gc_rich, 500, 0.65),
    }
    for name, trial in trials.items():
        counts = [sum(row.q_value < 0.05 for row in trial()) for _ in range(TRIES)]
        print(f"{name}: {np.mean(counts):.2f} factors with q < 0.05, and at most {max(counts)}", flush=True)


def speed(work: Path) -> None:
    """Copies of chr20, each with its DNase peaks."""
    own = [row for row in read_rows(data(DNASE)) if row[0] == "chr20"]
    copies, letters = -(-PEAKS // len(own)), gzip.decompress(data("hg19/chr20.fa.gz").read_bytes()).partition(b"\n")[2]
    genome = work / "copies.fa"
    with genome.open("wb") as file:
        file.writelines(b">copy%d\n" % number + letters for number in range(copies))
    peaks = write_rows(work / "peaks.bed", [(f"copy{at}", *row[1:]) for at in range(copies) for row in own][:PEAKS])
    for threads in (1, 2):
        common = ["--tf=all", f"--threads={threads}", "--device=cpu", "--force"]
        sides = {"scan --regions": partial(scan, genome, work / "out", "--regions", peaks, *common)}
        for name in ("a.tsv", "a.mtx", "a.h5ad"):
            command = ["-m", "tfscan", "annotate", peaks, "--genome", genome, "--out", work / name, *common]
            sides[f"annotate, {name}"] = partial(run_python, *command)
        print_table(f"threads: {threads}", in_turns(sides, 1))


def motif_sites(work: Path) -> None:
    """A match of MA0139.1 is clear if it passes the p-value and none on the other strand there does."""
    genome, (forward, least) = plain_copy(data("hg19/chr21.fa.gz"), work), clear_matrix("MA0139.1")
    (result,) = tfscan.scan([genome], [tfscan.bundled_model("CTCF")], out=work, motif_sites=True, tracks=False)
    letters, found = Seq(genome.read_text().partition("\n")[2].replace("\n", "")), Counter()
    for _, start, end, _, _, strand in map(str.split, result.files["motifs.bed"].read_text().splitlines()):
        around = letters[int(start) - forward.length + 1 : int(end) + forward.length - 1]
        own = around if strand == "+" else around.reverse_complement()
        same, other = (way.calculate(own) for way in (forward, forward.reverse_complement()))
        if (np.nanmax(same) >= least) != (np.nanmax(other) >= least):
            found[int(np.nanargmax(same)) - forward.length + 1 if np.nanmax(same) >= least else "other strand"] += 1
    ((offset, count),) = found.most_common(1)
    print(f"Sites: {result.sites}; no match: {result.sites_without_motif}; clear in MA0139.1: {found.total()}.")
    print(
        f"Other strand: {found['other strand']}. Same, at an offset of {offset}: {count} ({count / found.total():.1%})."
    )


def main() -> None:
    tables = {table.__name__: table for table in (known, nothing, speed, motif_sites)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=tables, help="repeatable; `speed` needs 4 GB of disk")
    logging.disable(logging.WARNING)
    for name in parser.parse_args().only or tables:
        with tempfile.TemporaryDirectory() as work:
            tables[name](Path(work))


if __name__ == "__main__":
    main()
