#!/usr/bin/env python3
"""Time `tfscan variants`, start-up included, beside its engine alone on as many unrelated windows."""

import argparse
import random
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from commands import VCF_HEADER, Run, data, in_turns, plain_copy, run_python

WINDOWS_PER_VARIANT = 16


def write_variants(genome: Path, path: Path, count: int) -> Path:
    """Sorted, on known sequence. One in ten is an indel."""
    letters, draw = "".join(genome.read_text().splitlines()[1:]).upper(), random.Random(0)
    with path.open("w") as file:
        file.write(VCF_HEADER)
        for place in sorted(draw.sample(range(15_000_000, 42_000_000), count)):
            base, other = letters[place], draw.choice("ACGT".replace(letters[place], ""))
            ref, alt = draw.choices(
                [(base, other), (base, base + other), (letters[place : place + 3], base)], [18, 1, 1]
            )[0]
            file.write(f"chr21\t{place + 1}\t.\t{ref}\t{alt}\t.\t.\t.\n")
    return path


def engine_seconds(arch: str, windows: int) -> float:
    import numpy as np

    import tfscan
    from tfscan.engines.engine import score_all
    from tfscan.engines.hardware import choose_hardware
    from tfscan.scoring.scorer import Scorer

    engine = Scorer([tfscan.bundled_model("CTCF", arch)], choose_hardware("cpu")).alone()
    bases, starts = np.random.default_rng(0).integers(4, size=200 * windows, dtype=np.uint8), 200 * np.arange(windows)
    score_all(engine, bases, starts[:1000])
    started = time.perf_counter()
    score_all(engine, bases, starts)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--arch", nargs="*", default=["cascade", "kmer-cnn", "deepd2v"], help="to set beside its engine"
    )
    options = parser.parse_args()

    def in_child(call: str) -> Run:
        """A child's peak memory starts at its parent's, so this process stays small."""
        return run_python("-c", f"from variant_speed import *; print({call})", settings={"PYTHONPATH": sys.path[0]})

    def engine(arch: str) -> Run:
        run = in_child(f"engine_seconds({arch!r}, {WINDOWS_PER_VARIANT * options.variants})")
        return run._replace(seconds=float(run.output))

    with tempfile.TemporaryDirectory() as folder:
        genome, out = plain_copy(data("hg19/chr21.fa.gz"), Path(folder)), Path(folder, "out.vcf.gz")
        few, many = (
            in_child(f"write_variants(Path({str(genome)!r}), Path({folder!r}, '{count}.vcf'), {count})").output.strip()
            for count in (options.variants, 10 * options.variants)
        )
        every = partial(run_python, "-m", "tfscan", "variants", few, "--genome", genome, "--device=cpu")
        choices = {"one factor": ["--tf=CTCF"], "all": ["--tf=all", "--max-p=1e-4"]}
        runs = in_turns({name: partial(every, *own) for name, own in choices.items()}, options.repeats)
        for name, run in runs.items():
            ratio = run.seconds / runs["one factor"].seconds
            print(f"{name}: {run.seconds:.2f} s, {ratio:.1f} times one factor, {run.megabytes:.0f} MB", flush=True)
        for arch in options.arch:
            command = partial(
                run_python, "-m", "tfscan", "variants", "--genome", genome, "--tf=CTCF", "--arch", arch, "--device=cpu"
            )
            annotate = partial(command, "--force", "--out", out)
            runs = in_turns(
                {"engine": partial(engine, arch), "table": partial(command, few), "--out": partial(annotate, few)},
                options.repeats,
            )
            runs["--out, ten times as many"] = annotate(many)
            for name, run in runs.items():
                share = runs["engine"].seconds / run.seconds * (10 if "ten times" in name else 1)
                print(
                    f"{arch}, {name}: {run.seconds:.2f} s, {share:.2f} of the engine's rate, {run.megabytes:.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
