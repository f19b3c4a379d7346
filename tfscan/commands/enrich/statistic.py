"""How much more often the peaks than the background stand out for a factor, beyond what all factors share.

Open DNA scores highly for every head. So the bundled heads' mean is a covariate, as GC, CpG and width are: the two
sets are weighted to agree in those, and a head's score counts by what they leave unexplained.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.stats import false_discovery_control, norm
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PolynomialFeatures

from tfscan.core.arrays import Flags, Floats, Ints, Numbers

HIT_SHARE = 0.05  # of the background


class Comparison(NamedTuple):
    """With a value for each head."""

    log2_odds_ratio: Numbers
    low: Numbers
    high: Numbers
    peak_share: Numbers
    background_share: Numbers
    p_value: Numbers
    q_value: Numbers


def covariates(contents: Numbers, widths: Ints, library: Floats) -> Numbers:
    """From (intervals, kinds) contents and the bundled heads' (intervals, heads) logits."""
    own = np.column_stack([contents, np.log(widths), _standardised(library).mean(axis=1)])
    return np.asarray(PolynomialFeatures(2).fit_transform(_standardised(own)))


def _standardised(columns: Floats | Numbers) -> Numbers:
    """One that is constant becomes 0."""
    return np.asarray((columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-6))


def balancing_weights(terms: Numbers, is_peak: Flags) -> Numbers:
    """Overlap weights: each interval counts by its chance of being in the other set. Each set's add up to 1."""
    chances = LogisticRegression(solver="newton-cholesky").fit(terms[:, 1:], is_peak).predict_proba(terms[:, 1:])
    weights = np.where(is_peak, chances[:, 0], chances[:, 1])
    return np.asarray(weights / np.where(is_peak, weights[is_peak].sum(), weights[~is_peak].sum()))


def effective_size(weights: Numbers) -> float:
    return float(1 / (weights**2).sum())


def compare(
    logits: Floats, library: Floats, terms: Numbers, weights: Numbers, is_peak: Flags, blocks: Ints
) -> Comparison:
    """Intervals of one of the `blocks` may depend on each other."""
    # Where many heads depart from the mean, it says less that one does.
    spread = np.sqrt((_standardised(_unexplained(library, terms, weights)) ** 2).mean(axis=1)) + 1e-6
    hits = np.column_stack([_hits(own / spread, weights, is_peak) for own in _unexplained(logits, terms, weights).T])

    shares, variance, influence = [], np.zeros(hits.shape[1]), np.empty(hits.shape, np.float32)
    by_chance = 0.0
    for members, sign in ((is_peak, 1), (~is_peak, -1)):
        own, size = weights[members], effective_size(weights[members])
        shares.append(share := (size * (own @ hits[members]) + 0.5) / (size + 1))  # never quite 0 or 1
        variance += 1 / (size * share * (1 - share))
        by_chance += 1 / (size * HIT_SHARE * (1 - HIT_SHARE))
        influence[members] = sign * own[:, None] * (hits[members] - share) / (share * (1 - share))
    by_block = coo_array((np.ones(len(blocks), np.float32), (blocks, np.arange(len(blocks))))).tocsr() @ influence
    error = np.sqrt(np.maximum(variance, (by_block.astype(float) ** 2).sum(axis=0)))
    effect = np.log(shares[0] / (1 - shares[0])) - np.log(shares[1] / (1 - shares[1]))
    # A small set's own error shrinks just when it has a few hits by chance.
    p_values = norm.sf(effect / error.clip(np.sqrt(by_chance)))
    bits, margin = effect / np.log(2), 1.96 * error / np.log(2)
    return Comparison(
        bits, bits - margin, bits + margin, shares[0], shares[1], p_values, false_discovery_control(p_values)
    )


def _unexplained(logits: Floats, terms: Numbers, weights: Numbers) -> Floats:
    """By weighted least squares. The sums go head by head, so that one's result does not depend on its company."""
    solver = np.linalg.pinv(terms.T @ (terms * weights[:, None]), rcond=1e-10) @ (terms.T * weights)
    return np.column_stack([(own - terms @ (solver @ own)).astype(np.float32) for own in logits.T])


def _hits(scores: Floats, weights: Numbers, is_peak: Flags) -> Flags:
    least = np.quantile(scores[~is_peak], 1 - HIT_SHARE, weights=weights[~is_peak], method="inverted_cdf")
    hits: Flags = scores > least
    return hits
