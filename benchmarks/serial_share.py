#!/usr/bin/env python3
"""The share of a scan's processor time that more cores cannot divide, and the speed-up that this allows.

The writer is one thread. The workers also take turns in all that they do outside the kernels, at the worst: numpy
does some of that without Python's lock.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from commands import tiled_genome

import tfscan
from tfscan.engines.cpu import deepd2v, shared
from tfscan.genome import genome as genome_module
from tfscan.scanning.search import Search

CORES = (16, 64)
KERNELS = [(shared, "score_windows"), (deepd2v, "score_runs"), (genome_module, "read_stretches")]


def time_calls(owner: object, name: str, seconds: list[float]) -> None:
    function: Callable[..., Any] = getattr(owner, name)

    def timed(*arguments: Any) -> Any:
        started, result = time.thread_time(), function(*arguments)
        seconds.append(time.thread_time() - started)
        return result

    setattr(owner, name, timed)


def main() -> None:
    in_kernels, in_workers = list[float](), list[float]()
    for kernel in KERNELS:
        time_calls(*kernel, in_kernels)
    time_calls(Search, "__call__", in_workers)
    print(f"| factors | the writer | with the workers' Python | {' | '.join(f'{each} cores' for each in CORES)} |")
    with tempfile.TemporaryDirectory() as folder:
        for factors, megabases in {"CTCF": 500, "all": 120}.items():
            genome, models = tiled_genome(Path(folder), megabases), tfscan.bundled_models(tf=factors)
            options = {"out": Path(folder, "out"), "force": True, "threads": 2, "device": "cpu"}
            tfscan.scan([genome], models, region=["tile0:1-1000000"], **options)
            in_kernels.clear(), in_workers.clear()
            own, every = time.thread_time(), time.process_time()
            tfscan.scan([genome], models, **options)
            own, every = time.thread_time() - own, time.process_time() - every
            least, most = own / every, (own + sum(in_workers) - sum(in_kernels)) / every
            gains = [f"{1 / (most + (1 - most) / cores):.0f} to {min(cores, 1 / least):.0f} times" for cores in CORES]
            print(f"| {factors} | {least:.1%} | {most:.1%} | {' | '.join(gains)} |", flush=True)


if __name__ == "__main__":
    main()
