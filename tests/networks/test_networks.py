import numpy as np
import pytest
import torch
from helpers import DEFINITIONS, defined_scores, lively_weights
from torch.nn import functional

from tfscan.core import dna
from tfscan.core.errors import UsageError
from tfscan.engines.torch.folded import FOLDED
from tfscan.networks.config import TABLE_STEPS, DeepD2VSizes, KmerCnnSizes
from tfscan.networks.deepd2v import DeepD2V, combined_strand
from tfscan.networks.kmer_cnn import KmerCnn


def test_the_combined_strand_is_the_papers():
    window = torch.tensor(dna.encode(b"AACG"))[None]
    assert dna.decode(combined_strand(window)[0].numpy()) == "AACG" + "TTGC" + "GCAA" + "CGTT"
    words = DeepD2V.sentences(torch.tensor(dna.encode(b"AGCCT" + b"A" * 195))[None], DeepD2VSizes())
    assert words.shape == (1, 798)
    assert words[0, :3].tolist() == [int("021", 4), int("211", 4), int("113", 4)]


def test_kmer_cnns_tables_are_a_convolution_over_word_vectors_but_for_rounding(random):
    sizes = KmerCnnSizes()
    network = KmerCnn.from_weights(sizes, lively_weights(sizes))
    words = KmerCnn.sentences(torch.tensor(random.integers(4, size=(5, 200), dtype=np.uint8)), sizes)
    sums = functional.conv1d(network.embedding(words).transpose(1, 2), network.convolutions[0].weight, dilation=3)
    assert sums.shape == (10, 32, 177)
    found = network.best_matches(words)
    torch.testing.assert_close(found, functional.max_pool1d(sums[:, :, 1:176], 25), atol=8 * 0.5 / TABLE_STEPS, rtol=0)
    assert torch.equal(found * TABLE_STEPS, (found * TABLE_STEPS).round())


def test_kmer_cnn_is_the_same_on_both_strands_whatever_its_weights(random):
    sizes, windows = KmerCnnSizes(), random.integers(4, size=(20, 200), dtype=np.uint8)
    weights = lively_weights(sizes)
    given, other = (defined_scores(sizes, weights, each) for each in (windows, dna.reverse_complement(windows)))
    assert np.ptp(given) > 0.1
    np.testing.assert_allclose(given, other, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    "sizes",
    [
        DeepD2VSizes(kernels=(17, 3, 3)),
        DeepD2VSizes(k=4, kmer_stride=2, filters=(20, 7), kernels=(4, 3), pool=3, lstm=6),
        KmerCnnSizes(),
        KmerCnnSizes(k=2, kmer_stride=1, filters=(5, 7), kernels=(11, 2), pool=10),
    ],
)
@pytest.mark.parametrize(
    ("precision", "tolerance"),
    [pytest.param(torch.float32, 1e-3, id="numba"), pytest.param(torch.float64, 1e-7, id="torch")],
)
def test_training_through_the_tables_has_the_definitions_gradients(sizes, precision, tolerance, random):
    windows = torch.tensor(random.integers(4, size=(35, 200), dtype=np.uint8))
    kinds = (DEFINITIONS[sizes.architecture], FOLDED[sizes.architecture])
    plain, folded = (kind.from_weights(sizes, lively_weights(sizes)).to(precision) for kind in kinds)
    for network in (plain, folded):
        network(windows).square().sum().backward()
    assert plain.convolutions[0].weight.grad.abs().max() > 1e-3
    for expected, found in zip(plain.parameters(), folded.parameters(), strict=True):
        if expected.requires_grad:
            torch.testing.assert_close(found.grad, expected.grad, rtol=0, atol=tolerance * expected.grad.abs().max())


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        (DeepD2VSizes, {"k": 0}),
        (DeepD2VSizes, {"k": 9}),
        (DeepD2VSizes, {"kernels": (3, 3)}),
        (DeepD2VSizes, {"kernels": (3, 3, 300)}),
        (DeepD2VSizes, {"lstm": 0}),
        (DeepD2VSizes, {"pool": 10}),
        (KmerCnnSizes, {"filters": (8, 8, 8), "kernels": (3, 3, 3)}),
        (KmerCnnSizes, {"kernels": (70, 1)}),
        (KmerCnnSizes, {"kernels": (8, 8)}),
        (KmerCnnSizes, {"pool": 0}),
    ],
)
def test_impossible_shapes_are_refused(kind, changes):
    with pytest.raises(UsageError):
        kind(**changes)
