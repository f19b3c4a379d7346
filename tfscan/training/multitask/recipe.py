"""The recipe that initialises, feeds and optimises a shared network."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from tfscan.core.arrays import Floats, Ints
from tfscan.datasets.labels import BOUND, UNBOUND, UNSURE, Panel
from tfscan.engines.engine import Engine, score_all
from tfscan.networks.shared import SharedNetwork
from tfscan.scoring.scorer import probabilities
from tfscan.training.muon import Muon
from tfscan.training.recipes import ScanningRecipe, muon_for, start_evenly, trainable
from tfscan.training.seeding import MOST_WINDOWS, enriched_motifs, filter_width, sample, set_filters

# Windows in a batch. Where no open chromatin is given, more are from the background.
POSITIVES, OPEN, HARD, BACKGROUND = 360, 100, 360, 204
STEPS_PER_ROOT = 10  # steps per square root of the number of peaks
MOST_DRAWS = 30  # per peak, or the network would memorise a small set of peaks
FEWEST_STEPS = 100
LEAST_ROUNDS, LONGEST_ROUND = 10, 400
LEARNING_RATE = 4e-3
WARM_UP, COOL_DOWN = 0.03, 0.7  # shares of the steps
LONGEST_GRADIENT = 0.05
LEAST_FIRST_LAYER_DECAY = 1.0
LEAST_MUTATION_RATE = 0.03
SEEDED_SHARE = 0.4  # the share of first-layer filters that start from enriched words
QUIET_BIAS, RARE_LOGIT = -0.7, -3
MINED_PER_STEP = 800  # new background windows scored, per step, in the search for hard negatives
RESCORED_SHARE = 0.2  # the hardest are scored again in the next round
MINED_AT_ONCE = 20_000


class SharedRecipe:
    """Every window is an example for all experiments. Experiments with few peaks are oversampled."""

    def __init__(self, panel: Panel, steps: int | None) -> None:
        self._panel, counts = panel, np.array(list(map(len, panel.positives)))
        usual = min(STEPS_PER_ROOT * math.sqrt(counts.sum()), MOST_DRAWS * counts.sum() / POSITIVES)
        self.steps = steps or max(round(usual), FEWEST_STEPS)
        self.steps_per_round = min(math.ceil(self.steps / LEAST_ROUNDS), LONGEST_ROUND)
        self._shares = np.sqrt(counts) / np.sqrt(counts).sum()
        self._scarcity = min(1, ScanningRecipe.FEW_PEAKS / counts.sum())

    def start(
        self, network: SharedNetwork, vectors: Floats, factors: Sequence[Sequence[int]], random: np.random.Generator
    ) -> None:
        """Initialise the network, seeding filters with words enriched in a factor's peaks over all peaks and DNA."""
        start_evenly(network, vectors)
        network.convolutions[0].get_parameter("bias").data[:] = QUIET_BIAS
        network.output.weight.data[:, network.sizes.dense :] /= 10
        network.output.bias.data[:] = RARE_LOGIT
        panel, seeds, by_factor = self._panel, int(SEEDED_SHARE * network.sizes.filters[0]), []
        usual = panel.rows(
            np.r_[self.positives(MOST_WINDOWS, random), panel.background.draw_starts(MOST_WINDOWS, random)]
        )
        for experiments in factors:
            bound = [
                sample(panel.positives[index], MOST_WINDOWS // len(experiments) + 1, random) for index in experiments
            ]
            motifs = enriched_motifs(np.concatenate(bound), usual, filter_width(network))
            by_factor.append(list(islice(motifs, math.ceil(seeds / len(factors)))))
        set_filters(network, [motif for turn in zip_longest(*by_factor) for motif in turn if motif is not None][:seeds])

    def optimiser(self, network: SharedNetwork) -> Muon:
        return muon_for(network, max(ScanningRecipe.FIRST_LAYER_DECAY * self._scarcity**0.75, LEAST_FIRST_LAYER_DECAY))

    def positives(self, count: int, random: np.random.Generator) -> Ints:
        counts = random.multinomial(count, self._shares)
        drawn = [windows.draw_starts(size, random) for windows, size in zip(self._panel.positives, counts, strict=True)]
        return random.permutation(np.concatenate(drawn))

    def draw(self, batches: int, hard: Ints, random: np.random.Generator) -> Ints:
        """Draw the window starts of several batches, as an array of shape (batches, windows)."""
        background = self._panel.background
        others = (
            (self._panel.open or background, OPEN),
            (background[hard] if len(hard) else background, HARD),
            (background, BACKGROUND),
        )
        drawn = [source.draw_starts(count * batches, random) for source, count in others]
        return np.hstack(
            [starts.reshape(batches, -1) for starts in (self.positives(POSITIVES * batches, random), *drawn)]
        )

    def take_steps(
        self, network: SharedNetwork, optimiser: Muon, steps: range, hard: Ints, random: np.random.Generator
    ) -> Iterator[Tensor]:
        """Take the steps and yield each loss, still on the device: reading it would make the next step wait."""
        device = network.embedding.weight.device
        mutation_rate = max(ScanningRecipe.MUTATION_RATE * self._scarcity**0.5, LEAST_MUTATION_RATE)
        for step, starts in zip(steps, self.draw(len(steps), hard, random), strict=True):
            done = (step + 1) / self.steps
            for group in optimiser.param_groups:
                group["lr"] = LEARNING_RATE * min(done / WARM_UP, 1, (1 - done) / COOL_DOWN + 0.01)
            rows, labels = self._panel.rows(starts), torch.from_numpy(self._panel.labels(starts)).to(device)
            mutated = random.integers(rows.size, size=int(mutation_rate * rows.size))
            rows.flat[mutated] = random.integers(4, size=len(mutated))
            logits = network(torch.from_numpy(rows).to(device))
            loss = functional.binary_cross_entropy_with_logits(
                logits, (labels == BOUND).to(logits), (labels != UNSURE).to(logits)
            )
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(trainable(network), LONGEST_GRADIENT)
            optimiser.step()
            yield loss.detach()

    def mine(self, engine: Engine, suspects: Ints, random: np.random.Generator) -> tuple[Ints, Ints]:
        """Return candidates to score again next round, and hard negatives: unbound windows that score as bound."""
        background = self._panel.background
        tried = np.union1d(suspects, random.integers(len(background), size=MINED_PER_STEP * self.steps_per_round))

        def mistakes(numbers: Ints) -> NDArray[np.floating]:
            starts = background.starts[numbers]
            chances = probabilities(score_all(engine, background.bases, starts)).T
            return np.where(self._panel.labels(starts) == UNBOUND, chances**2, 0) + 1e-12  # keeps the sum above 0

        usual = mistakes(random.choice(tried, MINED_AT_ONCE)).mean(axis=0)  # so that all experiments weigh the same
        parts = np.split(tried, range(MINED_AT_ONCE, len(tried), MINED_AT_ONCE))
        hardness = np.concatenate([(mistakes(part) / usual).sum(axis=1, dtype=float) for part in parts]) ** 0.75
        hard = random.choice(tried, 4 * HARD * self.steps_per_round, p=hardness / hardness.sum())
        return tried[hardness > np.quantile(hardness, 1 - RESCORED_SHARE)], hard
