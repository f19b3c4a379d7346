import numpy as np
import pytest
import torch
from helpers import assert_matches_definition, assert_pass_under, example_sequence, lively_weights

from tfscan.core import dna, simd
from tfscan.engines.choice import open_engine
from tfscan.engines.cpu import table_layer
from tfscan.engines.cpu.deepd2v_plan import Operation, operations_per_window
from tfscan.engines.engine import score_all
from tfscan.engines.hardware import Hardware
from tfscan.engines.torch.batched import TorchEngine, batch_size
from tfscan.networks.config import TABLE_STEPS, DeepD2VSizes, KmerCnnSizes, SharedSizes
from tfscan.networks.tables import rounded_tables

KERNEL_SIZES = [
    DeepD2VSizes(),
    DeepD2VSizes(kernels=(16, 3, 3)),
    DeepD2VSizes(kernels=(1, 1, 1), filters=(8, 8, 8), lstm=8, dense=8),
    DeepD2VSizes(kernels=(17, 9, 2), filters=(24, 8, 40), lstm=24, dense=64),
    DeepD2VSizes(kernels=(9, 24, 60), filters=(32, 64, 16)),  # each step reads more than a segment
    KmerCnnSizes(),
    KmerCnnSizes(kmer_stride=1, kernels=(17, 3), pool=10),
    KmerCnnSizes(k=6, kmer_stride=7, filters=(70, 33), kernels=(9, 5), pool=3, dense=40),
    KmerCnnSizes(k=1, kmer_stride=1, filters=(3, 4), kernels=(12, 1), pool=1, dense=5),
    KmerCnnSizes(k=4, kmer_stride=1024, kernels=(1, 1), pool=197),
    SharedSizes(outputs=40),
    SharedSizes(filters=(70, 8), table_step=4, outputs=3),
    SharedSizes(),  # its one screen reads only some of the filters
    SharedSizes(k=4, kmer_stride=2, filters=(33, 5), kernels=(9, 1), pool=7, dense=7),
    SharedSizes(k=1, kmer_stride=1, filters=(3, 40), kernels=(1, 1), pool=200, outputs=2),
]
OTHER_SIZES = [
    DeepD2VSizes(k=4, kernels=(7, 3, 3)),
    DeepD2VSizes(k=1, kernels=(9, 3, 3)),
    DeepD2VSizes(k=5, kmer_stride=3),
    DeepD2VSizes(k=2, kmer_stride=5, kernels=(4,), filters=(5,), pool=4),
    DeepD2VSizes(filters=(12, 16, 16)),
]


def kernel_for(model, threads=1):
    return open_engine(model.sizes, model.weights, Hardware("cpu", threads))


@pytest.mark.parametrize("sizes", KERNEL_SIZES + OTHER_SIZES)
def test_engines_match_the_definition(sizes, device, random):
    weights = lively_weights(sizes)
    assert {name: values.shape for name, values in weights.items()} == sizes.weight_shapes()
    bases, starts = random.integers(4, size=3000, dtype=np.uint8), np.r_[0, 2800, random.integers(2800, size=43)]
    chosen = open_engine(sizes, weights, Hardware(device, 2))
    assert (chosen.name == "numba") == (device == "cpu" and sizes in KERNEL_SIZES)
    for engine in (chosen, TorchEngine(sizes, weights, device, 2)):
        assert_matches_definition(engine, sizes, weights, bases, starts)
        assert engine.scores(bases, starts[:0]).shape == engine.scores(bases, starts[:1])[..., :0].shape


def test_engines_match_the_bundled_models_on_real_and_repetitive_dna(each_network, device):
    sizes, weights = each_network.sizes, each_network.weights
    repeats = "".join(unit * (240 // len(unit)) for unit in ("A", "C", "CG", "CA", "CCGCGAGGTGGCAG"))
    bases = dna.encode((repeats + example_sequence()).encode())
    chosen = open_engine(sizes, weights, Hardware(device, 2))
    assert chosen.name == ("numba" if device == "cpu" else "triton")
    every = np.arange(0, len(bases) - 200, 50)
    starts = np.r_[every[:300], every[np.atleast_2d(score_all(chosen, bases, every))[0].argsort()[-100:]]]
    for engine in (chosen, TorchEngine(sizes, weights, device, 2)):
        assert_matches_definition(engine, sizes, weights, bases, starts)


@pytest.mark.slow
@pytest.mark.parametrize("features", ["", "+avx512f,-sse3"])  # the second has AVX-512's lanes, but not its instructions
def test_the_kernels_are_right_on_a_processor_with_no_extensions(features):
    test = f"{__file__}::test_engines_match_the_bundled_models_on_real_and_repetitive_dna"
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    assert_pass_under(settings, test)


def test_large_weights_cannot_overflow_the_integer_sums(random):
    sizes = KmerCnnSizes()
    weights = lively_weights(sizes)
    weights["convolutions.0.weight"] *= 50
    weights["dense.weight"] /= 50
    engine, bases = open_engine(sizes, weights, Hardware("cpu", 1)), random.integers(4, size=5000, dtype=np.uint8)
    assert_matches_definition(engine, sizes, weights, bases, np.arange(0, 4800, 50))


@pytest.mark.parametrize(("highest", "kind"), [(510, np.uint8), (511, np.uint16)])
def test_tables_are_summed_in_bytes_only_where_that_is_exact(highest, kind, random):
    sizes = SharedSizes(filters=(64, 8), table_step=2, outputs=3)
    weights = lively_weights(sizes)
    weights["convolutions.0.weight"] /= 20
    tables = rounded_tables(sizes, weights)
    assert (tables.max(axis=1) - tables.min(axis=1)).sum(axis=0).min() > highest  # so some sums overflow
    weights["convolutions.0.bias"] = (highest - tables.max(axis=1).sum(axis=0)).astype(np.float32) / TABLE_STEPS
    assert table_layer.lay_out(sizes, tables, weights["convolutions.0.bias"] * TABLE_STEPS).tables.dtype == kind
    engine, bases = open_engine(sizes, weights, Hardware("cpu", 1)), random.integers(4, size=5000, dtype=np.uint8)
    assert_matches_definition(engine, sizes, weights, bases, np.arange(0, 4800, 50))


@pytest.mark.parametrize("stride", [1, 7, 50, 64, 100, 200, 333])
@pytest.mark.parametrize("sizes", KERNEL_SIZES[1:4] + KERNEL_SIZES[5:])
def test_work_shared_between_neighbours_changes_no_bit(sizes, stride, random):
    engine = open_engine(sizes, lively_weights(sizes), Hardware("cpu", 1))
    starts = np.delete(np.arange(23 * simd.LANES) * stride, [5, 70, 71])
    bases = random.integers(4, size=starts[-1] + 200, dtype=np.uint8)
    uneven = np.arange(len(starts)) * 201 + np.arange(len(starts)) % 2
    apart = np.zeros(uneven[-1] + 200, np.uint8)
    apart[uneven[:, None] + np.arange(200)] = dna.windows(bases, starts)
    assert engine.scores(bases, starts).tolist() == engine.scores(apart, uneven).tolist()


def test_strands_and_neighbours_share_their_convolutions(deepd2v):
    def look_ups_per_window(windows):
        return operations_per_window(deepd2v.card.sizes, windows, 50)[Operation.LOOK_UP]

    unshared = 2 * deepd2v.card.sizes.block_positions[0]
    assert look_ups_per_window(1) < 0.6 * unshared
    assert look_ups_per_window(16) < 0.3 * unshared


@pytest.mark.parametrize("kind", ["numba", "torch"])
def test_a_score_depends_on_its_window_alone(kind, each_network, random):
    sizes, weights = each_network.sizes, each_network.weights
    engine = kernel_for(each_network, 3) if kind == "numba" else TorchEngine(sizes, weights, "cpu", 2)
    bases, starts = dna.encode(example_sequence()[:5000].encode()), random.integers(4800, size=17)
    together = engine.scores(bases, starts)
    singly = [engine.scores(window, np.array([0])) for window in dna.windows(bases, starts)]
    assert together.tolist() == np.concatenate(singly, axis=-1).tolist()
    assert together.tolist() == score_all(engine, bases, starts).tolist()
    assert together.tolist() == engine.scores(dna.reverse_complement(bases), 4800 - starts).tolist()


@pytest.mark.parametrize("start", [-1, 101])
def test_the_kernels_never_read_outside_their_bases(each_network, start):
    with pytest.raises(ValueError, match="outside"):
        kernel_for(each_network).scores(np.zeros(300, np.uint8), np.array([start]))


def test_a_gpus_batch_follows_its_free_memory(monkeypatch):
    def batch(free_bytes):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free_bytes, 80 << 30))
        return batch_size("cuda", 1 << 20)

    assert [batch(free) for free in (0, 1 << 30, 3 << 30, 80 << 30)] == [1, 32, 64, 1024]
