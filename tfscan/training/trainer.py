"""Fit networks to one dataset, and make models of them."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tfscan import __version__
from tfscan.core.errors import refuse_first
from tfscan.datasets.dataset import Dataset
from tfscan.engines.choice import open_engine
from tfscan.engines.hardware import Hardware
from tfscan.genome.genome import Genome
from tfscan.interpret.learned_motif import learn_motif
from tfscan.models.card import Checkpoint, Data, Head, MotifRecord, Training
from tfscan.models.file import FORMAT_VERSION, model_bytes
from tfscan.models.model import Model, TrainedNetwork
from tfscan.models.names import symbol_of
from tfscan.motif_words.library import MotifLibrary
from tfscan.networks.config import Sizes
from tfscan.output.files import staged
from tfscan.pwm.jaspar import jaspar_motifs
from tfscan.scoring.gated import GatedEngine, Stage
from tfscan.training.assess import assess, choose_gate
from tfscan.training.fit import fit
from tfscan.training.open_chromatin import ChromatinFitter
from tfscan.training.recipes import PRESETS
from tfscan.training.vocabulary import prepare_words
from tfscan.variant_effects.p_values import with_random_effects

FEWEST_STEPS = 20
# The default. A second thread speeds a step by a sixth at most, and slows it threefold if its core is busy.
STEP_THREADS = 1

log = logging.getLogger(__name__)


class Fitted(NamedTuple):
    network: TrainedNetwork
    history: list[Checkpoint]


@dataclass(frozen=True)
class Trainer:
    factor: str
    dataset: Dataset
    genome: Genome | None
    data: Data
    settings: Training  # its history is filled in after training
    hardware: Hardware
    random: np.random.Generator

    def __post_init__(self) -> None:
        for name, part in self.dataset.split.describe().items():
            log.info(f"{name.capitalize()}: {part}.")

    def fit(self, sizes: Sizes, steps: int | None, library: MotifLibrary | None = None) -> Fitted:
        log.info(f"Fitting {sizes.architecture}.")
        dataset, random = self.dataset, deepcopy(self.random)  # so a network is the same alone and in a cascade
        _, make_recipe = PRESETS[sizes.architecture][self.settings.preset]
        recipe = make_recipe(dataset.training, dataset.pools, steps, self.settings.negative_ratio or 1, random)
        sizes, fixed = prepare_words(dataset.training.rows(), sizes, library, random)
        weights, history = fit(dataset.validation, sizes, fixed, recipe, self.hardware, self.settings.threads, random)
        motifs = MotifRecord(library.source, library.pvalue, library.patterns, library.skipped) if library else None
        return Fitted(TrainedNetwork(sizes, weights, motifs), history)

    def model(self, stages: Sequence[Fitted], path: Path) -> Model:
        """Build a calibrated model from one network, or from a cheap screening network and the one behind its gate."""
        dataset, networks, gate = self.dataset, [stage.network for stage in stages], None
        *screens, engine = (open_engine(network.sizes, network.weights, self.hardware) for network in networks)
        if screens:
            gate = choose_gate(dataset.survey_validation(screens[0]).windows, dataset.prior)
            engine = GatedEngine(screens[0], {0: Stage(engine, gate)})
        calibration, thresholds, metrics = assess(dataset, engine, self.genome, jaspar_motifs(symbol_of(self.factor)))
        chromatin = None
        if self.genome and dataset.chromatin is not None:
            log.info(f"Fitting it to {dataset.chromatin.path}.")
            fitter = ChromatinFitter(self.genome, dataset.chromatin)
            chromatin = fitter.fit(dataset, engine, calibration, networks[0], self.hardware)
        head = Head(
            factor=self.factor,
            networks=list(range(len(networks))),
            gate=gate,
            calibration=calibration,
            thresholds=thresholds,
            metrics=metrics,
            data=self.data,
            split=dataset.split,
            training=replace(self.settings, history=stages[-1].history),
            learned_motif=learn_motif(engine, dataset.training.positives.rows(), self.factor),
            chromatin=chromatin,
        )
        model = Model.of_head(head, networks, path, FORMAT_VERSION, __version__)
        return with_random_effects([model], self.genome, self.hardware)[0]


def check_steps_and_notes(steps: int | None, *notes: str | None) -> None:
    faults = {
        f"--steps must be {FEWEST_STEPS} or more.": steps is not None and steps < FEWEST_STEPS,
        "--tf, --cell-type and --assembly must be valid text.": any(
            "\ud800" <= letter <= "\udfff" for note in notes for letter in note or ""
        ),
    }
    refuse_first(faults)


def save(*models: Model, force: bool) -> None:
    """Write the models to one file, at the path that they share."""
    with staged([models[0].path], force) as drafts:
        drafts[models[0].path].write_bytes(model_bytes(*models))
