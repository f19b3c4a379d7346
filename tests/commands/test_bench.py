import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import run

import tfscan
from tfscan.commands import bench
from tfscan.scoring import grid


def test_bench_gives_each_engines_rate_by_a_clock_that_counts_windows(each_ctcf, monkeypatch):
    scored, read_chunks = [], grid.read_chunks

    def counting(*arguments):
        windows = read_chunks(*arguments)
        scored.append(len(windows.bins))
        return windows

    monkeypatch.setattr(grid, "read_chunks", counting)
    monkeypatch.setattr(bench, "time", SimpleNamespace(perf_counter=lambda: sum(scored) / 4000))
    rows = tfscan.bench([each_ctcf], stride=20, threads=1, device="cpu")
    for row, engine in zip(rows, ("numba", "torch"), strict=True):
        assert row[:6] == ("CTCF", each_ctcf.card.architecture, "cpu", engine, 1, 20)
        assert row[6:] == pytest.approx((4000, 0.08, 38_750))


@pytest.mark.slow
def test_bench_prints_json_and_leaves_nothing_behind(tmp_path):
    settings = {"TMPDIR": str(tmp_path), "TFSCAN_CACHE": str(tmp_path / "cache")}
    rows = json.loads(
        run("bench", "--arch", "kmer-cnn", "--device", "cpu", "--json", cwd=tmp_path, env=settings).stdout
    )
    assert [list(row) for row in rows] == [list(bench.Speed._fields)] * 2
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and not path.match("kernels-*/*")]


@pytest.mark.slow
def test_the_gpu_check_runs_without_the_other_dependencies():
    absent = "figwig gensim isal msgspec pysam rich sklearn threadpoolctl typer"
    script = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({absent!r}.split()));"
        "runpy.run_module('benchmarks.gpu', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, "--device=cpu", "--seconds=0", "--steps=40"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("\nok ") == 31
