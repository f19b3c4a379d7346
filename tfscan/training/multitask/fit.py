"""The training loop of a shared network, which has an output for each experiment while it learns."""

import logging

import numpy as np
import torch

from tfscan.core.arrays import Floats
from tfscan.core.progress import progress_bar
from tfscan.datasets.examples import Labelled
from tfscan.datasets.from_experiments import Study
from tfscan.datasets.labels import BOUND, UNSURE, Panel
from tfscan.engines.choice import open_engine
from tfscan.engines.engine import Engine, score_all
from tfscan.engines.hardware import Hardware
from tfscan.engines.torch.folded import FoldedShared
from tfscan.metrics.metrics import auroc
from tfscan.models.card import Checkpoint
from tfscan.networks.config import VECTORS, SharedSizes
from tfscan.training.fit import report, require_finite
from tfscan.training.multitask.recipe import SharedRecipe
from tfscan.training.multitask.saved_state import SavedState
from tfscan.training.multitask.screens import unscreened
from tfscan.training.steps import repeatable
from tfscan.training.vocabulary import prepare_words

WORD_BATCHES = 2
CHECKED_PEAKS = 60  # per experiment, for the validation AUROC after each round
CHECKED_BACKGROUND = 5000

log = logging.getLogger(__name__)


def fit_shared(
    study: Study, sizes: SharedSizes, recipe: SharedRecipe, state: SavedState, hardware: Hardware, seed: int
) -> dict[str, Floats]:
    """Train the shared network. Each round has its own seed and is saved to `state`, so resuming changes no weight."""
    random, done = np.random.default_rng([seed, 0]), state.history[-1].step if state.history else 0
    with repeatable(hardware, seed):
        network = FoldedShared(sizes)
        if not done:
            windows = study.panel.rows(recipe.draw(WORD_BATCHES, state.hard, random).ravel())
            _, fixed = prepare_words(windows, sizes, None, random)
            recipe.start(network, fixed[VECTORS], [factor.sources for factor in study.factors], random)
        optimiser = recipe.optimiser(network.to(hardware.device))
    if done:
        log.info(f"Going on from step {done:,} of {recipe.steps:,}, as saved in {state.path}.")
        state.restore(network, optimiser)
    with progress_bar("Training", recipe.steps - done, "steps") as advance:
        for first in range(done, recipe.steps, recipe.steps_per_round):
            steps = range(first, min(first + recipe.steps_per_round, recipe.steps))
            random, total_loss = np.random.default_rng([seed, steps.stop]), torch.zeros((), device=hardware.device)
            with repeatable(hardware, int(random.integers(1 << 62))):
                for loss in recipe.take_steps(network, optimiser, steps, state.hard, random):
                    total_loss += loss
                    advance(1)
            weights, mean_loss = network.weights(), total_loss.item() / len(steps)
            require_finite(weights, mean_loss, steps.stop)
            engine = open_engine(sizes, unscreened(weights), hardware)
            state.history.append(Checkpoint(steps.stop, round(mean_loss, 4), _mean_auroc(engine, study.checked)))
            report(state.history[-1], recipe.steps)
            if first and steps.stop < recipe.steps:
                state.suspects, state.hard = recipe.mine(engine, state.suspects, random)
            state.hardware = hardware
            state.save(network, optimiser)
    return network.weights()


def _mean_auroc(engine: Engine, validation: Panel) -> float:
    """Average each experiment's AUROC, for its peaks against others' peaks and background, on a fixed sample."""
    random = np.random.default_rng(0)
    sources = [
        *((windows, CHECKED_PEAKS) for windows in validation.positives if len(windows)),
        (validation.background, CHECKED_BACKGROUND),
    ]
    starts = np.concatenate([source.draw_starts(count, random) for source, count in sources])
    scores, labels = score_all(engine, validation.background.bases, starts), validation.labels(starts).T
    samples = [
        Labelled(row[said != UNSURE], said[said != UNSURE] == BOUND) for row, said in zip(scores, labels, strict=True)
    ]
    return round(float(np.mean([auroc(sample) for sample in samples if sample.labels.any()])), 4)
