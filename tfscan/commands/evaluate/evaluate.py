"""Evaluate a model, and write the figures and the page."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from tfscan import __version__, spans
from tfscan.arguments import checked
from tfscan.commands.evaluate import measures, plots
from tfscan.commands.evaluate.held_out import Ground, choose_ground
from tfscan.commands.evaluate.page import render_page
from tfscan.commands.evaluate.report import Contender, Evaluation, MatchedFigures
from tfscan.datasets.dataset import FEWEST_HELD_OUT, describe_files
from tfscan.datasets.examples import Labelled
from tfscan.datasets.from_peaks import matched_examples
from tfscan.datasets.survey import survey
from tfscan.engines.hardware import choose_hardware
from tfscan.errors import TfscanError
from tfscan.formats import File
from tfscan.formats.genome import Genome
from tfscan.formats.intervals import describe_counts
from tfscan.formats.motifs import Motif, jaspar_motifs, read_motifs
from tfscan.formats.outputs import check_targets, file_stem, json_bytes, staged
from tfscan.formats.peaks import read_peaks
from tfscan.metrics import bootstrap, figures
from tfscan.metrics.baselines import Baseline, baselines
from tfscan.models.card import Card
from tfscan.models.model import Model
from tfscan.models.names import same_factor, symbol_of
from tfscan.mutagenesis.logos import motif_picture
from tfscan.mutagenesis.motif import learn_motif
from tfscan.scoring.scorer import Scorer
from tfscan.text import a_few

log = logging.getLogger(__name__)


@checked
def evaluate(
    model: Model,
    genome: File,
    peaks: File,
    *,
    test_chrom: Sequence[str] = (),
    motif: File | None = None,
    allow_training: bool = False,
    out: File = "tfscan-out",
    force: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> Evaluation:
    """Judge a model beside its baselines, and write JSON and a page. The options are those of `tfscan evaluate`."""
    card, hardware = model.card, choose_hardware(device, threads)
    stem = f"{file_stem(card.factor)}.{card.architecture}.evaluation"
    files = {kind: Path(out, f"{stem}.{kind}") for kind in ("html", "json")}
    check_targets(list(files.values()), [Path(genome), Path(peaks)], force)
    motifs = jaspar_motifs(symbol_of(card.factor)) if motif is None else _chosen_motifs(os.fspath(motif), card.factor)

    random = np.random.default_rng(0)
    with threadpool_limits(hardware.threads), Genome(Path(genome)) as reference:
        ground = choose_ground(card.split, reference, test_chrom, allow_training)
        all_peaks, skipped = read_peaks(Path(peaks), reference)
        summits = {record: own.summits for record, own in all_peaks.items() if record in ground.territory}
        inside = sum(int(spans.cover(ground.territory[record], at).sum()) for record, at in summits.items())
        _require_peaks(inside, peaks, ground)
        examples = matched_examples(reference, all_peaks, ground.territory, skipped, random)
        if skipped.total():
            log.warning(f"Skipped {describe_counts(skipped)}.")
        _require_peaks(len(examples.positives), peaks, ground)

        scorer = Scorer([model], hardware)
        whole = survey(reference, ground.territory, summits, scorer.alone())
        rivals = baselines(reference, whole, motifs)
        matched = [examples.scored(scorer.alone()), *(rival.against_matched(examples) for rival in rivals)]
        own, *others = _contenders(card, whole.bins, rivals, matched, random)
        best = measures.top_site_windows(reference, whole.records, card.thresholds.sites)
        learned = learn_motif(scorer.uncalibrated(), best, card.factor, card.learned_motif)
        evaluation = Evaluation(
            tfscan_version=__version__,
            factor=card.factor,
            architecture=card.architecture,
            weights_sha256=card.weights_sha256,
            inputs=describe_files(genome=Path(genome), peaks=Path(peaks)),
            records=list(ground.territory),
            standing=ground.standing,
            ground=ground.description,
            bound_bins=int(whole.bins.labels.sum()),
            unbound_bins=int((~whole.bins.labels).sum()),
            matched_pairs=len(examples.positives),
            card_auprc=tested.auprc if card.metrics.test and (tested := card.metrics.test.chromosome_wide) else None,
            model=own,
            baselines=others,
            calibration=measures.calibration_figures(whole.windows),
            sites=measures.site_figures(whole.records, card.thresholds.sites),
            learned_motif=learned,
            files=files,
        )
        names = [each.name for each in (own, *others)]
        pictures = {
            "precision": plots.precision_recall(names, [whole.bins, *(rival.bins for rival in rivals)]),
            "roc": plots.roc(names, matched),
            "calibration": plots.calibration(evaluation.calibration),
            "history": plots.history(card.training.history),
        }
        if loci := measures.typical_loci(whole.records, card.thresholds.sites):
            pictures["locus"] = plots.loci(reference, loci, card, rivals[0].motif)
        if learned:
            pictures["motif"] = motif_picture(learned)

    with staged(list(files.values()), force) as drafts:
        drafts[files["html"]].write_text(render_page(evaluation, card, pictures), "utf-8")
        drafts[files["json"]].write_bytes(json_bytes(evaluation))
    return evaluation


def _chosen_motifs(motif: str, factor: str) -> list[Motif]:
    if not Path(motif).exists():
        if found := jaspar_motifs(symbol_of(motif)):
            return found
        raise TfscanError(f"--motif {motif!r} is neither a file, nor an ID (as MA0139.1) or a name in JASPAR 2020.")
    given = read_motifs(Path(motif))
    named = [each for each in given if same_factor(each.name, factor) or same_factor(each.pattern, factor)]
    if len(given) > 1 and not named:
        raise TfscanError(
            f"{motif} has {len(given):,} matrices ({a_few([each.name for each in given])}), and none is named "
            f"{factor}. Give a file with the one that you mean."
        )
    return named or given


def _require_peaks(count: int, peaks: File, ground: Ground) -> None:
    if count < FEWEST_HELD_OUT:
        raise TfscanError(
            f"{peaks} has {count} usable peaks on {a_few(ground.territory)}, and {FEWEST_HELD_OUT} are needed. "
            "Give more, or choose other records with --test-chrom."
        )


def _contenders(
    card: Card,
    bins: Labelled,
    rivals: Sequence[Baseline],
    matched: Sequence[Labelled],
    random: np.random.Generator,
) -> list[Contender]:
    """The model, and then the baselines, whose F1 is at their best threshold since they bring none."""
    draws = bootstrap.draw_blocks(random)
    own_resamples = bootstrap.resampled_auprc(bins, draws)
    own_f1 = figures.measure(matched[0], card.thresholds.matched).f1
    contenders = [_contender(card.architecture, bins, own_resamples, matched[0], own_f1)]
    for rival, pairs in zip(rivals, matched[1:], strict=True):
        resamples = bootstrap.resampled_auprc(rival.bins, draws)
        contender = _contender(rival.full_name, rival.bins, resamples, pairs, figures.best_f1(pairs))
        lead = bootstrap.interval(own_resamples - resamples)
        contenders.append(replace(contender, model_lead_interval=lead, margin=rival.margin))
    return contenders


def _contender(name: str, bins: Labelled, resamples: NDArray[np.float64], pairs: Labelled, f1: float) -> Contender:
    return Contender(
        name=name,
        auprc=round(figures.auprc(bins), 4),
        auprc_interval=bootstrap.interval(resamples),
        model_lead_interval=None,
        margin=None,
        precision_at_recall=measures.precision_at_recalls(bins),
        matched=MatchedFigures(*(round(each, 4) for each in (figures.auroc(pairs), figures.auprc(pairs), f1))),
    )
