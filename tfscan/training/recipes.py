"""Recipes that initialise, feed and optimise a network: the paper's, and one that makes a good scanner."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn
from torch.optim.lr_scheduler import ConstantLR, LRScheduler, OneCycleLR

from tfscan.core import dna
from tfscan.core.arrays import Bases, Flags, Floats
from tfscan.datasets.examples import Examples, NegativePools
from tfscan.engines.engine import Engine
from tfscan.networks.config import DeepD2VSizes, KmerCnnSizes, MotifCnnSizes, Sizes
from tfscan.networks.deepd2v import DeepD2V
from tfscan.networks.network import Network
from tfscan.training.muon import Muon
from tfscan.training.seeding import seed_filters

WEIGHT_DECAY = 0.1

Batch = tuple[Bases, Flags]


class Recipe(Protocol):
    """Training goes in rounds of equal length, and the model is checked on validation data after each."""

    steps: int
    steps_per_round: int
    keeps_best_round: bool  # keep the round with the best validation AUROC, rather than the last

    def start(self, network: Network[Any], vectors: Floats) -> None: ...

    def schedule(self, network: Network[Any]) -> LRScheduler: ...

    def batches(self) -> Iterator[Batch]:
        """Yield at least enough batches for one round."""

    def clip_gradients(self, network: Network[Any]) -> None: ...

    def review(self, engine: Engine, steps_done: int) -> None:
        """Inspect the model between rounds, for example to mine hard negatives."""


class PaperRecipe:
    """The paper's recipe: Xavier, Adam at 1e-3, batches of 64, 20 epochs over fixed examples, best validation AUROC."""

    BATCH = 64
    EPOCHS = 20

    keeps_best_round = True

    def __init__(
        self, training: Examples, pools: NegativePools, steps: int | None, ratio: float, random: np.random.Generator
    ) -> None:
        self._rows, self._labels, self._random = training.rows(), training.labels(), random
        self.steps_per_round = math.ceil(len(self._rows) / self.BATCH)
        self.steps = steps or self.EPOCHS * self.steps_per_round

    def start(self, network: Network[Any], vectors: Floats) -> None:
        _start_as_in_paper(network, vectors)

    def schedule(self, network: Network[Any]) -> LRScheduler:
        return ConstantLR(torch.optim.Adam(trainable(network), lr=1e-3, fused=True), factor=1)

    def batches(self) -> Iterator[Batch]:
        order = self._random.permutation(len(self._rows))
        for chosen in np.split(order, range(self.BATCH, len(order), self.BATCH)):
            yield self._rows[chosen], self._labels[chosen]

    def clip_gradients(self, network: Network[Any]) -> None:
        pass

    def review(self, engine: Engine, steps_done: int) -> None:
        pass


class ScanningRecipe:
    """A scan meets thousands of unbound windows for each bound one, so most of a batch is fresh negatives.

    The negatives are matched windows, random ones, and hard ones, drawn by the model's probability that they are bound.
    """

    POSITIVES = 32  # per batch; a batch also has this many random negatives and this many hard ones
    MOST_STEPS = 10_000
    FEWEST_STEPS = 2000
    DRAWS_PER_POSITIVE = 80
    ROUNDS = 10
    LEARNING_RATE = 1.2e-2
    # These two keep the first layer from memorising peaks. They apply in full up to FEW_PEAKS, and weaken with more.
    FIRST_LAYER_DECAY = 10
    MUTATION_RATE = 0.2
    FEW_PEAKS = 500
    LEAST_MUTATION_RATE = 0.06  # however many peaks there are, the hard negatives are few
    MINED_PER_STEP = 100  # new background windows scored, per step, in the search for hard negatives
    RESCORED_SHARE = 0.2  # the hardest are scored again in the next round
    LONGEST_MEMORY = 60  # LSTM steps

    keeps_best_round = False

    def __init__(
        self, training: Examples, pools: NegativePools, steps: int | None, ratio: float, random: np.random.Generator
    ) -> None:
        self._positives, self._pools, self._random = training.positives, pools, random
        self.steps = steps or self.usual_steps(len(self._positives))
        self.steps_per_round = math.ceil(self.steps / self.ROUNDS)
        self._counts = (self.POSITIVES, math.ceil(ratio * self.POSITIVES), self.POSITIVES, self.POSITIVES)
        self._scarcity = min(1, self.FEW_PEAKS / len(self._positives))
        self._hard, self._suspects = pools.matched, np.empty(0, np.int64)

    @classmethod
    def usual_steps(cls, positives: int) -> int:
        return min(max(cls.DRAWS_PER_POSITIVE * positives // cls.POSITIVES, cls.FEWEST_STEPS), cls.MOST_STEPS)

    def start(self, network: Network[Any], vectors: Floats) -> None:
        start_evenly(network, vectors)
        seed_filters(network, self._positives, self._pools.matched, self._random)
        if isinstance(network, DeepD2V):
            start_with_memories(network.lstm, self.LONGEST_MEMORY)

    def schedule(self, network: Network[Any]) -> LRScheduler:
        optimiser = muon_for(network, self.FIRST_LAYER_DECAY * self._scarcity**0.75)
        return OneCycleLR(optimiser, self.LEARNING_RATE, self.steps, pct_start=0.1, cycle_momentum=False)

    def batches(self) -> Iterator[Batch]:
        random, pools = self._random, self._pools
        sources = list(zip((self._positives, pools.matched, pools.background, self._hard), self._counts, strict=True))
        labels = np.arange(sum(self._counts)) < self.POSITIVES
        mutation_rate = max(self.MUTATION_RATE * self._scarcity**0.5, self.LEAST_MUTATION_RATE)
        while True:
            rows = np.concatenate([source.draw_shifted(count, random) for source, count in sources])
            rows = np.where(random.random((len(rows), 1)) < 0.5, rows, dna.reverse_complement(rows))
            mutated = random.random(rows.shape) < mutation_rate
            rows[mutated] = random.integers(4, size=mutated.sum())
            yield rows, labels

    def clip_gradients(self, network: Network[Any]) -> None:
        nn.utils.clip_grad_norm_(trainable(network), 1)

    def review(self, engine: Engine, steps_done: int) -> None:
        if not self.steps_per_round < steps_done < self.steps:
            return
        background, random = self._pools.background, self._random
        fresh = random.permutation(len(background))[: self.MINED_PER_STEP * self.steps_per_round]
        sample = np.union1d(self._suspects, fresh)
        chance = np.exp(-np.logaddexp(0, -background[sample].scores(engine).astype(float)))
        self._suspects = sample[chance > np.quantile(chance, 1 - self.RESCORED_SHARE)]
        chance += 1e-12  # the model may be sure of them all
        self._hard = background[
            random.choice(sample, 4 * self.POSITIVES * self.steps_per_round, p=chance / chance.sum())
        ]


class MotifRecipe(ScanningRecipe):
    """The recipe for motif-cnn, with fewer steps and fewer mutations.

    Steps are slow, as each window is searched for motif matches, and one mutated base can destroy a whole match.
    """

    MOST_STEPS = 5000
    MINED_PER_STEP = 50
    MUTATION_RATE = 0.1
    LEAST_MUTATION_RATE = 0.02

    def start(self, network: Network[Any], vectors: Floats) -> None:
        start_evenly(network, vectors)


MakeRecipe = Callable[[Examples, NegativePools, int | None, float, np.random.Generator], Recipe]
PRESETS: dict[str, dict[str, tuple[Sizes, MakeRecipe]]] = {
    "deepd2v": {"default": (DeepD2VSizes(kernels=(24, 3, 3)), ScanningRecipe), "paper": (DeepD2VSizes(), PaperRecipe)},
    "kmer-cnn": {"default": (KmerCnnSizes(), ScanningRecipe)},
    "motif-cnn": {"default": (MotifCnnSizes(), MotifRecipe)},
}


def trainable(network: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


def muon_for(network: nn.Module, first_layer_decay: float) -> Muon:
    first, *others = (weight for weight in trainable(network) if weight.dim() > 1)
    groups = [
        {"params": [first], "weight_decay": first_layer_decay},
        {"params": others, "weight_decay": WEIGHT_DECAY},
        {"params": [weight for weight in trainable(network) if weight.dim() == 1], "weight_decay": 0},
    ]
    return Muon(groups, fused=True)


def _start_as_in_paper(network: Network[Any], vectors: Floats) -> None:
    network.embedding.weight.copy_(torch.from_numpy(vectors))
    start_with_xavier(network)


def start_evenly(network: Network[Any], vectors: Floats) -> None:
    _start_as_in_paper(network, _even_out(vectors))


def start_with_xavier(network: nn.Module) -> None:
    for parameter in trainable(network):
        if parameter.dim() > 1:
            nn.init.xavier_uniform_(parameter)
        else:
            nn.init.zeros_(parameter)


def start_with_memories(lstm: nn.LSTM, longest: int) -> None:
    """Set the LSTM's gate biases so that units remember from 1 to `longest` steps, as only the last state is read."""
    keep = torch.linspace(1, longest, lstm.hidden_size).log()
    for name in ("bias_ih_l0", "bias_ih_l0_reverse"):
        lstm.get_parameter(name).data[: 2 * lstm.hidden_size] = torch.cat([-keep, keep])


def _even_out(vectors: Floats) -> Floats:
    """Centre the vectors and take the square root of their singular values, so that weak directions learn too."""
    left, spectrum, right = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    evened: Floats = (left * np.sqrt(spectrum)) @ right
    return evened * np.float32(0.3 / evened.std())
