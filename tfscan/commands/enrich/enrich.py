"""Compare peaks with a background, factor by factor."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tfscan.chromatin.checks import place_for, read_for
from tfscan.commands.enrich import statistic
from tfscan.commands.enrich.report import SIGNIFICANT, EnrichedFactor, Enrichment
from tfscan.commands.enrich.samples import Sample, choose_sides
from tfscan.core.arguments import checked
from tfscan.core.arrays import Numbers
from tfscan.core.text import a_few
from tfscan.genome.genome import Genome
from tfscan.inputs.in_memory import File, Input, intervals_input, optional_intervals
from tfscan.models.library import bundled_models, require_distinct_factors
from tfscan.models.model import Model
from tfscan.models.own_motif import families_of, partner_family
from tfscan.output.files import check_figure_format, check_targets, earlier_figures, left_over
from tfscan.scanning.intervals import best_in_intervals
from tfscan.scoring.cost import hardware_for
from tfscan.scoring.scorer import Scorer

BLOCK = 5000  # bp; intervals in one block may overlap or be alike, so they are not taken as independent
LITTLE_OVERLAP = 0.05  # warn if the effective sample size is below this share of the smaller set
MOST_NAMED = 20
USUAL_WINDOWS = 1_000_000  # larger sets are sampled

log = logging.getLogger(__name__)


@checked
def enrich(
    peaks: Input,
    models: Sequence[Model],
    genome: File,
    *,
    background: Input | None = None,
    open_chromatin: Input | None = None,
    out: File | None = None,
    figure_format: str = "png",
    force: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> Enrichment:
    """Test each factor for enrichment, and list the most enriched first. The options are those of `tfscan enrich`."""
    require_distinct_factors(models)
    check_figure_format(figure_format)
    library, peaks_path = bundled_models("kmer-cnn"), intervals_input(peaks, "peaks")
    background_path, open_path = (
        optional_intervals(background, "background"),
        optional_intervals(open_chromatin, "open_chromatin"),
    )
    hardware = hardware_for([*models, *library], USUAL_WINDOWS, device, threads)
    files = {} if out is None else {kind: Path(out, f"enrichment.{kind}") for kind in (figure_format, "html")}
    inputs = [peaks_path, Path(genome), *filter(None, [background_path, open_path])]
    check_targets(list(files.values()), inputs, force)
    outdated = left_over(earlier_figures(files["html"], ["enrichment"], files.values()), inputs, force) if files else []
    open_peaks = None if open_path is None else read_for(models, open_path)

    with threadpool_limits(hardware.threads):
        with Genome(Path(genome)) as reference:
            chromatin = place_for(models, open_peaks, reference, hardware) if open_peaks else None
            peak_side, background_side, source = choose_sides(peaks_path, background_path, chromatin, reference)
            both = Sample.join([peak_side.sample, background_side.sample])
            # Score by sequence alone. Heads weigh accessibility differently, so sets that differ in accessibility
            # would seem to differ in factors.
            scorer = Scorer(models, hardware, references=library)
            logits, library_logits = np.hsplit(
                best_in_intervals(reference, scorer, both.limits, both.rows(reference)), [len(models)]
            )
        is_peak = np.arange(len(both)) < len(peak_side.sample)
        terms = statistic.covariates(
            np.vstack([peak_side.contents, background_side.contents]), both.widths, library_logits
        )
        weights = statistic.balancing_weights(terms, is_peak)
        _say_overlap(weights[is_peak], weights[~is_peak])
        blocks = np.unique((both.records << 32) + both.starts // BLOCK, return_inverse=True)[1]
        found = statistic.compare(logits, library_logits, terms, weights, is_peak, blocks)

    families = families_of([model.own_motif for model in models])
    every = [
        EnrichedFactor._make([model.card.factor, family or model.card.factor, *numbers, model.card.is_weak])
        for model, family, numbers in zip(models, families, np.array(found).T.tolist(), strict=True)
    ]
    rows = sorted(every, key=lambda row: -row.log2_odds_ratio)
    partners = {model.card.factor: partner_family(model.card, model.own_motif) for model in models}
    if misled := [f"{row.tf} ({partners[row.tf]})" for row in rows if partners[row.tf] and row.q_value < SIGNIFICANT]:
        log.warning(
            "These heads have mostly learned another family's motif, which may be what is enriched: "
            f"{a_few(misled, MOST_NAMED)}. "
            "To test a factor's own motif, give --matrix the ID that `tfscan models --tf NAME` shows."
        )
    enrichment = Enrichment(rows, len(peak_side.sample), len(background_side.sample), source, files)
    if files:
        from tfscan.commands.enrich.page import write_page

        write_page(enrichment, models, partners, peaks_path, Path(genome), force, outdated)
    return enrichment


def _say_overlap(*weights: Numbers) -> None:
    if (size := min(map(statistic.effective_size, weights))) < LITTLE_OVERLAP * min(map(len, weights)):
        log.warning(
            "The two sets differ so much in GC, CpG or how all heads score them that the comparison rests on about "
            f"{size:.0f} intervals of one. A --background more like the peaks would tell more."
        )
