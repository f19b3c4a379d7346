import os
from functools import partial

import pytest
import torch

from tfscan.core.errors import TfscanError
from tfscan.engines import hardware
from tfscan.engines.hardware import Hardware, choose_hardware
from tfscan.engines.torch.settings import full_precision
from tfscan.scoring.cost import hardware_for
from tfscan.training.steps import repeatable


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_auto_takes_the_cpu_and_cuda_is_an_error():
    assert choose_hardware("auto", 3) == Hardware("cpu", 3)
    with pytest.raises(TfscanError, match="--device cpu"):
        choose_hardware("cuda")


@pytest.fixture
def gpus(monkeypatch):
    """Two that work. Gives those that were chosen."""
    chosen = []
    monkeypatch.setattr(hardware, "_has_nvidia_driver", lambda: True)
    monkeypatch.setattr(hardware, "free_gpu_memory", lambda: 8 << 30)
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    return chosen


def busy(*_, **__):
    raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable\nCompile with...")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ((torch, "ones", busy), "busy or unavailable"),
        ((hardware, "free_gpu_memory", lambda: 10**8), "full, with 100 MB free"),
        ((torch.cuda, "is_available", lambda: False), "needs a CUDA build"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_passed_over_with_the_reason(fault, cause, gpus, monkeypatch, caplog):
    assert choose_hardware("auto", 1) == Hardware("cuda", 1) and not gpus
    monkeypatch.setattr(*fault)
    assert choose_hardware("auto", 1) == Hardware("cpu", 1)
    assert cause in caplog.text
    with pytest.raises(TfscanError, match=cause):
        choose_hardware("cuda")


def test_auto_starts_a_gpu_only_for_work_that_outlasts_the_start(gpus, ctcf, deepd2v):
    work = [([ctcf], 1e6, 2), ([ctcf], 6e7, 2), ([ctcf], 6e7, 64), ([deepd2v], 2e6, 2)]
    assert [hardware_for(models, windows, "auto", threads).device for models, windows, threads in work] == [
        "cpu",
        "cuda",
    ] * 2
    assert hardware_for([ctcf], 1, "cuda", 2).device == "cuda"


def test_processes_take_the_gpus_in_turn(gpus):
    for seat in range(3):
        choose_hardware("cuda", 1, lambda seat=seat: seat)
    assert gpus == [0, 1, 0]


@pytest.mark.parametrize(
    ("files", "openmp", "threads"),
    [
        ({"cpu.max": "max 100000"}, "", 64),
        ({"cpu.max": "250000 100000"}, "", 3),
        ({"jobs/7/cpu.max": "800000 100000", "jobs/cpu.max": "50000 100000"}, "", 1),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, "6", 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, "6,2", 6),
        ({}, "0", 64),
    ],
)
def test_the_default_threads_keep_to_quotas_and_omp_num_threads(files, openmp, threads, tmp_path, monkeypatch):
    for name, text in (files | {"own": "0::/jobs/7\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(hardware, "CGROUPS", tmp_path)
    monkeypatch.setattr(hardware, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert choose_hardware("cpu").threads == threads
    assert choose_hardware("cpu", 9).threads == 9


def precisions():
    backends = torch.backends
    return [level.fp32_precision for level in (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn)]


@pytest.mark.parametrize(
    ("holder", "name", "value"),
    [
        (torch.backends, "fp32_precision", "tf32"),
        (torch.backends.cudnn.conv, "fp32_precision", "ieee"),
        (torch.backends.cuda.matmul, "allow_tf32", True),
    ],
)
def test_full_precision_is_for_the_block_alone_however_the_caller_set_its_own(holder, name, value, request):
    request.addfinalizer(partial(setattr, holder, name, getattr(holder, name)))
    setattr(holder, name, value)
    before = precisions()
    with full_precision("cuda"):
        assert precisions() == ["ieee"] * 3 != before
    assert precisions() == before and getattr(holder, name) == value


def test_training_leaves_torch_as_it_was(device):
    def state():
        generator = torch.get_rng_state().tolist()
        return generator, torch.get_num_threads(), torch.get_deterministic_debug_mode(), precisions(), dict(os.environ)

    before, draws = state(), []
    for _ in range(2):
        with repeatable(Hardware(device, torch.get_num_threads() + 1), 5):
            draws.append(torch.rand(3, device=device).tolist())
    assert state() == before and draws[0] == draws[1]
