"""Give trained heads the effects of random changes in their validation DNA."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from tfscan import spans
from tfscan.datasets.split import mostly_known
from tfscan.engines.hardware import Hardware
from tfscan.formats.genome import Genome
from tfscan.models.model import Model
from tfscan.models.sizes import DeepD2VSizes, MotifCnnSizes
from tfscan.mutagenesis.effects import changeable, draw_effects
from tfscan.scoring.scorer import Scorer

CHANGES = 200_000
FEWEST_CHANGES = 100_000  # that reach p = 1e-5, for a DeepD2V without a screen
SHARED_CHANGES = 1_000_000  # many heads share their cost, and are ranked against each other far out in the tail


def with_random_effects(models: Sequence[Model], genome: Genome | None, hardware: Hardware) -> list[Model]:
    """The models have one split. Without enough of such DNA they stay as they are, as does the slow motif-cnn."""
    card = models[0].card
    if genome is None or isinstance(card.sizes, MotifCnnSizes):
        return list(models)
    held_out = card.split.validation.territory
    background = changeable(genome, {at: np.array(own) for at, own in held_out.items() if mostly_known(genome, at)})
    bases = spans.total_of_all(background)
    if bases < FEWEST_CHANGES:
        return list(models)
    count = FEWEST_CHANGES if card.architecture == DeepD2VSizes.architecture else CHANGES
    count = min(count if card.output is None else SHARED_CHANGES, bases)
    drawn = draw_effects(Scorer([], hardware, references=models), genome, [background], count)
    return [
        replace(model, card=structs.replace(model.card, random_effects=own))
        for model, own in zip(models, drawn, strict=True)
    ]
