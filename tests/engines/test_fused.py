import logging
import os

import numpy as np
import pytest
import torch
from helpers import assert_matches_definition, assert_pass_under, example_sequence, lively_weights

import tfscan
from tfscan.core import dna
from tfscan.engines import choice
from tfscan.engines.hardware import Hardware
from tfscan.engines.torch import batched
from tfscan.networks.config import DeepD2VSizes, KmerCnnSizes, SharedSizes

triton = pytest.importorskip("triton")

from triton.backends.compiler import GPUTarget  # noqa: E402
from triton.runtime.jit import mangle_type  # noqa: E402

from tfscan.engines.torch.deepd2v_fused import (  # noqa: E402
    LAUNCH_OPTIONS,
    DeepD2VEngine,
)
from tfscan.engines.torch.deepd2v_triton import strand_logits  # noqa: E402
from tfscan.engines.torch.tables_triton import best_sums  # noqa: E402

UNEVEN_SIZES = DeepD2VSizes(kernels=(5, 2, 4), filters=(12, 20, 7), lstm=9, dense=40)
INTERPRETED = bool(os.environ.get("TRITON_INTERPRET"))
HARDWARE = Hardware("cpu" if INTERPRETED else "cuda", 1)

needs_a_device = pytest.mark.skipif(
    not INTERPRETED and not torch.cuda.is_available(), reason="without a GPU, a slow test runs it in the interpreter"
)


@needs_a_device
@pytest.mark.parametrize(("kind", "windows"), [("bundled", 29), ("uneven", 35)])  # a program takes 32
def test_the_kernel_matches_the_definition(kind, windows, deepd2v, random, monkeypatch):
    monkeypatch.setattr(batched, "batch_size", lambda *_: windows)
    sizes, weights = (
        (deepd2v.card.sizes, deepd2v.networks[0].weights)
        if kind == "bundled"
        else (UNEVEN_SIZES, lively_weights(UNEVEN_SIZES))
    )
    bases = dna.encode(example_sequence().encode())
    engine = choice.fused_engine(sizes, weights, HARDWARE)
    assert_matches_definition(engine, sizes, weights, bases, random.integers(len(bases) - 200, size=windows))


@needs_a_device
@pytest.mark.parametrize(
    "sizes",
    [
        KmerCnnSizes(k=2, filters=(70, 5), kernels=(3, 3), pool=12),  # its strands' pools differ
        SharedSizes(filters=(40, 8), kernels=(4, 1), pool=27, outputs=2),
    ],
)
def test_the_kernel_matches_the_definition_of_a_table_network(sizes, random, monkeypatch):
    monkeypatch.setattr(batched, "batch_size", lambda *_: 16)
    weights, bases = lively_weights(sizes), random.integers(4, size=900, dtype=np.uint8)
    starts = np.r_[0, 700, sizes.pool * random.integers(20, size=10), random.integers(700, size=9)]
    assert_matches_definition(choice.fused_engine(sizes, weights, HARDWARE), sizes, weights, bases, starts)


@needs_a_device
@pytest.mark.parametrize("score", ["joined", "alone"])
def test_the_kernel_matches_the_definition_of_a_matrix(score, monkeypatch):
    monkeypatch.setattr(batched, "batch_size", lambda *_: 16)
    (network,), bases = tfscan.matrix_models("CTCF", score)[0].networks, dna.encode(example_sequence().encode())
    engine = choice.fused_engine(network.sizes, network.weights, HARDWARE)
    assert_matches_definition(engine, network.sizes, network.weights, bases[66_900:67_600], np.arange(0, 500, 50))


@pytest.mark.slow
def test_the_kernel_in_tritons_interpreter():
    assert_pass_under({"TRITON_INTERPRET": "1"}, __file__, "-k", "matches_the_definition")


def compiled_for_an_h100(kernel, arguments, options):
    constants = {name: value for name, value in arguments.items() if name.isupper()}
    kinds = {name: "constexpr" if name in constants else mangle_type(arguments[name]) for name in kernel.arg_names}
    aligned = {(at,): [["tt.divisibility", 16]] for at, kind in enumerate(kinds.values()) if kind.startswith("*")}
    source = triton.compiler.ASTSource(kernel, kinds, constants, aligned)
    return triton.compile(source, GPUTarget("cuda", 90, 32), options)


def test_the_table_kernel_compiles_to_wide_loads_for_an_h100(cnn, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    engine = choice.fused_engine(cnn.networks[0].sizes, cnn.networks[0].weights, Hardware("cpu", 1))
    arguments = engine.arguments(engine.read(torch.zeros(200, dtype=torch.uint8)), torch.zeros(7, dtype=torch.int64))
    compiled = compiled_for_an_h100(best_sums, arguments, {"enable_fp_fusion": True})
    assert compiled.asm["cubin"] and "ld.global.v4" in compiled.asm["ptx"]


def test_the_kernel_compiles_to_tensor_core_code_for_an_h100(deepd2v, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    engine = DeepD2VEngine(deepd2v.card.sizes, deepd2v.networks[0].weights, "cpu", 1)
    arguments = engine.arguments(torch.zeros(200, dtype=torch.uint8), torch.zeros(1, dtype=torch.int64))
    compiled = compiled_for_an_h100(strand_logits, arguments, LAUNCH_OPTIONS)
    assert compiled.asm["cubin"]
    assert ".target sm_90" in compiled.asm["ptx"]
    assert "wgmma" in compiled.asm["ptx"]
    assert compiled.asm["ttgir"].count(".barrier") >= 4  # the interpreter is serial, and would not miss one
    assert compiled.metadata.shared <= 48 << 10  # what every GPU has


def fail(_):
    raise RuntimeError("Failed to find C compiler.\nMore lines")


@pytest.mark.parametrize(
    ("fault", "seconds", "name", "message"),
    [
        (lambda scores: scores, 1.2, "triton", ""),
        (lambda scores: scores, 2, "torch", "is slower than PyTorch"),
        (lambda scores: scores + 1e-3 * (np.arange(len(scores)) == 7), 1, "torch", "differs from PyTorch by 0.001"),
        (lambda scores: scores * np.nan, 1, "torch", "differs from PyTorch by nan"),
        (fail, 1, "torch", "cannot run here (RuntimeError: Failed to find C compiler.)"),
    ],
)
def test_the_kernel_is_used_only_if_right_and_not_slow(fault, seconds, name, message, deepd2v, monkeypatch, caplog):
    sizes, weights, hardware = deepd2v.card.sizes, deepd2v.networks[0].weights, Hardware("cpu", 2)
    stand_in = choice.open_engine(sizes, weights, hardware)
    monkeypatch.setattr(choice, "PROBE_WINDOWS", 10)
    monkeypatch.setattr(choice, "_ARE_SLOWER", {})
    monkeypatch.setattr(choice, "_seconds", lambda engine: seconds if engine.name == "triton" else 1)
    monkeypatch.setattr(DeepD2VEngine, "scores", lambda _, bases, starts: fault(stand_in.scores(bases, starts)))
    with caplog.at_level(logging.INFO, "tfscan"):
        assert choice.open_fused_engine(sizes, weights, hardware).name == name
    assert message in caplog.text
    assert len(caplog.records) == bool(message)
