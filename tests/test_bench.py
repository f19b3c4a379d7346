import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import run

import tfscan
from tfscan.scanning import bench


def test_bench_has_a_row_for_each_engine_whose_figures_agree(each_ctcf, monkeypatch):
    monkeypatch.setattr(bench, "ENOUGH_SECONDS", 0.05)
    rows = tfscan.bench([each_ctcf], stride=20, threads=1, device="cpu")
    assert [(row.architecture, row.engine) for row in rows] == [
        (each_ctcf.card.architecture, engine) for engine in ("numba", "torch")
    ]
    for row in rows:
        assert row.megabases_per_second == pytest.approx(row.windows_per_second * 20 / 1e6)
        assert row.human_genome_seconds * row.megabases_per_second == pytest.approx(3100)


def test_bench_prints_json_and_leaves_nothing_behind(tmp_path):
    settings = {"TMPDIR": str(tmp_path), "TFSCAN_CACHE": str(tmp_path / "cache")}
    rows = json.loads(
        run("bench", "--arch", "kmer-cnn", "--device", "cpu", "--json", cwd=tmp_path, env=settings).stdout
    )
    assert [list(row) for row in rows] == [list(bench.Speed._fields)] * 2
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".fai"]


@pytest.mark.slow
def test_the_gpu_check_runs_without_the_other_dependencies():
    absent = "figwig gensim msgspec platformdirs pyfaidx pysam rich sklearn threadpoolctl typer"
    script = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({absent!r}.split()));"
        "runpy.run_module('benchmarks.gpu', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, "--device=cpu", "--seconds=0", "--steps=40"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("\nok ") == 18
