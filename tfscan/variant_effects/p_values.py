"""Variants' p-values: the null distribution of the effects of random single-base changes."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from msgspec import structs

from tfscan import __version__
from tfscan.chromatin.peaks import OpenChromatin
from tfscan.core import dna, spans
from tfscan.core.text import a_few
from tfscan.datasets.split import Territory, mostly_known
from tfscan.engines.hardware import Hardware
from tfscan.genome import cache
from tfscan.genome.genome import Genome
from tfscan.models.calibration import NullDistribution
from tfscan.models.model import Model
from tfscan.networks.config import DeepD2VSizes, MotifCnnSizes
from tfscan.scoring.scorer import Scorer
from tfscan.variant_effects.effects import changeable, draw_effects

GENOME_CHANGES = 20_000
FILE = "effects.json"
VALIDATION_CHANGES = 200_000
FEWEST_CHANGES = 100_000  # enough to reach p = 1e-5; also the number drawn for a DeepD2V without a screen
SHARED_CHANGES = 1_000_000  # many heads share their cost, and are ranked against each other far out in the tail

log = logging.getLogger(__name__)


def random_effects(
    models: Sequence[Model], genome: Genome, chromatin: OpenChromatin | None, hardware: Hardware, max_p: float | None
) -> list[NullDistribution]:
    """Return each model's null distribution, drawing one from the genome where needed.

    The one stored in a model comes from the sequence alone, so it does not hold with open chromatin.
    """
    lacking = [model for model in models if chromatin is not None or not model.card.random_effects]
    drawn = dict(zip(lacking, _drawn(lacking, genome, chromatin, hardware), strict=True)) if lacking else {}
    found = [null for model in models if (null := drawn.get(model) or model.card.random_effects)]
    least = {model.card.factor: null.least_p_value for model, null in zip(models, found, strict=True)}
    if beyond := [factor for factor, p_value in least.items() if p_value > (max_p or 1)]:
        log.warning(
            f"No variant can pass --max-p {max_p:g} for {a_few(beyond)}: its p-values stop at {least[beyond[0]]:.2g}."
        )
    return found


def _drawn(
    models: Sequence[Model], genome: Genome, chromatin: OpenChromatin | None, hardware: Hardware
) -> list[NullDistribution]:
    def fill(folder: Path) -> None:
        log.info(f"Scoring random changes of {genome.path} for the p-values, once.")
        scorer = Scorer([], hardware, references=models).with_chromatin(chromatin)
        drawn = draw_effects(scorer, genome, _strata(genome, chromatin), GENOME_CHANGES)
        (folder / FILE).write_bytes(msgspec.json.encode(drawn))

    cards = [model.card for model in models]
    scoring = [(card.weights_sha256, card.output, card.gate, card.calibration, card.chromatin) for card in cards]
    # Joined matrices share their network, and differ in their motifs.
    matches = [(model.match_weight, model.matrix.pwm.counts.tolist()) for model in models if model.matrix]
    topic = repr((__version__, scoring, matches, None if chromatin is None else chromatin.sha256))
    return msgspec.json.decode((cache.entry(genome.path, fill, topic) / FILE).read_bytes(), type=list[NullDistribution])


def _strata(genome: Genome, chromatin: OpenChromatin | None) -> list[Territory]:
    """Split the genome into strata. Open chromatin is rare but holds the large effects, so it is sampled separately."""
    every = changeable(genome, {record: spans.single(0, length) for record, length in genome.lengths.items()})
    if chromatin is None:
        return [every]
    closed = dict(every)
    for record in chromatin.origins:
        peaks = chromatin.on_record(record, genome.lengths[record])[:2].T
        closed[record] = spans.subtract(every[record], spans.widen(peaks, dna.WINDOW // 2))
    return [closed, {record: spans.subtract(every[record], closed[record]) for record in chromatin.origins}]


def with_random_effects(models: Sequence[Model], genome: Genome | None, hardware: Hardware) -> list[Model]:
    """Add to each model a null distribution drawn from the validation regions, which the models must share.

    The models stay as they are if those regions hold too little DNA, or if they are the slow motif-cnn.
    """
    card = models[0].card
    if genome is None or isinstance(card.sizes, MotifCnnSizes):
        return list(models)
    held_out = card.split.validation.territory
    background = changeable(
        genome, {record: np.array(regions) for record, regions in held_out.items() if mostly_known(genome, record)}
    )
    bases = spans.total_of_all(background)
    if bases < FEWEST_CHANGES:
        return list(models)
    count = FEWEST_CHANGES if card.architecture == DeepD2VSizes.architecture else VALIDATION_CHANGES
    count = min(count if card.output is None else SHARED_CHANGES, bases)
    drawn = draw_effects(Scorer([], hardware, references=models), genome, [background], count)
    return [
        replace(model, card=structs.replace(model.card, random_effects=null))
        for model, null in zip(models, drawn, strict=True)
    ]
