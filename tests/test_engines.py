import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import as_text, defined_scores, example_sequence

from tfscan import dna
from tfscan.engines.deepd2v_cpu import CpuEngine
from tfscan.engines.deepd2v_folded import FoldedDeepD2V, full_precision
from tfscan.engines.deepd2v_torch import TorchEngine
from tfscan.engines.engine import open_engine, score_all
from tfscan.engines.hardware import Hardware, choose_hardware
from tfscan.errors import TfscanError, UsageError
from tfscan.models.deepd2v import DeepD2V, combined_strand, sentences
from tfscan.models.sizes import Sizes

KERNEL_SIZES = [
    Sizes(),
    Sizes(kernels=(16, 3, 3)),
    Sizes(kernels=(1, 1, 1), filters=(8, 8, 8), lstm=8, dense=8),
    Sizes(kernels=(17, 9, 2), filters=(24, 8, 40), lstm=24, dense=64),
    Sizes(kernels=(9, 24, 60), filters=(32, 64, 16)),  # each step reads more than a segment
]
OTHER_SIZES = [
    Sizes(k=4, kernels=(7, 3, 3)),
    Sizes(k=1, kernels=(9, 3, 3)),
    Sizes(k=5, kmer_stride=3),
    Sizes(k=2, kmer_stride=5, kernels=(4,), filters=(5,), pool=4),
    Sizes(filters=(12, 16, 16)),
]


def lively_weights(sizes):
    """Random weights, large enough for the scores to vary far more than the tolerance."""
    torch.manual_seed(0)
    return {name: values * np.float32(2.5) for name, values in DeepD2V(sizes).weights().items()}


def assert_matches_definition(engine, sizes, weights, bases, starts):
    expected = defined_scores(sizes, weights, dna.windows(bases, starts))
    assert np.ptp(expected) > 0.02
    np.testing.assert_allclose(engine.scores(bases, starts), expected, atol=1e-3, rtol=0)


def test_the_combined_strand_is_the_papers():
    window = torch.tensor(dna.encode(b"AACG"))[None]
    assert as_text(combined_strand(window)[0].numpy()) == "AACG" + "TTGC" + "GCAA" + "CGTT"
    words = sentences(torch.tensor(dna.encode(b"AGCCT" + b"A" * 195))[None], Sizes())
    assert words.shape == (1, 798)
    assert words[0, :3].tolist() == [int("021", 4), int("211", 4), int("113", 4)]


@pytest.mark.parametrize("sizes", KERNEL_SIZES + OTHER_SIZES)
def test_engines_match_the_definition(sizes, device, random):
    weights = lively_weights(sizes)
    assert {name: values.shape for name, values in weights.items()} == sizes.weight_shapes()
    bases, starts = random.integers(4, size=3000, dtype=np.uint8), np.r_[0, 2800, random.integers(2800, size=43)]
    chosen = open_engine(sizes, weights, Hardware(device, 2))
    assert chosen.name == ("numba" if device == "cpu" and sizes in KERNEL_SIZES else "torch")
    for engine in (chosen, TorchEngine(sizes, weights, device, 2)):
        assert_matches_definition(engine, sizes, weights, bases, starts)
        assert engine.scores(bases, starts[:0]).shape == (0,)


def test_engines_match_the_bundled_model_on_real_and_repetitive_dna(ctcf, device):
    sizes, weights = ctcf.card.sizes, ctcf.weights
    repeats = "".join(unit * (240 // len(unit)) for unit in ("A", "C", "CG", "CA", "CCGCGAGGTGGCAG"))
    bases = dna.encode((repeats + example_sequence()).encode())
    kernel = CpuEngine(sizes, weights, 2)
    every = np.arange(0, len(bases) - 200, 50)
    starts = np.r_[every[:200], every[score_all(kernel, bases, every).argsort()[-200:]]]
    for engine in (kernel, TorchEngine(sizes, weights, device, 2)):
        assert_matches_definition(engine, sizes, weights, bases, starts)


def test_the_kernel_is_right_without_wide_vectors(tmp_path):
    test = f"{__file__}::test_engines_match_the_bundled_model_on_real_and_repetitive_dna"
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = f"import pytest, tfscan.engines.simd as s; assert s.LANES == 8; exit(pytest.main(['-q', {test!r}]))"
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | settings, capture_output=True, cwd=Path(__file__).parent
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("kind", ["numba", "torch"])
def test_a_score_depends_on_its_window_alone(kind, ctcf, random):
    sizes, weights = ctcf.card.sizes, ctcf.weights
    engine = CpuEngine(sizes, weights, 3) if kind == "numba" else TorchEngine(sizes, weights, "cpu", 2)
    bases, starts = dna.encode(example_sequence()[:5000].encode()), random.integers(4800, size=37)
    together = engine.scores(bases, starts)
    assert together.tolist() == [engine.scores(window, np.array([0]))[0] for window in dna.windows(bases, starts)]
    assert together.tolist() == score_all(engine, bases, starts).tolist()
    assert together.tolist() == engine.scores(dna.reverse_complement(bases), 4800 - starts).tolist()


@pytest.mark.parametrize("start", [-1, 101])
def test_the_kernel_never_reads_outside_its_bases(ctcf, start):
    with pytest.raises(ValueError, match="outside"):
        CpuEngine(ctcf.card.sizes, ctcf.weights, 1).scores(np.zeros(300, np.uint8), np.array([start]))


@pytest.mark.parametrize("sizes", [Sizes(kernels=(17, 3, 3)), Sizes(k=4, kmer_stride=2)])
def test_training_through_the_tables_has_the_definitions_gradients(sizes, random):
    windows = torch.tensor(random.integers(4, size=(8, 200), dtype=np.uint8))
    plain, folded = (kind.from_weights(sizes, lively_weights(sizes)).double() for kind in (DeepD2V, FoldedDeepD2V))
    for network in (plain, folded):
        network(windows).square().sum().backward()
    assert plain.convolutions[0].weight.grad.abs().max() > 1e-3
    for expected, found in zip(plain.parameters(), folded.parameters(), strict=True):
        torch.testing.assert_close(found.grad, expected.grad)


@pytest.mark.parametrize(
    "changes", [{"k": 0}, {"k": 9}, {"kernels": (3, 3)}, {"kernels": (3, 3, 300)}, {"lstm": 0}, {"pool": 10}]
)
def test_impossible_shapes_are_refused(changes):
    with pytest.raises(UsageError):
        Sizes(**changes)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_auto_takes_the_cpu_and_cuda_is_an_error():
    assert choose_hardware("auto", 3) == Hardware("cpu", 3)
    with pytest.raises(TfscanError, match="--device cpu"):
        choose_hardware("cuda")


def test_full_precision_is_for_the_block_alone():
    def settings():
        return torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32

    torch.set_float32_matmul_precision("high")
    try:
        with full_precision("cuda"):
            assert settings() == ("highest", False)
        assert settings() == ("high", True)
    finally:
        torch.set_float32_matmul_precision("highest")
