"""The training loop."""

import logging
import math
from collections.abc import Mapping

import numpy as np
import torch

from tfscan.core.arrays import Floats
from tfscan.core.errors import TfscanError
from tfscan.core.progress import progress_bar
from tfscan.datasets.examples import Examples
from tfscan.engines.choice import open_engine
from tfscan.engines.hardware import Hardware
from tfscan.engines.torch.folded import FOLDED
from tfscan.metrics.metrics import auroc
from tfscan.models.card import Checkpoint
from tfscan.networks.config import VECTORS, Sizes
from tfscan.training.recipes import Recipe
from tfscan.training.steps import repeatable, take_steps

log = logging.getLogger(__name__)


def fit(
    validation: Examples,
    sizes: Sizes,
    fixed: Mapping[str, Floats],
    recipe: Recipe,
    hardware: Hardware,
    step_threads: int,
    random: np.random.Generator,
) -> tuple[dict[str, Floats], list[Checkpoint]]:
    """Train a network; return its weights and each round's loss and validation AUROC. `fixed` tensors stay frozen."""
    history: list[Checkpoint] = []
    with (
        repeatable(Hardware(hardware.device, step_threads), int(random.integers(1 << 62))),
        progress_bar("Training", recipe.steps, "steps") as advance,
    ):
        network = FOLDED[sizes.architecture](sizes)
        network.load_state_dict({name: torch.from_numpy(values) for name, values in fixed.items()}, strict=False)
        recipe.start(network, fixed[VECTORS])
        schedule = recipe.schedule(network.to(hardware.device))
        for done in range(0, recipe.steps, recipe.steps_per_round):
            steps = min(recipe.steps_per_round, recipe.steps - done)
            total_loss = torch.zeros((), device=hardware.device)
            for loss in take_steps(network, recipe, schedule, steps):
                total_loss += loss
                advance(1)

            weights, mean_loss = network.weights(), total_loss.item() / steps
            require_finite(weights, mean_loss, done + steps)
            engine = open_engine(sizes, weights, hardware)
            checkpoint = Checkpoint(done + steps, round(mean_loss, 4), round(auroc(validation.scored(engine)), 4))
            report(checkpoint, recipe.steps)
            if not recipe.keeps_best_round or all(
                checkpoint.validation_auroc > old.validation_auroc for old in history
            ):
                kept = weights
            history.append(checkpoint)
            recipe.review(engine, checkpoint.step)
    return kept, history


def require_finite(weights: Mapping[str, Floats], loss: float, step: int) -> None:
    if not math.isfinite(loss) or not all(np.isfinite(tensor).all() for tensor in weights.values()):
        raise TfscanError(f"Training reached NaN by step {step:,}, so no model was written. Try another --seed.")


def report(checkpoint: Checkpoint, steps: int) -> None:
    log.info(
        f"Step {checkpoint.step:,} of {steps:,}: loss {checkpoint.loss:.3f}, "
        f"validation AUROC {checkpoint.validation_auroc:.3f}."
    )
