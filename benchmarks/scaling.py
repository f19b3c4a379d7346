#!/usr/bin/env python3
"""How the time and memory of `tfscan scan` grow. The sides of each table take turns."""

import argparse
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from commands import HERE, Run, data, in_turns, matrix_scanner, plain_copy, scan, tiled_genome, windows_scored

from tfscan.engines.hardware import choose_hardware

ARCHITECTURES = ("cascade", "kmer-cnn", "deepd2v")
CHR20_MEGABASES = 59.5  # that are known
EXAMPLE = HERE.parent / "examples" / "hg19_chr21_excerpt.fa.gz"


def print_table(title: str, runs: Mapping[str, Run], megabases: Mapping[str, float] | None = None) -> None:
    first = next(iter(runs.values())).seconds
    print(f"\n{title:<38} seconds  to first  peak MB" + "  known Mb/s" * bool(megabases))
    for name, (seconds, megabytes, _) in runs.items():
        rate = f"{megabases[name] / seconds:>12.1f}" if megabases else ""
        print(f"  {name:<36}{seconds:>8.2f}{seconds / first:>10.2f}{megabytes:>9,.0f}{rate}", flush=True)


def on_chr21(title: str, settings: Callable[[str], dict[str, list[object]]], work: Path, repeats: int) -> None:
    genome = plain_copy(data("hg19/chr21.fa.gz"), work)
    for arch in ARCHITECTURES:
        sides = {
            name: partial(scan, genome, work / "out", "--arch", arch, *own) for name, own in settings(arch).items()
        }
        print_table(f"{title}, {arch}", in_turns(sides, repeats))


def threads(work: Path, repeats: int) -> None:
    counts = [1 << power for power in range(choose_hardware("cpu").threads.bit_length())]
    on_chr21("threads", lambda _: {str(n): ["--tf=CTCF", "--threads", n] for n in counts}, work, repeats)


def stride(work: Path, repeats: int) -> None:
    on_chr21("stride", lambda _: {str(n): ["--tf=CTCF", "--stride", n] for n in (50, 100, 25, 10)}, work, repeats)


def moods(work: Path, repeats: int) -> None:
    """One factor against one matrix, and all against about as many matrices."""
    chosen = {
        (1, 8): ["CTCF", "CTCF --arch=kmer-cnn --no-tracks", "GATA1"],
        (120, 1): ["all", "all --arch=kmer-cnn"],
    }
    for (matrices, copies), choices in chosen.items():
        genome = tiled_genome(work, round(CHR20_MEGABASES * copies), ["chr20"])
        sides = {f"MOODS, {matrices}": partial(matrix_scanner(work, matrices, 1e-4), "moods", genome)}
        for choice in choices:
            for count in (1, 2):
                options = ["--threads", count, "--tf", *choice.split()]
                sides[f"{choice}, {count}"] = partial(scan, genome, work / "out", *options)
        print_table(f"{genome.stem} Mb, threads", in_turns(sides, repeats))


def size(work: Path, repeats: int) -> None:
    genomes = {"chr21": plain_copy(data("hg19/chr21.fa.gz"), work)}
    genomes |= {f"{megabases:,} Mb": tiled_genome(work, megabases) for megabases in (500, 3100)}
    sides = {name: partial(scan, genome, work / name, "--tf=CTCF") for name, genome in genomes.items()}
    unseen = {name: side() for name, side in sides.items()}
    megabases = {name: windows_scored(work / name) * 50 / 1e6 for name in genomes}
    print_table("genome not yet indexed", unseen, megabases)
    print_table("genome size", in_turns(sides, repeats), megabases)


def library(work: Path, _: int) -> None:
    genome = tiled_genome(work, 3100)
    print_table("3.1 Gb, one run", {"all": scan(genome, work / "out", "--tf=all")}, {"all": 3100})


def on_one_thread(genome: Path, work: Path, arch: str) -> Run:
    return scan(genome, work / "out", "--tf=CTCF", "--arch", arch, "--threads=1")


def networks(work: Path, repeats: int) -> None:
    genome = tiled_genome(work, 120)
    runs = in_turns({arch: partial(on_one_thread, genome, work, arch) for arch in ARCHITECTURES}, repeats)
    print_table("120 Mb, one thread", runs, dict.fromkeys(runs, 120))


def start(work: Path, repeats: int) -> None:
    def example(arch: str, caches: str | None = None) -> Run:
        folder = work / caches if caches else Path(tempfile.mkdtemp(dir=work))
        settings = {"TFSCAN_CACHE": str(folder)}
        return scan(EXAMPLE, work / "out", "--tf=CTCF", "--arch", arch, settings=settings)

    for arch in ARCHITECTURES:
        sides = {"later runs": partial(example, arch, "kept"), "first run": partial(example, arch)}
        print_table(f"the example, {arch}", in_turns(sides, repeats))


def main() -> None:
    tables = {table.__name__: table for table in (threads, stride, moods, size, library, networks, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", action="append", choices=tables, help="repeatable; `size` and `library` need 5 GB of disk"
    )
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for name in options.only or tables:
        with tempfile.TemporaryDirectory() as work:
            tables[name](Path(work), options.repeats)


if __name__ == "__main__":
    main()
