from types import SimpleNamespace

import numpy as np

from tfscan.training.examples import Examples, NegativePools, Windows
from tfscan.training.recipes import ScanningRecipe


def windows_of(*texts):
    return Windows.from_bare(np.array([np.resize(np.uint8(text), 200) for text in texts]))


def gc_share(rows):
    return np.isin(rows, [1, 2]).mean(axis=1)


def test_the_background_that_scores_highest_becomes_the_hard_negatives(random):
    at_only, half_gc, gc_only = [0, 3], [0, 1], [1, 2]
    pools = NegativePools(matched=windows_of(half_gc), background=windows_of(*[at_only] * 48, gc_only, gc_only))
    likes_gc = SimpleNamespace(
        workers=1, windows_per_call=9, scores=lambda bases, at: np.isin(bases[at], gc_only) * 1.0
    )
    recipe = ScanningRecipe(Examples(windows_of(at_only), pools.matched), pools, 100, 2, random)

    rows, labels = next(recipe.batches())
    assert labels.tolist() == [True] * 32 + [False] * (64 + 32 + 32)
    assert gc_share(rows[:32]).max() < 0.2
    assert abs(gc_share(rows[32:96]) - 0.5).max() < 0.1
    assert gc_share(rows[-32:]).max() < 0.6

    recipe.review(likes_gc, 20)
    rows, _ = next(recipe.batches())
    assert gc_share(rows[-32:]).min() > 0.8
