from types import SimpleNamespace

import numpy as np
import torch

from tfscan.core import dna
from tfscan.datasets.examples import Examples, NegativePools, Windows
from tfscan.networks.config import KmerCnnSizes
from tfscan.networks.kmer_cnn import KmerCnn
from tfscan.training.muon import Muon
from tfscan.training.recipes import ScanningRecipe
from tfscan.training.seeding import seed_filters


def windows_of(*texts):
    return Windows.from_bare(np.array([np.resize(np.uint8(text), 200) for text in texts]))


def gc_share(rows):
    return np.isin(rows, [1, 2]).mean(axis=1)


def test_the_background_that_scores_highest_becomes_the_hard_negatives(random):
    at_only, half_gc, gc_only = [0, 3], [0, 1], [1, 2]
    pools = NegativePools(matched=windows_of(half_gc), background=windows_of(*[at_only] * 48, gc_only, gc_only))
    likes_gc = SimpleNamespace(
        workers=1, windows_per_call=9, scores=lambda bases, at: np.isin(bases[at], gc_only) * 40.0 - 20
    )
    recipe = ScanningRecipe(Examples(windows_of(at_only), pools.matched), pools, 100, 2, random)

    rows, labels = next(recipe.batches())
    assert labels.tolist() == [True] * 32 + [False] * (64 + 32 + 32)
    assert gc_share(rows[:32]).max() < 0.25
    assert abs(gc_share(rows[32:96]) - 0.5).max() < 0.15
    assert gc_share(rows[-32:]).max() < 0.65

    recipe.review(likes_gc, 20)
    rows, _ = next(recipe.batches())
    assert gc_share(rows[-32:]).min() > 0.8


def test_a_seeded_filter_fires_on_the_planted_motif_and_then_on_the_rarer_one(random):
    bound, unbound = random.integers(4, size=(2, 400, 200), dtype=np.uint8)
    bound[:250, 95:106], bound[250:, 90:98] = dna.encode(b"TCACTTTTACG"), dna.encode(b"GGGCGAAT")
    for sizes in (KmerCnnSizes(), KmerCnnSizes(k=2, kmer_stride=1, kernels=(15, 3))):
        network = KmerCnn(sizes)
        seed_filters(network, Windows.from_bare(bound), Windows.from_bare(unbound), random)
        common, rare, neither = (
            network.best_matches(network.sentences(torch.tensor(rows), sizes)).view(2, len(rows), 32, -1).amax((0, 3))
            for rows in (bound[:250], bound[250:], unbound)
        )
        assert common[:, 0].min() > neither[:, 0].quantile(0.99)
        assert rare[:, 1].min() > neither[:, 1].quantile(0.9)


def test_muon_moves_a_matrix_as_torchs_own_does():
    torch.manual_seed(0)
    start, gradients = torch.randn(8, 30), torch.randn(3, 8, 30) * torch.logspace(0, -1, 8)[:, None]
    own, theirs = (start.view(shape).clone().requires_grad_() for shape in ((8, 10, 3), (8, 30)))
    optimisers = (
        Muon([own], lr=0.1, weight_decay=0.1),
        torch.optim.Muon([theirs], 0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in gradients:
        for weight, optimiser in zip((own, theirs), optimisers, strict=True):
            weight.grad = gradient.view_as(weight).clone()
            optimiser.step()
    assert (own.view_as(theirs) - theirs).norm() < 0.03 * (theirs - start).norm()
