"""Make a trained shared network ready to scan: an output and a screen for each factor, and a cheaper first layer.

A screen is a cheap linear estimate of a factor's score, from a few first-layer filters. Only windows whose screen
passes the gate go through the rest of the network.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch

from tfscan.core.arrays import Floats, Ints, Numbers
from tfscan.datasets.examples import Labelled
from tfscan.datasets.from_experiments import Study
from tfscan.datasets.labels import BOUND
from tfscan.engines.choice import open_engine
from tfscan.engines.engine import score_all
from tfscan.engines.hardware import Hardware
from tfscan.engines.torch.folded import FoldedShared
from tfscan.models.model import TrainedNetwork
from tfscan.networks.config import GATES, TABLE_STEPS, SharedSizes
from tfscan.networks.tables import fits_bytes, highest_outputs, rounded_tables
from tfscan.training.assess import choose_gate
from tfscan.training.steps import repeatable

COARSEST_STEP = 4
SCREEN_FILTERS = 32
PASSED_TIMES = 2  # a screen passes this many times as many windows as the gate of a cascade
POOL = 300_000  # background windows
# A screen is fitted to its factor's peaks and to the pool. DRAWS maps a top-scoring share of the pool to a sample size.
PEAKS = 1000
DRAWS = {1: 2000, 0.1: 3000, 0.007: 2500}
RIDGE = 1e-3
BATCH = 500


def coarsened(sizes: SharedSizes, weights: Mapping[str, Floats]) -> SharedSizes:
    """Choose the finest table step that lets the CPU sum in bytes, which is twice as fast, unless it is too coarse."""
    choices = (replace(sizes, table_step=step) for step in range(1, COARSEST_STEP + 1))
    return next((choice for choice in choices if fits_bytes(choice, _highest(choice, weights))), sizes)


def pruned(sizes: SharedSizes, weights: Mapping[str, Floats]) -> tuple[SharedSizes, dict[str, Floats]]:
    """Remove first-layer filters that no DNA can activate. Weight decay silences those that training does not use."""
    (first, second), dense = sizes.filters, sizes.dense
    highest = _highest(sizes, weights)
    kept = np.flatnonzero((highest > 0) | (highest == highest.max()))
    matches = np.r_[kept, first + kept]
    inputs = {
        "convolutions.1.weight": kept,
        "dense.weight": np.r_[matches, 2 * first : 2 * (first + second)],
        "output.weight": np.r_[:dense, dense + kept],
        "screen.weight": matches,
    }
    smaller = {name: weights[name][kept] for name in ("convolutions.0.weight", "convolutions.0.bias")}
    smaller |= {name: weights[name].take(columns, axis=1) for name, columns in inputs.items()}
    return replace(sizes, filters=(len(kept), second)), {**weights, **smaller}


def _highest(sizes: SharedSizes, weights: Mapping[str, Floats]) -> Floats:
    return highest_outputs(rounded_tables(sizes, weights), weights["convolutions.0.bias"] * TABLE_STEPS)


def add_screens(
    study: Study, sizes: SharedSizes, weights: Mapping[str, Floats], hardware: Hardware, random: np.random.Generator
) -> TrainedNetwork:
    """Give each factor one output, the mean of its experiments' logits, and fit a screen and a gate to it."""
    sizes = replace(sizes, outputs=len(study.factors))
    by_factor = {
        name: np.stack([values[factor.sources].mean(axis=0) for factor in study.factors])
        for name, values in weights.items()
        if name in sizes.by_output
    }
    weights = unscreened({**weights, **by_factor})
    weights["screen.weight"], weights["screen.bias"] = _fit_screens(study, sizes, weights, hardware, random)
    weights["screen.bias"], weights[GATES] = _set_gates(study, sizes, weights, hardware)
    return TrainedNetwork(sizes, weights)


def unscreened(weights: Mapping[str, Floats]) -> dict[str, Floats]:
    """Return the weights with zeroed screens and open gates, so that every window gets the full score."""
    zeros = {name: np.zeros_like(weights[name]) for name in ("screen.weight", "screen.bias")}
    return {**weights, **zeros, GATES: np.full_like(weights[GATES], -1)}


def _fit_screens(
    study: Study, sizes: SharedSizes, weights: Mapping[str, Floats], hardware: Hardware, random: np.random.Generator
) -> tuple[Floats, Floats]:
    panel, engine = study.panel, open_engine(sizes, weights, hardware)
    network = FoldedShared.from_weights(sizes, weights)

    def read(starts: Ints) -> tuple[Floats, Floats]:
        """Return the screens' input features for these windows, and the full scores that they should predict."""
        with repeatable(replace(hardware, device="cpu"), 0):  # with gradients on, it takes the faster first layer
            batches = torch.from_numpy(panel.rows(starts)).split(BATCH)  # type: ignore[no-untyped-call]
            matches = [network.matches(network.pools(batch)).detach() for batch in batches]
        return torch.cat(matches).numpy(), score_all(engine, panel.background.bases, starts)

    pool_matches, pool_scores = read(panel.background.draw_starts(min(POOL, len(panel.background)), random))
    terms, biases = np.zeros_like(weights["screen.weight"]), np.zeros_like(weights["screen.bias"])
    for number, factor in enumerate(study.factors):
        count, factor_scores = PEAKS // len(factor.sources) + 1, pool_scores[number]
        matches, scores = read(
            np.concatenate([panel.positives[index].draw_starts(count, random) for index in factor.sources])
        )
        best_first = np.argsort(-factor_scores, kind="stable")
        chosen = np.concatenate(
            [random.choice(best_first[: int(share * len(factor_scores)) + 1], n) for share, n in DRAWS.items()]
        )
        inputs, wanted = np.r_[matches, pool_matches[chosen]], np.r_[scores[number], factor_scores[chosen]]
        terms[number], biases[number] = sparse_fit(inputs, wanted, SCREEN_FILTERS)
    return terms, biases


def sparse_fit(matches: Floats, wanted: Floats, most_filters: int) -> tuple[Numbers, float]:
    """Fit least squares to the maxima and means of a few filters, adding in turn the one that cuts the error most."""
    centre, filters = matches.mean(axis=0), matches.shape[1] // 2
    centred = np.column_stack([matches - centre, wanted - wanted.mean()])
    products = (centred.T @ centred).astype(float) / len(wanted) + RIDGE * np.eye(centred.shape[1])
    left, chosen = products.copy(), list[int]()
    for _ in range(min(most_filters, filters)):
        gains = (left[:-1, -1] ** 2 / left.diagonal()[:-1].clip(RIDGE)).reshape(2, filters).max(axis=0)
        gains[chosen[::2]] = -1
        best = int(gains.argmax())
        for column in (best, filters + best):
            left -= np.outer(left[column], left[column] / left[column, column])
            chosen.append(column)
    terms = np.zeros(2 * filters)
    terms[chosen] = np.linalg.solve(products[np.ix_(chosen, chosen)], products[chosen, -1])
    return terms, float(wanted.mean() - terms @ centre)


def _set_gates(
    study: Study, sizes: SharedSizes, weights: Mapping[str, Floats], hardware: Hardware
) -> tuple[Floats, Floats]:
    """Choose gates on validation DNA, and shift each screen to match the full network's mean score near its gate."""
    windows, shut = study.checked.background, np.full_like(weights[GATES], np.finfo(np.float32).max)
    screened, full = (
        windows.scores(open_engine(sizes, variant, hardware))
        for variant in ({**weights, GATES: shut}, unscreened(weights))
    )
    labels, biases, starts = study.checked.labels(windows.starts), weights["screen.bias"].copy(), shut.copy()
    for number, factor in enumerate(study.factors):
        screen_scores = screened[number]
        gate = choose_gate(Labelled(screen_scores, labels[:, factor.sources[0]] == BOUND), None, PASSED_TIMES)
        nearest = np.argsort(abs(screen_scores - gate.start), kind="stable")[: int(gate.share * len(screen_scores)) + 1]
        shift = (full[number] - screen_scores)[nearest].mean()
        biases[number], starts[number] = biases[number] + shift, gate.start + shift
    return biases, starts
