from itertools import product

import numpy as np
import pytest
from helpers import best_match_pvalues, example_sequence

from tfscan.core import dna
from tfscan.pwm import jaspar
from tfscan.pwm.matching import MatchFinder
from tfscan.pwm.matrix import Pwm
from tfscan.pwm.similarity import MotifStack, similarity


def test_p_values_and_thresholds_are_those_of_counting_every_word():
    pwm = Pwm(jaspar.by_id("MA0147.4").counts)
    words = np.array(list(product(range(4), repeat=len(pwm))))
    scores = np.sort(pwm.steps[np.arange(len(pwm)), words].sum(axis=1))
    shares = 1 - np.searchsorted(scores, scores) / len(scores)
    np.testing.assert_allclose(pwm.pvalues(scores[-100:]), shares[-100:])
    assert [pwm.match_score(p) for p in (1e-3, 2e-4)] == [scores[shares <= p].min() for p in (1e-3, 2e-4)]
    assert pwm.match_score(1e-9) == scores.max()


@pytest.mark.parametrize("order", ["grid", "every base", "shuffled"])
def test_each_window_gets_its_best_match_near_the_centre(order, random):
    bases = dna.encode(f"{example_sequence()[:30_000]}N{example_sequence()[30_000:60_000]}".encode())
    starts = {
        "grid": np.arange(1, len(bases) - 199, 50),
        "every base": np.arange(29_000, 31_000),
        "shuffled": random.integers(len(bases) - 199, size=1000),
    }[order]
    starts = starts[dna.scorable(bases, starts)]
    # Odd and even widths, one too short for its p-value, and more strands than one vector holds.
    pwms = [Pwm(entry.counts) for entry in (*jaspar.core_of("vertebrates")[:36], jaspar.by_id("MA1930"))]
    limits = [2e-4, 1e-3] * 18 + [2e-4]
    found = MatchFinder(pwms, limits).strengths(bases, starts)
    for pwm, limit, strengths in zip(pwms, limits, found, strict=True):
        pvalues = best_match_pvalues(pwm, dna.windows(bases, starts))
        expected = np.where(pvalues <= max(limit, pwm.tail[0]), -np.log10(pvalues), 0)
        np.testing.assert_allclose(strengths, expected, atol=1e-5)
    assert 0.02 < (found > 0).mean() < 0.3 and any(pwm.tail[0] > 2e-4 for pwm in pwms[::2])


def test_a_stack_gives_each_motifs_similarity_on_its_better_strand():
    motifs = [entry.counts for entry in jaspar.core_of("insects")[:30]]
    for query in (motifs[3][::-1, ::-1], jaspar.by_id("MA1930").counts):
        expected = [similarity(query, motif) for motif in motifs]
        np.testing.assert_allclose(MotifStack(motifs).similarities(query), expected, atol=1e-5)
    assert similarity(motifs[3], motifs[3][::-1, ::-1]) == pytest.approx(1)
