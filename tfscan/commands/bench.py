"""Measure how fast this machine scans, with each available engine."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfscan.core.arguments import checked
from tfscan.engines.choice import open_torch_engine
from tfscan.engines.hardware import Hardware, choose_hardware
from tfscan.genome import cache
from tfscan.genome.genome import Genome
from tfscan.models.model import Model
from tfscan.scanning.genome_pass import scan_selection
from tfscan.scanning.results import ScanOptions, name_results
from tfscan.scanning.search import OwnThreads
from tfscan.scanning.selection import select_bins
from tfscan.scoring import grid
from tfscan.scoring.scorer import Scorer

HUMAN_GENOME = 3.1e9
RECORD = "random"
LINE = 60
MOST_BASES = LINE << 20
ENOUGH_SECONDS = 1.0


class Speed(NamedTuple):
    tf: str
    architecture: str
    device: str
    engine: str
    threads: int
    stride: int
    windows_per_second: float
    megabases_per_second: float
    human_genome_seconds: float


@checked
def bench(
    models: Sequence[Model], *, stride: int = grid.DEFAULT_STRIDE, threads: int | None = None, device: str = "auto"
) -> list[Speed]:
    """Time scans of random DNA, reading and writing included. A model's first row is what `scan` would use."""
    grid.check_stride(stride)
    hardware = choose_hardware(device, threads)
    speeds = []
    with _random_genome() as genome:
        for model in models:
            for scorer_device, scorer in _scorers(model, hardware):
                options = ScanOptions(stride=stride, device=scorer_device, threads=hardware.threads)
                windows = _windows_per_second(genome, model, scorer, options)
                setting = (
                    model.card.factor,
                    model.card.architecture,
                    scorer_device,
                    scorer.engine_names[0],
                    hardware.threads,
                )
                speeds.append(Speed(*setting, stride, windows, windows * stride / 1e6, HUMAN_GENOME / stride / windows))
    return speeds


def _scorers(model: Model, hardware: Hardware) -> Iterator[tuple[str, Scorer]]:
    fastest = Scorer([model], hardware)
    yield hardware.device, fastest
    if fastest.engine_names != ["torch"]:
        yield hardware.device, Scorer([model], hardware, open_torch_engine)
    if hardware.device != "cpu":
        yield "cpu", Scorer([model], Hardware("cpu", hardware.threads))


def _windows_per_second(genome: Path, model: Model, scorer: Scorer, options: ScanOptions) -> float:
    (files,) = name_results(genome.parent, [genome], [model], tracks=True, bedgraph=False)
    threads = OwnThreads(scorer, has_tracks=True)

    def timed(bins: int) -> tuple[int, float]:
        with Genome(genome) as opened:
            selection = select_bins(opened, options.stride, [f"{RECORD}:1-{bins * options.stride}"], None, None)
        started = time.perf_counter()
        (result,) = scan_selection(genome, selection, [model], threads, files, options, force=True)
        return result.counts.windows_scored, time.perf_counter() - started

    bins, most = scorer.workers * scorer.windows_per_call, MOST_BASES // options.stride
    timed(min(bins, most))  # a warm-up, which compiles the kernels
    while True:
        windows, seconds = timed(min(bins, most))
        if seconds >= ENOUGH_SECONDS or bins >= most:
            return windows / seconds
        bins *= 4


@contextmanager
def _random_genome() -> Iterator[Path]:
    """Write a temporary random genome with mammalian GC and CpG, since those decide how many windows pass a gate."""
    letters = np.random.default_rng(0).bytes(MOST_BASES).translate(b"AT" * 72 + b"CG" * 56)
    letters = letters.replace(b"ACG", b"ATG").replace(b"TCG", b"TCA").replace(b"GCG", b"GTG")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "random.fa")
        with path.open("wb") as file:
            file.write(f">{RECORD}\n".encode())
            file.writelines(letters[start : start + LINE] + b"\n" for start in range(0, MOST_BASES, LINE))
        try:
            yield path
        finally:
            cache.forget(path)
