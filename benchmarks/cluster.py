#!/usr/bin/env python3
"""Two one-thread Dask workers on loopback against a local scan on two threads, and the client's memory."""

import filecmp
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from commands import data, in_turns, plain_copy, scan, tiled_genome

REPEATS = 5
LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


@contextmanager
def two_workers(work: Path) -> Iterator[str]:
    with ExitStack() as stack:

        def launch(*arguments: str) -> None:
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, cwd=work, stderr=subprocess.DEVNULL))
            stack.callback(process.terminate)

        launch("scheduler", "--port=0", "--scheduler-file=address")
        for _ in range(2):
            launch("worker", "--scheduler-file=address", "--nthreads=1")
        time.sleep(5)
        yield json.loads((work / "address").read_text())["address"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, two_workers(work := Path(folder)) as address:
        chr21 = plain_copy(data("hg19/chr21.fa.gz"), work)
        cases = [("chr21", chr21, arch, REPEATS) for arch in ("deepd2v", "cascade", "kmer-cnn")]
        cases += [(f"{size:,} Mb", tiled_genome(work, size), "kmer-cnn", 1) for size in (300, 1000)]
        print(
            "| genome | network | local seconds | cluster seconds | share of local speed | client's MB | same files |"
        )
        for name, genome, arch, repeats in cases:
            places = {"local": ["--threads=2"], "cluster": ["--scheduler", address]}
            model = ["--tf=CTCF", "--arch", arch]
            contenders = {place: partial(scan, genome, work / place, *model, *own) for place, own in places.items()}
            local, cluster = in_turns(contenders, repeats).values()
            same = all(
                filecmp.cmp(*(work / place / f"CTCF.{kind}" for place in places), False) for kind in ("bw", "bed")
            )
            figures = f"{local.seconds:.2f} | {cluster.seconds:.2f} | {local.seconds / cluster.seconds:.0%}"
            print(f"| {name} | {arch} | {figures} | {cluster.megabytes:.0f} | {'yes' if same else 'NO'} |", flush=True)


if __name__ == "__main__":
    main()
