"""Evaluate a model, and write its metrics and an HTML page."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from tfscan import __version__
from tfscan.chromatin.checks import place_for, read_for
from tfscan.chromatin.peaks import OpenChromatin
from tfscan.commands.evaluate import measures, plots
from tfscan.commands.evaluate.held_out import Ground, choose_ground
from tfscan.commands.evaluate.report import Contender, Evaluation, MatchedFigures
from tfscan.core import spans
from tfscan.core.arguments import checked
from tfscan.core.errors import TfscanError
from tfscan.core.text import a_few
from tfscan.datasets.dataset import FEWEST_HELD_OUT, describe_files, source_file
from tfscan.datasets.examples import Labelled
from tfscan.datasets.from_peaks import matched_examples
from tfscan.datasets.held_out import survey
from tfscan.genome.genome import Genome
from tfscan.inputs.in_memory import File, Input, intervals_input, optional_intervals
from tfscan.interpret.learned_motif import learn_motif
from tfscan.interpret.logos import motif_picture
from tfscan.metrics import metrics
from tfscan.metrics.baselines import SEQUENCE_BASELINE, Baseline, baselines, open_baselines
from tfscan.models.model import Model
from tfscan.models.names import same_factor, symbol_of
from tfscan.output.figures import figure_bytes, render_page
from tfscan.output.files import (
    check_figure_format,
    check_targets,
    earlier_figures,
    file_stem,
    json_bytes,
    left_over,
    staged,
)
from tfscan.pwm.formats import read_motifs
from tfscan.pwm.jaspar import jaspar_motifs
from tfscan.pwm.matrix import Motif
from tfscan.scoring.cost import hardware_for
from tfscan.scoring.scorer import Scorer
from tfscan.tables.intervals import describe_counts, read_peaks

FIGURES = ("precision", "roc", "calibration", "history", "locus", "motif")
USUAL_WINDOWS = 1_000_000  # of a small chromosome

log = logging.getLogger(__name__)


class _Method(NamedTuple):
    """The scores of the model or a baseline. Matched windows have no genomic position, and so no accessibility."""

    whole: Baseline
    pairs: Labelled | None = None
    matched_threshold: float | None = None  # a baseline has none, so its best F1 is reported


@checked
def evaluate(
    model: Model,
    genome: File,
    peaks: Input,
    *,
    open_chromatin: Input | None = None,
    test_chrom: Sequence[str] = (),
    motif: File | None = None,
    allow_training: bool = False,
    out: File = "tfscan-out",
    figure_format: str | None = None,
    force: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> Evaluation:
    """Evaluate a model and its baselines, and write JSON and HTML. The options are those of `tfscan evaluate`."""
    card, hardware = model.card, hardware_for([model], USUAL_WINDOWS, device, threads)
    peaks, open_chromatin = intervals_input(peaks, "peaks"), optional_intervals(open_chromatin, "open_chromatin")
    if figure_format is not None:
        check_figure_format(figure_format)
    stem = f"{file_stem(card.factor)}.{card.architecture}{'.open' * (open_chromatin is not None)}.evaluation"
    files = {kind: Path(out, f"{stem}.{kind}") for kind in ("html", "json")}
    sources = [Path(genome), peaks, *filter(None, [open_chromatin])]
    check_targets(list(files.values()), sources, force)
    earlier = left_over(earlier_figures(files["json"], (f"{stem}.{name}" for name in FIGURES)), sources, force)
    open_peaks = None if open_chromatin is None else read_for([model], open_chromatin)
    motifs = _usual_motifs(model) if motif is None else _chosen_motifs(os.fspath(motif), card.factor)

    random = np.random.default_rng(0)
    with threadpool_limits(hardware.threads), Genome(Path(genome)) as reference:
        ground = choose_ground(card.split, reference, test_chrom, allow_training)
        chromatin = place_for([model], open_peaks, reference, hardware) if open_peaks else None
        if chromatin is not None:
            ground = _with_open_peaks(ground, chromatin)
        all_peaks, skipped = read_peaks(peaks, reference)
        summits = {
            record: record_peaks.summits for record, record_peaks in all_peaks.items() if record in ground.territory
        }
        inside = sum(int(spans.cover(ground.territory[record], at).sum()) for record, at in summits.items())
        _require_peaks(inside, peaks, ground)
        examples = matched_examples(reference, all_peaks, ground.territory, skipped, random)
        if skipped.total():
            log.warning(f"Skipped {describe_counts(skipped)}.")
        _require_peaks(len(examples.positives), peaks, ground)

        scorer = Scorer([model], hardware)
        whole = plain = survey(reference, ground.territory, summits, scorer.threads())
        inputs = describe_files(genome=Path(genome), peaks=peaks)
        model_pairs, plain_baselines = examples.scored(scorer.alone()), baselines(reference, plain, motifs)
        methods = [_Method(baseline, baseline.against_matched(examples)) for baseline in plain_baselines]
        name = f"--matrix, {card.matrix.describe()}" if card.matrix else card.architecture
        if chromatin is None:
            test = card.metrics.test if card.metrics else None
            threshold, tested = card.thresholds.sites, test.chromosome_wide if test else None
            methods.insert(0, _Method(Baseline(name, whole.bins), model_pairs, card.thresholds.matched))
        else:
            whole = survey(reference, ground.territory, summits, scorer.with_chromatin(chromatin).threads())
            fit = card.chromatin_fit(chromatin.is_ranked)
            threshold, tested = fit.sites, fit.test
            inputs["open_chromatin"] = source_file(chromatin.path, chromatin.sha256)
            methods[:0] = [
                _Method(Baseline(f"{name} with open chromatin", whole.bins)),
                *map(_Method, open_baselines(reference, plain, motifs, chromatin)),
                _Method(Baseline(f"{SEQUENCE_BASELINE} alone", plain.bins), model_pairs, card.thresholds.matched),
            ]
        model_metrics, *others = _contenders(methods, random)
        best = measures.top_site_windows(reference, plain.records, card.thresholds.sites)
        learned = learn_motif(scorer.uncalibrated(), best, card.factor, model.own_motif)
        evaluation = Evaluation(
            tfscan_version=__version__,
            factor=card.factor,
            architecture=card.architecture,
            weights_sha256=card.weights_sha256,
            inputs=inputs,
            records=list(ground.territory),
            standing=ground.standing,
            ground=ground.description,
            bound_bins=int(whole.bins.labels.sum()),
            unbound_bins=int((~whole.bins.labels).sum()),
            matched_pairs=len(examples.positives),
            card_auprc=tested.auprc if tested else None,
            has_matrix=bool(motifs),
            model=model_metrics,
            baselines=others,
            calibration=measures.calibration_figures(whole.windows),
            sites=measures.site_figures(whole.records, threshold),
            learned_motif=learned,
            files=files,
        )
        pictures = {
            "precision": plots.precision_recall({method.whole.full_name: method.whole.bins for method in methods}),
            "roc": plots.roc({method.whole.full_name: method.pairs for method in methods if method.pairs}),
            "calibration": plots.calibration(evaluation.calibration),
        }
        if card.training.history:
            pictures["history"] = plots.history(card.training.history)
        if loci := measures.typical_loci(whole.records, threshold):
            pictures["locus"] = plots.loci(reference, loci, threshold, plain_baselines[0].motif)
        if learned:
            pictures["motif"] = motif_picture(learned)

    figures = {f"{name}.{figure_format}": figure for name, figure in pictures.items() if figure_format}
    files |= {kind: Path(out, f"{stem}.{kind}") for kind in figures}
    files["json"] = files.pop("json")  # moved to the end, since its presence shows that the others are complete
    with staged(list(files.values()), force, [path for path in earlier if path not in files.values()]) as drafts:
        for kind, figure in figures.items():
            drafts[files[kind]].write_bytes(figure_bytes(figure, files[kind].suffix[1:]))
        page = render_page("commands/evaluate", pictures, evaluation=evaluation, card=card)
        drafts[files["html"]].write_text(page, "utf-8")
        drafts[files["json"]].write_bytes(json_bytes(evaluation))
    return evaluation


def _usual_motifs(model: Model) -> list[Motif]:
    if model.matrix:
        return [Motif(model.matrix.id, model.card.factor, model.matrix.pwm.counts)]
    return jaspar_motifs(symbol_of(model.card.factor))


def _chosen_motifs(motif: str, factor: str) -> list[Motif]:
    if not Path(motif).exists():
        if found := jaspar_motifs(symbol_of(motif)):
            return found
        raise TfscanError(f"--motif {motif!r} is neither a file, nor an ID (as MA0139.1) or a name in JASPAR 2020.")
    given = read_motifs(Path(motif))
    named = [matrix for matrix in given if same_factor(matrix.name, factor) or same_factor(matrix.pattern, factor)]
    if len(given) > 1 and not named:
        raise TfscanError(
            f"{motif} has {len(given):,} matrices ({a_few([matrix.name for matrix in given])}), and none is named "
            f"{factor}. Give a file with the one that you mean."
        )
    return named or given


def _require_peaks(count: int, peaks: File, ground: Ground) -> None:
    if count < FEWEST_HELD_OUT:
        raise TfscanError(
            f"{peaks} has {count} usable peaks on {a_few(ground.territory)}, and {FEWEST_HELD_OUT} are needed. "
            "Give more, or choose other records with --test-chrom."
        )


def _with_open_peaks(ground: Ground, chromatin: OpenChromatin) -> Ground:
    """Keep only the chromosomes with open-chromatin peaks, since the baselines that filter by those peaks need some."""
    unknown = [record for record in ground.territory if record not in chromatin.origins]
    if len(unknown) == len(ground.territory):
        raise TfscanError(
            f"{chromatin.path} has no peak on {a_few(unknown)}, where the model is judged. "
            "Give the whole file, or choose other records with --test-chrom."
        )
    territory = {record: part for record, part in ground.territory.items() if record in chromatin.origins}
    left_out = f" Left out, as they have no open peak: {a_few(unknown)}." * bool(unknown)
    return replace(ground, territory=territory, description=ground.description + left_out)


def _contenders(methods: Sequence[_Method], random: np.random.Generator) -> list[Contender]:
    """Compute each method's metrics, with bootstrap intervals. The first method must be the model."""
    draws = metrics.draw_blocks(random)
    resamples = [metrics.resampled_auprc(method.whole.bins, draws) for method in methods]
    return [
        Contender(
            name=whole.full_name,
            auprc=round(metrics.auprc(whole.bins), 4),
            auprc_interval=metrics.interval(auprcs),
            model_lead_interval=None if auprcs is resamples[0] else metrics.interval(resamples[0] - auprcs),
            margin=whole.margin,
            precision_at_recall=measures.precision_at_recalls(whole.bins),
            matched=_matched_figures(pairs, threshold) if pairs else None,
        )
        for (whole, pairs, threshold), auprcs in zip(methods, resamples, strict=True)
    ]


def _matched_figures(pairs: Labelled, threshold: float | None) -> MatchedFigures:
    f1 = metrics.best_f1(pairs) if threshold is None else metrics.measure(pairs, threshold).f1
    return MatchedFigures(*(round(metric, 4) for metric in (metrics.auroc(pairs), metrics.auprc(pairs), f1)))
