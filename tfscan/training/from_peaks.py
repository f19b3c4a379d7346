"""A dataset from ChIP-seq peaks and a genome."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tfscan import dna, spans
from tfscan.arrays import Bases, Flags, Ints
from tfscan.engines.engine import Engine
from tfscan.errors import TfscanError
from tfscan.formats.bed import Regions, describe_counts
from tfscan.formats.genome import Genome
from tfscan.formats.peaks import Peaks, read_peaks
from tfscan.models.card import Data, Part, SplitRecord
from tfscan.training.background import HELD_OUT_BASES, PEAK_MARGIN, TRAINING_BASES, read_background, strata_of
from tfscan.training.dataset import FEWEST_HELD_OUT, FEWEST_TRAINING, Dataset, describe_files, require_enough
from tfscan.training.examples import MAX_SHIFT, Examples, Windows
from tfscan.training.split import Territory, split_genome
from tfscan.training.survey import Survey, survey

HALF = dna.WINDOW // 2
PADDED = dna.WINDOW + 2 * MAX_SHIFT

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Positives:
    """The usable peaks of all records, in order of record and position."""

    records: NDArray[np.str_]
    summits: Ints
    strengths: NDArray[np.float64]
    windows: Windows
    strata: Ints

    def __len__(self) -> int:
        return len(self.summits)

    def __getitem__(self, chosen: Ints | Flags) -> Self:
        columns = (self.records, self.summits, self.strengths, self.windows, self.strata)
        return type(self)(*(column[chosen] for column in columns))  # type: ignore[arg-type]

    def summits_by_record(self) -> dict[str, Ints]:
        names, firsts = np.unique(self.records, return_index=True)
        return dict(zip(names.tolist(), np.split(self.summits, firsts[1:]), strict=False))

    def within(self, territory: Territory) -> Self:
        inside = [spans.cover(territory.get(name, spans.NONE), at) for name, at in self.summits_by_record().items()]
        return self[np.concatenate(inside)]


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
) -> Dataset:
    peaks, skipped = read_peaks(peaks_path, genome)
    blacklist = Regions(blacklist_path).on(genome) if blacklist_path else {}
    positives = _read_positives(genome, peaks, blacklist, skipped)
    if top_peaks is not None and top_peaks < len(positives):
        skipped["beyond --top-peaks"] = len(positives) - top_peaks
        positives = _strongest(positives, top_peaks, peaks_path, random)
    if skipped.total():
        log.info(f"Skipped {describe_counts(skipped)}.")
    if len(positives) < FEWEST_TRAINING + 2 * FEWEST_HELD_OUT:
        raise TfscanError(
            f"{peaks_path}: too few usable peaks ({len(positives)}). Training needs a hundred or so, and does "
            "better with thousands. If many were skipped, check that the genome is the peaks' assembly."
        )

    split = split_genome(genome, positives.summits_by_record(), valid_chroms, test_chroms)
    territories = (split.training, split.validation, split.test)
    parts = [positives.within(territory) for territory in territories]
    require_enough(peaks_path, "peaks", *map(len, parts))
    if between := len(positives) - sum(map(len, parts)):
        skipped["at the edge of a held-out block"] = between
        log.info(f"Skipped {between:,} at the edge of a held-out block.")

    backgrounds = [
        read_background(genome, _unbound(territory, peaks, blacklist), most_bases, random)
        for territory, most_bases in zip(territories, (TRAINING_BASES, HELD_OUT_BASES, HELD_OUT_BASES), strict=True)
    ]
    training, validation, test = (
        Examples(part.windows, background.matched(part.strata, negative_ratio, random))
        for part, background in zip(parts, backgrounds, strict=True)
    )

    def surveyor(territory: Territory) -> Callable[[Engine], Survey] | None:
        known = {record: part for record, part in territory.items() if record not in split.patchy}
        summits = {record: own.summits for record, own in peaks.items()}
        return partial(survey, genome, known, summits) if known.keys() & summits.keys() else None

    survey_validation = surveyor(split.validation)
    if survey_validation is None:
        raise TfscanError("--valid-chrom: no record that is mostly known sequence has peaks. Choose another.")
    held_out = split.validation.keys() | split.test.keys()
    return Dataset(
        training,
        backgrounds[0].pools(parts[0].strata, random),
        validation,
        test,
        survey_validation,
        surveyor(split.test),
        prior=None,
        data=Data(
            describe_files(genome=genome.path, peaks=peaks_path, blacklist=blacklist_path),
            "genome",
            dict(+skipped),
        ),
        split=SplitRecord(
            "blocks" if held_out & split.training.keys() else "records",
            *(_describe(part, territory) for part, territory in zip(parts, territories, strict=True)),
        ),
    )


def matched_examples(
    genome: Genome, peaks: Mapping[str, Peaks], territory: Territory, skipped: Counter[str], random: np.random.Generator
) -> Examples:
    """The usable peaks of a territory, and a matched negative for each. Adds the others to `skipped`."""
    own_peaks = {record: own for record, own in peaks.items() if record in territory}
    positives = _read_positives(genome, own_peaks, {}, skipped).within(territory)
    background = read_background(genome, _unbound(territory, peaks, {}), HELD_OUT_BASES, random)
    return Examples(positives.windows, background.matched(positives.strata, 1, random))


def _read_positives(
    genome: Genome, peaks: Mapping[str, Peaks], blacklist: Territory, skipped: Counter[str]
) -> Positives:
    """Centre a window on each summit. Adds to `skipped` those that cannot be used."""
    records = np.repeat(list(peaks), [len(own.summits) for own in peaks.values()])
    summits = np.concatenate([own.summits for own in peaks.values()])
    letters, strata, faults = [], [], []
    for record, own in peaks.items():
        text = b"".join(genome.letters(record, at - PADDED // 2, at + PADDED // 2) for at in own.summits.tolist())
        starts = np.arange(len(own.summits)) * PADDED + MAX_SHIFT
        reasons = {
            "too near the end of a record": (own.summits < HALF) | (own.summits + HALF > genome.lengths[record]),
            "on unknown bases (N)": ~dna.scorable(dna.encode(text), starts),
            "in the blacklist": spans.cover(blacklist.get(record, spans.NONE), own.summits),
        }
        fault = np.zeros(len(starts), bool)
        for reason, applies in reasons.items():
            skipped[reason] += int((applies & ~fault).sum())
            fault |= applies
        letters.append(text)
        strata.append(strata_of(text, starts))
        faults.append(fault)
    padded: Bases = dna.encode(b"".join(letters)).reshape(-1, PADDED)
    strengths = np.concatenate([own.strengths for own in peaks.values()])
    every = Positives(records, summits, strengths, Windows.from_padded(padded), np.concatenate(strata))
    return every[~np.concatenate(faults)]


def _strongest(positives: Positives, count: int, path: Path, random: np.random.Generator) -> Positives:
    if not positives.strengths.min() < positives.strengths.max():  # also if one is NaN
        raise TfscanError(
            f"{path}: --top-peaks ranks by signal (column 7) or score (column 5), but here those are all alike, "
            "or not all are numbers. Leave the option out, or cut the file to the peaks you want."
        )
    tie_breaks = random.random(len(positives))  # scores are often capped, and position would favour some records
    return positives[np.sort(np.lexsort((tie_breaks, -positives.strengths))[:count])]


def _unbound(territory: Territory, peaks: Mapping[str, Peaks], blacklist: Territory) -> Territory:
    """Where negatives may lie. Every peak counts here, also those too weak to train on."""
    unbound = {}
    for record, part in territory.items():
        own = peaks.get(record)
        bound = spans.merge(own.extent, own.summits[:, None] + np.array([-HALF, HALF])) if own else spans.NONE
        avoided = spans.merge(spans.widen(bound, PEAK_MARGIN), blacklist.get(record, spans.NONE))
        unbound[record] = spans.subtract(part, avoided)
    return unbound


def _describe(positives: Positives, territory: Territory) -> Part:
    return Part(len(positives), {record: part.tolist() for record, part in territory.items()})
