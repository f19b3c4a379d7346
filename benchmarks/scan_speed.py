#!/usr/bin/env python3
"""Time the whole `tfscan scan` command on chr21, in turns with plain PyTorch.

Reads $TFSCAN_DATA/hg19/chr21.fa.gz. A first, untimed scan fills the compile and genome caches.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def scan_rate(genome: Path, threads: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        options = ["--tf", "CTCF", "--device", "cpu", "--threads", str(threads), "--out", out]
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "tfscan", "scan", genome, *options], check=True)
        seconds = time.perf_counter() - started
        return json.loads(Path(out, "CTCF.json").read_text())["counts"]["windows_scored"] / seconds


def plain_rate(threads: int) -> float:
    script = Path(__file__).with_name("plain_deepd2v.py")
    return float(subprocess.check_output([sys.executable, script, "--threads", str(threads)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    genome = Path(os.environ["TFSCAN_DATA"], "hg19", "chr21.fa.gz")
    scan_rate(genome, options.threads)
    pairs = [(scan_rate(genome, options.threads), plain_rate(options.threads)) for _ in range(options.repeats)]
    ours, plain = (statistics.median(rates) for rates in zip(*pairs, strict=True))
    print(f"tfscan scan    {ours:>9,.0f} windows/s")
    print(f"plain PyTorch  {plain:>9,.0f} windows/s")
    print(f"ratio          {ours / plain:>9.1f}")


if __name__ == "__main__":
    main()
