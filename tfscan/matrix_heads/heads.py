"""Models of factors that have only a motif matrix."""

import os
from collections.abc import Collection, Sequence
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace

from tfscan import __version__
from tfscan.core.arguments import checked
from tfscan.core.errors import UsageError
from tfscan.core.parallel import batched
from tfscan.inputs.in_memory import File
from tfscan.matrix_heads.calibration import CLEAR_PVALUE, MatrixFit, bundled_fit, lone_threshold, lone_traits
from tfscan.matrix_heads.choice import Chosen, choose_matrices, distinct_names
from tfscan.matrix_heads.general_score import GeneralScore, general_network, general_score, library_heads
from tfscan.matrix_heads.network import network_alone, taps_for
from tfscan.models.card import (
    MATRIX_BASELINE,
    Chromatin,
    ChromatinFit,
    Data,
    Head,
    LearnedMotif,
    MatrixRecord,
    Part,
    Thresholds,
)
from tfscan.models.file import FORMAT_VERSION
from tfscan.models.library import split_names
from tfscan.models.model import Model, TrainedNetwork
from tfscan.models.own_motif import OwnMotif
from tfscan.pwm.jaspar import VERTEBRATES

SCORES = ALONE, JOINED = "alone", "joined"
PER_NETWORK = 224  # matrices per network: more would crowd the CPU cache, and this many fill whole SIMD vectors


@checked
def matrix_models(
    matrix: File | Sequence[File], score: str = ALONE, beside: Sequence[Model] = (), head: str | Sequence[str] = ()
) -> list[Model]:
    """Make the models that `--matrix`, `--matrix-score` and `--head` choose. Their names avoid those in `beside`."""
    if score not in SCORES:
        raise UsageError(f"--matrix-score {score!r} is not available. Choose from: {', '.join(SCORES)}.")
    given = [matrix] if isinstance(matrix, str | os.PathLike) else matrix
    chosen = choose_matrices(given, split_names([head] if isinstance(head, str) else head))
    return models_of(chosen, score, bundled_fit(), [model.card.factor for model in beside])


def models_of(chosen: Sequence[Chosen], score: str, fit: MatrixFit, taken: Collection[str] = ()) -> list[Model]:
    names = distinct_names([choice.motif for choice in chosen], taken)
    if score == JOINED:
        generals = [general_score(choice.own_motif.pwm, choice.names) for choice in chosen]
        network = general_network(generals)
        return [_model(names[at], choice, network, at, generals[at], fit) for at, choice in enumerate(chosen)]
    models, numbers = {}, sorted(range(len(chosen)), key=lambda number: len(chosen[number].own_motif.pwm))
    for _, alike in groupby(numbers, lambda number: taps_for(chosen[number].own_motif.pwm)):
        for group in batched(alike, lambda _: 1, PER_NETWORK):
            network = network_alone([chosen[number].own_motif.pwm for number in group])
            for output, number in enumerate(group):
                models[number] = _model(names[number], chosen[number], network, output, None, fit)
    return [models[number] for number in range(len(chosen))]


def _model(
    name: str, chosen: Chosen, network: TrainedNetwork, output: int, general: GeneralScore | None, fit: MatrixFit
) -> Model:
    motif, path = chosen.own_motif, Path(chosen.source)
    record = MatrixRecord(motif.id, motif.source, motif.group, round(motif.pwm.information, 1), general_heads=0)
    if general:
        weight = fit.join.weight(motif.pwm.information)
        record = replace(record, general_heads=int((general.shares > 0).sum()), match_weight=weight)
    head = _head(name, output, motif, general, fit)
    card = Model.of_head(head, [network], path, FORMAT_VERSION, __version__).card
    card = replace(card, architecture=MATRIX_BASELINE, matrix=record)
    return Model(card, [network], path, is_one_of_all=chosen.is_one_of_all, matrix=motif)


def _head(name: str, output: int, motif: OwnMotif, general: GeneralScore | None, fit: MatrixFit) -> Head:
    """Make a matrix's head. It holds out the same regions as the bundled library."""
    library, pwm = next(iter(library_heads().values())), motif.pwm
    if general:
        curves, traits = fit.joined, fit.join.traits(pwm, general.similarity)
        calibration = curves.calibration(traits)
        sites = calibration.probability(curves.top(traits))
    else:
        curves, calibration = fit.alone, fit.alone.calibration(lone_traits(pwm))
        sites = lone_threshold(pwm, calibration, CLEAR_PVALUE)
    unranked, ranked = (
        ChromatinFit(curve.after(calibration.slope, calibration.intercept), curves.open_sites, [], None, None)
        for curve in (curves.unranked, curves.ranked)
    )
    # Only in vertebrates can the library tell open DNA from closed, and so check the peaks' assembly.
    assert library.chromatin
    open_dna_ahead = library.chromatin.open_dna_ahead if general or motif.group == VERTEBRATES else 0.5
    return Head(
        factor=name,
        networks=[0],
        output=output,
        calibration=calibration,
        thresholds=Thresholds(sites, calibration.prior or 0, []),
        metrics=None,
        data=Data({}, "genome", {}),
        split=library.split if general else replace(library.split, training=Part(0, {})),
        training=replace(library.training, history=[]),
        learned_motif=LearnedMotif.of(pwm, None, motif.id),
        chromatin=Chromatin(None, open_dna_ahead, unranked, ranked),
    )
