"""A dataset from ChIP-seq peaks and a genome."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from tfscan.chromatin.peaks import OpenChromatin
from tfscan.core import spans
from tfscan.core.errors import TfscanError
from tfscan.datasets.dataset import (
    FEWEST_HELD_OUT,
    FEWEST_TRAINING,
    Dataset,
    can_be_fitted,
    cannot_be_fitted,
    describe_files,
    require_enough,
    require_overlap,
)
from tfscan.datasets.examples import Examples
from tfscan.datasets.held_out import Survey, survey
from tfscan.datasets.negatives import HELD_OUT_BASES, PEAK_MARGIN, TRAINING_BASES, read_background
from tfscan.datasets.positives import HALF, read_positives, usable_peaks
from tfscan.datasets.split import Territory, split_genome
from tfscan.engines.engine import Engine
from tfscan.genome.genome import Genome
from tfscan.models.card import Data
from tfscan.tables.intervals import Peaks, Regions, describe_counts, read_peaks

log = logging.getLogger(__name__)


def dataset_from_peaks(
    genome: Genome,
    peaks_path: Path,
    *,
    blacklist_path: Path | None,
    top_peaks: int | None,
    valid_chroms: Sequence[str],
    test_chroms: Sequence[str],
    negative_ratio: float,
    random: np.random.Generator,
    chromatin: OpenChromatin | None = None,
) -> Dataset:
    peaks, skipped = read_peaks(peaks_path, genome)
    blacklist = Regions(blacklist_path).on(genome) if blacklist_path else {}
    positives = usable_peaks(genome, peaks, peaks_path, blacklist, top_peaks, skipped, random)
    if skipped.total():
        log.warning(f"Skipped {describe_counts(skipped)}.")
    if len(positives) < FEWEST_TRAINING + 2 * FEWEST_HELD_OUT:
        raise TfscanError(
            f"{peaks_path}: too few usable peaks ({len(positives)}). Training needs a hundred or so, and does "
            "better with thousands. If many were skipped, check that the genome is the peaks' assembly."
        )

    split = split_genome(genome, positives.summits_by_record(), valid_chroms, test_chroms)
    territories = split.parts
    parts = [positives.within(territory) for territory in territories]
    require_enough(peaks_path, "peaks", *map(len, parts))
    if between := len(positives) - sum(map(len, parts)):
        skipped["at the edge of a held-out block"] = between
        log.info(f"Skipped {between:,} at the edge of a held-out block.")
    summits = {record: on_record.summits for record, on_record in peaks.items()}
    if chromatin is not None:
        require_overlap(chromatin, [summits])
        if not can_be_fitted(chromatin, summits, split.surveyed(split.validation)):
            raise cannot_be_fitted(chromatin.path, split.validation)

    backgrounds = [
        read_background(genome, unbound_territory(territory, peaks, blacklist), most_bases, random)
        for territory, most_bases in zip(territories, (TRAINING_BASES, HELD_OUT_BASES, HELD_OUT_BASES), strict=True)
    ]
    training, validation, test = (
        Examples(part.windows, background.matched(part.strata, negative_ratio, random))
        for part, background in zip(parts, backgrounds, strict=True)
    )

    def surveyor(territory: Territory) -> Callable[[Engine], Survey] | None:
        known = split.surveyed(territory)
        return partial(survey, genome, known, summits) if known.keys() & summits.keys() else None

    survey_validation = surveyor(split.validation)
    if survey_validation is None:
        raise TfscanError("--valid-chrom: no record that is mostly known sequence has peaks. Choose another.")
    return Dataset(
        validation,
        test,
        survey_validation,
        surveyor(split.test),
        prior=None,
        training=training,
        pools=backgrounds[0].pools(parts[0].strata, random),
        data=Data(
            describe_files(genome=genome.path, peaks=peaks_path, blacklist=blacklist_path),
            "genome",
            dict(+skipped),
        ),
        split=split.record(list(map(len, parts))),
        chromatin=chromatin,
    )


def matched_examples(
    genome: Genome,
    peaks: Mapping[str, Peaks],
    territory: Territory,
    skipped: Counter[str],
    random: np.random.Generator,
    blacklist: Territory | None = None,
) -> Examples:
    """Return the usable peaks in some regions, with a matched negative for each. Count unusable peaks in `skipped`."""
    held_peaks = {record: on_record for record, on_record in peaks.items() if record in territory}
    positives = read_positives(genome, held_peaks, blacklist or {}, skipped).within(territory)
    background = read_background(genome, unbound_territory(territory, peaks, blacklist or {}), HELD_OUT_BASES, random)
    return Examples(positives.windows, background.matched(positives.strata, 1, random))


def unbound_territory(territory: Territory, peaks: Mapping[str, Peaks], blacklist: Territory) -> Territory:
    """Return the regions where negatives may lie. All peaks are avoided, even those too weak to train on."""
    unbound = {}
    for record, part in territory.items():
        record_peaks = peaks.get(record)
        bound = (
            spans.merge(record_peaks.extent, record_peaks.summits[:, None] + np.array([-HALF, HALF]))
            if record_peaks
            else spans.NONE
        )
        avoided = spans.merge(spans.widen(bound, PEAK_MARGIN), blacklist.get(record, spans.NONE))
        unbound[record] = spans.subtract(part, avoided)
    return unbound
