"""Test whether peaks score highly for a factor more often than the background, beyond what all factors share.

Open chromatin scores highly for every head. So the bundled heads' mean is a covariate, as GC, CpG and width are: the
two sets are weighted to agree in those, and only the residual of a head's score counts.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.stats import false_discovery_control, norm
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PolynomialFeatures

from tfscan.core.arrays import Flags, Floats, Ints, Numbers

HIT_SHARE = 0.05  # a hit scores higher than all but this share of the background


class Comparison(NamedTuple):
    """The statistics of peaks against background, with a value per head in each field."""

    log2_odds_ratio: Numbers
    low: Numbers
    high: Numbers
    peak_share: Numbers
    background_share: Numbers
    p_value: Numbers
    q_value: Numbers


def covariates(contents: Numbers, widths: Ints, library: Floats) -> Numbers:
    """Build quadratic terms from (intervals, kinds) contents, widths and bundled heads' (intervals, heads) logits."""
    columns = np.column_stack([contents, np.log(widths), _standardised(library).mean(axis=1)])
    return np.asarray(PolynomialFeatures(2).fit_transform(_standardised(columns)))


def _standardised(columns: Floats | Numbers) -> Numbers:
    """Scale each column to mean 0 and variance 1. A constant column becomes 0."""
    return np.asarray((columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-6))


def balancing_weights(terms: Numbers, is_peak: Flags) -> Numbers:
    """Return overlap weights: an interval's probability of being in the other set, scaled to sum to 1 in each set."""
    chances = LogisticRegression(solver="newton-cholesky").fit(terms[:, 1:], is_peak).predict_proba(terms[:, 1:])
    weights = np.where(is_peak, chances[:, 0], chances[:, 1])
    return np.asarray(weights / np.where(is_peak, weights[is_peak].sum(), weights[~is_peak].sum()))


def effective_size(weights: Numbers) -> float:
    return float(1 / (weights**2).sum())


def compare(
    logits: Floats, library: Floats, terms: Numbers, weights: Numbers, is_peak: Flags, blocks: Ints
) -> Comparison:
    """Compare each head's share of hits in peaks and background. Errors allow for dependence within `blocks`."""
    # In an interval where many heads have large residuals, one head's large residual means less.
    spread = np.sqrt((_standardised(_unexplained(library, terms, weights)) ** 2).mean(axis=1)) + 1e-6
    hits = np.column_stack(
        [_hits(residuals / spread, weights, is_peak) for residuals in _unexplained(logits, terms, weights).T]
    )

    shares, variance, influence = [], np.zeros(hits.shape[1]), np.empty(hits.shape, np.float32)
    by_chance = 0.0
    for members, sign in ((is_peak, 1), (~is_peak, -1)):
        set_weights, size = weights[members], effective_size(weights[members])
        shares.append(share := (size * (set_weights @ hits[members]) + 0.5) / (size + 1))  # never quite 0 or 1
        variance += 1 / (size * share * (1 - share))
        by_chance += 1 / (size * HIT_SHARE * (1 - HIT_SHARE))
        influence[members] = sign * set_weights[:, None] * (hits[members] - share) / (share * (1 - share))
    by_block = coo_array((np.ones(len(blocks), np.float32), (blocks, np.arange(len(blocks))))).tocsr() @ influence
    error = np.sqrt(np.maximum(variance, (by_block.astype(float) ** 2).sum(axis=0)))
    effect = np.log(shares[0] / (1 - shares[0])) - np.log(shares[1] / (1 - shares[1]))
    # A small set's estimated error shrinks just when it has a few hits by chance, so the null's error is a floor.
    p_values = norm.sf(effect / error.clip(np.sqrt(by_chance)))
    bits, margin = effect / np.log(2), 1.96 * error / np.log(2)
    return Comparison(
        bits, bits - margin, bits + margin, shares[0], shares[1], p_values, false_discovery_control(p_values)
    )


def _unexplained(logits: Floats, terms: Numbers, weights: Numbers) -> Floats:
    """Return weighted least-squares residuals. Heads are fitted one by one, so that none depends on the others."""
    solver = np.linalg.pinv(terms.T @ (terms * weights[:, None]), rcond=1e-10) @ (terms.T * weights)
    return np.column_stack(
        [(head_logits - terms @ (solver @ head_logits)).astype(np.float32) for head_logits in logits.T]
    )


def _hits(scores: Floats, weights: Numbers, is_peak: Flags) -> Flags:
    least = np.quantile(scores[~is_peak], 1 - HIT_SHARE, weights=weights[~is_peak], method="inverted_cdf")
    hits: Flags = scores > least
    return hits
