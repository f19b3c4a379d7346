"""The training loop."""

import logging
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import torch
from torch.nn import functional

from tfscan.arrays import Floats
from tfscan.engines.deepd2v_folded import FoldedDeepD2V, full_precision
from tfscan.engines.engine import open_engine
from tfscan.engines.hardware import Hardware
from tfscan.errors import TfscanError
from tfscan.models.card import Checkpoint
from tfscan.models.sizes import Sizes
from tfscan.progress import progress_bar
from tfscan.training.dataset import Dataset
from tfscan.training.metrics import auroc
from tfscan.training.recipes import Recipe
from tfscan.training.word2vec import train_vectors

log = logging.getLogger(__name__)


def fit(
    dataset: Dataset, sizes: Sizes, recipe: Recipe, hardware: Hardware, random: np.random.Generator
) -> tuple[dict[str, Floats], list[Checkpoint]]:
    """The trained weights, and the loss and validation AUROC after each round."""
    vectors = train_vectors(dataset.training.rows(), sizes, random)
    history: list[Checkpoint] = []
    with (
        _repeatable(hardware, int(random.integers(1 << 62))),
        progress_bar("Training", recipe.steps, "steps") as advance,
    ):
        network = FoldedDeepD2V(sizes)
        recipe.start(network, vectors)
        schedule = recipe.schedule(network.to(hardware.device))
        for done in range(0, recipe.steps, recipe.steps_per_round):
            steps, losses = min(recipe.steps_per_round, recipe.steps - done), []
            for rows, labels in islice(recipe.batches(), steps):
                logits = network(torch.from_numpy(rows).to(hardware.device))
                loss = functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(labels).to(logits))
                schedule.optimizer.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                recipe.clip_gradients(network)
                schedule.optimizer.step()
                schedule.step()
                losses.append(loss.detach())
                advance(1)

            weights, mean_loss = network.weights(), torch.stack(losses).mean().item()
            if not math.isfinite(mean_loss) or not all(np.isfinite(each).all() for each in weights.values()):
                raise TfscanError(
                    f"Training reached NaN by step {done + steps:,}, so no model was written. Try another --seed."
                )
            engine = open_engine(sizes, weights, hardware)
            checkpoint = Checkpoint(
                done + steps, round(mean_loss, 4), round(auroc(dataset.validation.scored(engine)), 4)
            )
            log.info(
                f"Step {checkpoint.step:,} of {recipe.steps:,}: loss {checkpoint.loss:.3f}, "
                f"validation AUROC {checkpoint.validation_auroc:.3f}."
            )
            if not recipe.keeps_best_round or all(
                checkpoint.validation_auroc > old.validation_auroc for old in history
            ):
                kept = weights
            history.append(checkpoint)
            recipe.review(engine, checkpoint.step)
    return kept, history


@contextmanager
def _repeatable(hardware: Hardware, seed: int) -> Iterator[None]:
    """Seed torch and fix its order of sums, and leave both as they were for a caller that uses torch too."""
    on_gpu, was_deterministic = hardware.device == "cuda", torch.are_deterministic_algorithms_enabled()
    if on_gpu:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS varies without it
    torch.set_num_threads(hardware.threads)
    with (
        torch.random.fork_rng(devices=[torch.cuda.current_device()] if on_gpu else []),
        full_precision(hardware.device),
    ):
        torch.manual_seed(seed)
        torch.use_deterministic_algorithms(on_gpu or was_deterministic, warn_only=True)
        try:
            yield
        finally:
            torch.use_deterministic_algorithms(was_deterministic)
