"""Make a calibrated model for each factor of a shared network."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tfscan import __version__
from tfscan.chromatin.peaks import OpenChromatin
from tfscan.core.errors import TfscanError
from tfscan.core.parallel import ordered_map
from tfscan.core.progress import progress_bar
from tfscan.datasets.dataset import HeldOut, describe_files
from tfscan.datasets.from_experiments import Factor, Study
from tfscan.engines.choice import open_engine
from tfscan.engines.engine import Engine, score_rows
from tfscan.engines.hardware import Hardware
from tfscan.interpret.learned_motif import MOST_SITES, learn_motif
from tfscan.models.card import Calibration, Chromatin, Data, Head, LearnedMotif, Training
from tfscan.models.file import FORMAT_VERSION
from tfscan.models.model import Model, TrainedNetwork
from tfscan.models.names import factor_key, symbol_of
from tfscan.networks.config import Gate
from tfscan.pwm.jaspar import jaspar_motifs
from tfscan.scoring.gated import GatedEngine, Stage
from tfscan.scoring.scorer import open_output
from tfscan.training.assess import AtChanceError, assess, choose_gate
from tfscan.training.multitask.screens import unscreened
from tfscan.training.open_chromatin import ChromatinFitter
from tfscan.training.seeding import MOST_WINDOWS, sample

PASSED_TIMES = 0.6  # times as many windows reach DeepD2V as after kmer-cnn, since a shared network ranks them better
COMMON_SHARE = 0.9  # this much of the mean of all heads is subtracted to leave a head's factor-specific score

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HeadMaker:
    study: Study
    network: TrainedNetwork
    last_stages: Mapping[str, Model]  # models that end in DeepD2V, by factor key
    data: Data  # what all heads have in common
    training: Training
    hardware: Hardware
    path: Path

    def models(self) -> list[Model]:
        """Make each factor's model. A factor in `last_stages` gets a second one, which ends in its DeepD2V network."""
        factors, models = self.study.factors, []
        with progress_bar("Calibrating", len(factors), "factors") as advance:
            workers = self.hardware.threads if self.hardware.device == "cpu" else 1
            for factor_models in ordered_map(self._of_factor, range(len(factors)), workers):
                models += factor_models
                advance(1)
        if not models:
            raise TfscanError("Every head is near chance, so no model was written. Are the peaks of this assembly?")
        return models

    @cached_property
    def _fitters(self) -> dict[OpenChromatin, ChromatinFitter]:
        every = (source.chromatin for source in self.study.sources)
        return {
            chromatin: ChromatinFitter(self.study.genome, chromatin) for chromatin in every if chromatin is not None
        }

    def _of_factor(self, number: int) -> list[Model]:
        factor, hardware = self.study.factors[number], Hardware(self.hardware.device, 1)
        held_out = self.study.held_out(factor.sources[0], np.random.default_rng([self.training.seed, number]))
        engine = open_output(self.network, number, hardware)
        try:
            motif = self._motif(number, engine)
            models = [self._model(number, held_out, engine, motif)]
            if last := self.last_stages.get(factor_key(factor.name)):
                last_engine = open_engine(last.card.sizes, last.networks[-1].weights, hardware)
                gate = self._gate(held_out, engine, last_engine)
                gated = GatedEngine(engine, {0: Stage(last_engine, gate)})
                models.append(self._model(number, held_out, gated, motif, last, gate))
        except AtChanceError as error:
            log.warning(f"{factor.name} gets no head, as it would be near chance. {error.evidence}.")
            return []
        return models

    def _motif(self, number: int, engine: Engine) -> LearnedMotif | None:
        """Learn the motif from the peaks most specific to this head: its top peaks are often just busy promoters."""
        factor = self.study.factors[number]
        rows = sample(self.study.panel.positives[factor.sources[0]], MOST_WINDOWS, np.random.default_rng(0))
        every = open_engine(self.network.sizes, unscreened(self.network.weights), Hardware(self.hardware.device, 1))
        scores = score_rows(every, rows)
        most_its_own = np.argsort(COMMON_SHARE * scores.mean(axis=0) - scores[number], kind="stable")[:MOST_SITES]
        return learn_motif(engine, rows[most_its_own], factor.name)

    def _gate(self, held_out: HeldOut, first: Engine, last: Engine) -> Gate:
        """Choose the gate before the last stage, with a shift since the two networks saw binding at different rates."""
        gate = choose_gate(held_out.survey_validation(first).windows, None, PASSED_TIMES)
        windows = self.study.checked.background
        scores = windows.scores(first)
        best = np.argsort(-scores, kind="stable")[: int(gate.share * len(scores)) + 1]
        return Gate(gate.start, gate.width, gate.share, float((scores[best] - windows[best].scores(last)).mean()))

    def _model(
        self,
        number: int,
        held_out: HeldOut,
        engine: Engine,
        motif: LearnedMotif | None,
        last: Model | None = None,
        gate: Gate | None = None,
    ) -> Model:
        study, factor = self.study, self.study.factors[number]
        networks = [self.network, last.networks[-1]] if last else [self.network]
        calibration, thresholds, metrics = assess(held_out, engine, study.genome, jaspar_motifs(symbol_of(factor.name)))
        split, skipped = study.describe_split(factor.sources[0])
        experiment = study.sources[factor.sources[0]].experiment
        head = Head(
            factor=factor.name,
            networks=list(range(len(networks))),
            output=number,
            gate=gate,
            calibration=calibration,
            thresholds=thresholds,
            metrics=metrics,
            data=replace(
                self.data,
                files=self.data.files | describe_files(peaks=experiment.peaks, deepd2v=last.path if last else None),
                skipped=skipped,
                cell_type=experiment.cell_type,
                experiments=[study.sources[index].describe() for index in factor.sources],
            ),
            split=split,
            training=replace(self.training, history=last.card.training.history) if last else self.training,
            learned_motif=motif,
            chromatin=self._chromatin(factor, held_out, engine, calibration),
        )
        return Model.of_head(head, networks, self.path, FORMAT_VERSION, __version__)

    def _chromatin(self, factor: Factor, held_out: HeldOut, engine: Engine, plain: Calibration) -> Chromatin | None:
        number = factor.in_open_chromatin
        if number is None or (chromatin := self.study.sources[number].chromatin) is None:
            return None
        if number != factor.sources[0]:
            held_out = self.study.held_out(number, np.random.default_rng(0))
        return self._fitters[chromatin].fit(held_out, engine, plain, self.network, Hardware(self.hardware.device, 1))
