#!/usr/bin/env python3
"""Time and memory at the usual size of each input and at ten times that, and how soon faults end a run."""

import argparse
import gzip
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from commands import HERE, LINE, Run, run_python, scan, tiled_genome

FAST = ("--tf=CTCF", "--arch=kmer-cnn")
EXAMPLE = HERE.parent / "examples" / "hg19_chr21_excerpt.fa.gz"
BUNDLED = HERE.parent / "pretrained"
SITE = b"TGGCCACCAGGGGGCGCTA"


def known_dna(work: Path, megabases: int) -> Iterator[bytes]:
    """Lines of real sequence."""
    with tiled_genome(work, megabases).open("rb") as lines:
        yield from (line.rstrip() for line in lines if not line.startswith(b">"))


def write_records(path: Path, lines: Iterator[bytes], records: int, lines_each: int) -> Path:
    with path.open("wb") as file:
        for number in range(records):
            file.write(b">s%d\n" % number)
            file.writelines(line + b"\n" for _, line in zip(range(lines_each), lines, strict=False))
    return path


def scaffolds(work: Path, size: int) -> Run:
    """Of 3,000 bp."""
    genome = write_records(work / "g.fa", known_dna(work, size * 3 // 1000), size, 3000 // LINE)
    return scan(genome, work, *FAST)


def twelve_models(work: Path, size: int) -> Run:
    """On records of 1,020 bp."""
    genome = write_records(work / "g.fa", known_dna(work, size * 11 // 10**4), size, 1020 // LINE)
    return scan(
        genome, work, "--arch=kmer-cnn", *(f"--tf={path.name.split('.')[0]}" for path in BUNDLED.glob("*.deepd2v.*"))
    )


def rows(work: Path, size: int) -> Run:
    """Of narrowPeak, as a scan's blacklist."""
    chance = random.Random(0)
    with (work / "p.bed").open("w") as bed:
        for row in range(size):
            start, numbers = chance.randrange(400_000), (f"{100 * chance.random():.5f}" for _ in range(3))
            print("chr21_excerpt", start, start + 200, f"peak_{row}", 500, ".", *numbers, 90, sep="\t", file=bed)
    return scan(EXAMPLE, work, *FAST, f"--blacklist={work / 'p.bed'}")


def chromosome(work: Path, size: int) -> Run:
    return scan(write_records(work / "g.fa", known_dna(work, size // 10**6), 1, size // LINE), work, *FAST)


def sequences(work: Path, size: int) -> Run:
    """Of 200 bp."""
    lines = known_dna(work, size * 240 // 10**6)
    with (work / "s.fa").open("wb") as file:
        for number, four in enumerate(zip(*[lines] * 4, strict=False)):
            file.write(b">s%d\n%s\n" % (number, b"".join(four)[:200]))
    return run_python(
        "-m", "tfscan", "predict", "--flanks=none", work / "s.fa", *FAST, "--device=cpu", keep_output=False
    )


def peaks(work: Path, size: int) -> Run:
    """No real experiment has so many, so a site is planted in every 1,500 bp of 25 records."""
    lines, chance = known_dna(work, size * 1500 // 10**6), random.Random(0)
    with (work / "g.fa").open("wb") as genome, (work / "p.bed").open("w") as bed:
        for record in range(25):
            genome.write(b">s%d\n" % record)
            for site in range(size // 25):
                stretch, at = [next(lines) for _ in range(25)], chance.randrange(5, 20)
                stretch[at] = SITE + stretch[at][len(SITE) :]
                genome.write(b"\n".join([*stretch, b""]))
                start = site * 1500 + at * LINE - 90
                bed.write(f"s{record}\t{start}\t{start + 200}\tp\t5\t.\t{chance.random():.4f}\t-1\t3\t100\n")
    inputs = ("--genome", work / "g.fa", "--peaks", work / "p.bed")
    return run_python("-m", "tfscan", "train", *FAST, *inputs, "--device=cpu", "--out", work / "m")


SIZES: dict[Callable[[Path, int], Run], int] = {
    scaffolds: 100_000,
    twelve_models: 100_000,
    rows: 10**6,
    chromosome: 10**9,
    sequences: 10**6,
    peaks: 500_000,
}


def sizes(wanted: list[str]) -> None:
    print("| input | usual | seconds | MB | ten times | seconds | MB |")
    for measure, size in SIZES.items():
        if measure.__name__ in wanted:
            cells = []
            for own_size in (size // 10, size):
                with tempfile.TemporaryDirectory() as work:
                    run = measure(Path(work), own_size)
                cells += [f"{own_size:,}", f"{run.seconds:.1f}", f"{run.megabytes:,.0f}"]
            print("", measure.__name__, *cells, "", sep=" | ", flush=True)


def refusals(work: Path) -> None:
    """Files that unpack to a gigabyte or so."""
    big = work / "big.gz"
    records = b"".join(b">%d\nA\n" % number for number in range(100_000))
    cases = {
        "a header without end": (b">", b"x" * 10**6, ["scan", big]),
        "too many records": (b"", records, ["scan", big]),
        "too many rows of BED": (b"", b"chr1\t500\t9000\n" * 70_000, ["scan", EXAMPLE, "--regions", big]),
        "a VCF line without end": (b"##fileformat=VCFv4.2\n", b"x" * 10**6, ["variants", big, "--genome", EXAMPLE]),
    }
    for name, (start, piece, arguments) in cases.items():
        with big.open("wb") as file:
            file.writelines([gzip.compress(start), *[gzip.compress(piece)] * 1000])
        run = run_python("-m", "tfscan", *arguments, *FAST, status=1)
        print(f"Refused {name} in {run.seconds:.1f} s and {run.megabytes:.0f} MB.", flush=True)


def interrupts(work: Path) -> None:
    genome = tiled_genome(work, 100)
    twelve = [f"--model={path}" for path in BUNDLED.glob("*.deepd2v.safetensors")]
    for name, options in {"one model": ["--tf=CTCF", "--arch=deepd2v"], "twelve models": twelve}.items():
        waits = []
        for delay in (0.1, 0.3, 0.6, 1, 2, 3):
            command = [sys.executable, "-m", "tfscan", "scan", genome, *options, "--out", work / "out"]
            with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
                time.sleep(delay)
                process.send_signal(signal.SIGINT)
                sent = time.perf_counter()
            waits.append(time.perf_counter() - sent)
            assert process.returncode == 130 and not list(work.glob("out/*"))
        print(f"Ctrl-C ended a scan with {name} in {min(waits):.2f} to {max(waits):.2f} s.", flush=True)


def main() -> None:
    parts = [*(measure.__name__ for measure in SIZES), "refusals", "interrupts"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    wanted = parser.parse_args().only or parts
    sizes(wanted)
    for part in (refusals, interrupts):
        if part.__name__ in wanted:
            with tempfile.TemporaryDirectory() as work:
                part(Path(work))


if __name__ == "__main__":
    main()
