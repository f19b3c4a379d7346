"""Kernels and genomes in the cache folder. Each case takes a new process, which compiles a kernel."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import EXAMPLE, contents, run

import tfscan

# Its answer comes from simd.py, and it says whether it came from the cache.
SMALL_KERNEL = """
from numba import njit
from tfscan.core.compiled import kernel_cache
from tfscan.core.simd import LANES

with kernel_cache():
    @njit(cache=True)
    def lanes():
        return LANES

print(lanes(), sum(lanes.stats.cache_hits.values()))
"""


@pytest.fixture
def install(tmp_path):
    package = shutil.copytree(Path(tfscan.__file__).parent, tmp_path / "tfscan", ignore=lambda *_: ["__pycache__"])
    (package / "small.py").write_text(SMALL_KERNEL)
    return package


def lanes_and_hits(install, **settings):
    command, env = (
        [sys.executable, "-B", "-c", "import tfscan.small"],
        {"TFSCAN_CACHE": install.parent / "cache"} | settings,
    )
    return tuple(map(int, subprocess.check_output(command, cwd=install.parent, env=env).split()))


def test_a_kernel_is_compiled_again_once_an_import_or_the_processor_changes(install):
    before = contents(install)
    lanes, hits = lanes_and_hits(install)
    assert hits == 0 and lanes_and_hits(install) == (lanes, 1)
    assert contents(install) == before  # so it may be read-only
    assert lanes_and_hits(install, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")[1] == 0
    assert lanes_and_hits(install) == (lanes, 1)
    with (install / "core" / "simd.py").open("a") as file:
        file.write("LANES = 77\n")
    assert lanes_and_hits(install) == (77, 0)


def scan(cache, out):
    done = run("scan", EXAMPLE, "--tf=CTCF", "--arch=kmer-cnn", "--out", out, env={"TFSCAN_CACHE": str(cache)})
    return [(out / name).read_bytes() for name in ("CTCF.bw", "CTCF.bed")], done.stderr


@pytest.mark.slow
def test_with_each_file_cut_to_half_the_next_run_is_right_and_mends_it(tmp_path):
    cache = tmp_path / "cache"
    expected, _ = scan(cache, tmp_path / "first")
    whole = contents(cache)
    kernels = [name for name in whole if name.startswith("kernels")]
    assert kernels and len(whole) - len(kernels) == 4
    # Kernels are independent of one another, while a genome's files are judged together.
    for number, names in enumerate([kernels, *([name] for name in whole if name not in kernels)]):
        for name in names:
            (cache / name).write_bytes(whole[name][: len(whole[name]) // 2])
        assert scan(cache, tmp_path / str(number))[0] == expected
        assert all((cache / name).stat().st_size > 0.9 * len(whole[name]) for name in names)


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_costs_only_a_warning(cnn, tmp_path):
    (tmp_path / "file").touch()  # since root may write in any folder
    found, messages = scan(tmp_path / "file" / "cache", tmp_path / "out")
    (result,) = tfscan.scan([EXAMPLE], [cnn], out=tmp_path / "expected")
    assert found[1] == result.files["bed"].read_bytes() != b""
    assert messages.count("Cannot write to the cache folder") == 1
