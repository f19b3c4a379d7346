#!/usr/bin/env python3
"""A genome scan with one motif matrix, on one thread: read FASTA, search both strands, write the hits as BED.

    matrix_scan.py fetch MA0139.1 COUNTS
    matrix_scan.py moods|lightmotif COUNTS GENOME OUT.bed

Prints the seconds spent on the search alone, with the encoding that each tool needs.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import pysam

P_VALUE = 1e-5  # few hits, so that writing them costs these tools next to nothing
PSEUDOCOUNT = 0.25

Counts = dict[str, list[float]]
Search = Callable[[str], list[Iterable[tuple[int, float]]]]  # each strand's positions and scores


def fetch(matrix: str, target: str) -> None:
    from pyjaspar import jaspardb

    Path(target).write_text(json.dumps(dict(jaspardb(release="JASPAR2020").fetch_motif_by_id(matrix).counts)))


def moods(counts: Counts) -> Search:
    from MOODS import scan, tools

    background = tools.flat_bg(4)
    odds = tools.log_odds([counts[base] for base in "ACGT"], background, 4 * PSEUDOCOUNT)
    scanner = scan.Scanner(7)
    scanner.set_motifs(
        [odds, tools.reverse_complement(odds)], background, [tools.threshold_from_p(odds, background, P_VALUE)] * 2
    )
    return lambda sequence: [[(hit.pos, hit.score) for hit in hits] for hits in scanner.scan(sequence)]


def lightmotif(counts: Counts) -> Search:
    import lightmotif

    whole_counts = {base: list(map(round, row)) for base, row in counts.items()}
    odds = lightmotif.CountMatrix(whole_counts).normalize(PSEUDOCOUNT).log_odds()
    threshold = odds.score(P_VALUE)

    def search(sequence: str) -> list[Iterable[tuple[int, float]]]:
        striped = lightmotif.stripe(sequence.upper())
        return [
            [(hit.position, hit.score) for hit in lightmotif.scan(strand, striped, threshold=threshold)]
            for strand in (odds, odds.reverse_complement())
        ]

    return search


def main(tool: str, counts_file: str, genome: str, out: str) -> None:
    counts = json.loads(Path(counts_file).read_text())
    search, width, searching = {"moods": moods, "lightmotif": lightmotif}[tool](counts), len(counts["A"]), 0.0
    with pysam.FastxFile(genome, persist=False) as records, Path(out).open("w") as bed:
        for record in records:
            sequence, name = record.sequence, record.name
            started = time.perf_counter()
            by_strand = search(sequence)
            searching += time.perf_counter() - started
            for strand, hits in zip("+-", by_strand, strict=True):
                bed.writelines(f"{name}\t{at}\t{at + width}\t.\t{score:.2f}\t{strand}\n" for at, score in hits)
    print(searching)


if __name__ == "__main__":
    fetch(*sys.argv[2:]) if sys.argv[1] == "fetch" else main(*sys.argv[1:])
