"""The metrics of an evaluation, computed from the calibrated logits of held-out predictions."""

from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_curve

from tfscan.commands.evaluate.report import RECALLS, SAME_SITE, CalibrationBand, CalibrationFigures, SiteFigures
from tfscan.core import dna
from tfscan.core.arrays import Bases, Ints
from tfscan.datasets.examples import Labelled
from tfscan.datasets.held_out import BIN, STRIDE, SurveyedRecord
from tfscan.genome.genome import Genome
from tfscan.interpret.learned_motif import MOST_SITES
from tfscan.output.tracks import Sites
from tfscan.scanning.sites import SiteCaller
from tfscan.scoring.scorer import probabilities

BAND_EDGES = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8)


class Locus(NamedTuple):
    kind: str
    among: int
    record: SurveyedRecord
    position: int


def precision_at_recalls(sample: Labelled) -> dict[float, float]:
    """Return the precision at each of `RECALLS`, at the highest threshold that reaches that recall."""
    precision, recall, _ = precision_recall_curve(sample.labels, sample.scores, drop_intermediate=True)
    return {least: round(float(precision[recall >= least][-1]), 4) for least in RECALLS}


def calibration_figures(windows: Labelled) -> CalibrationFigures:
    values = probabilities(windows.scores)
    band = np.searchsorted(BAND_EDGES, values)
    sizes, bound, expected = (np.bincount(band, weights) for weights in (None, windows.labels, values))
    bands = [
        CalibrationBand(int(size), int(band_bound), float(band_expected / size))
        for size, band_bound, band_expected in zip(sizes, bound, expected, strict=True)
        if size
    ]
    return CalibrationFigures(round(float(expected.sum()), 1), int(bound.sum()), bands)


def site_figures(records: Sequence[SurveyedRecord], threshold: float) -> SiteFigures:
    distances = np.concatenate([_distances(_sites(record, threshold)["summit"], record.summits) for record in records])
    near = distances[distances <= SAME_SITE]
    return SiteFigures(threshold, len(distances), len(near), float(np.median(near)) if len(near) else None)


def typical_loci(records: Sequence[SurveyedRecord], threshold: float) -> list[Locus]:
    """Pick a found peak, a missed peak and a site without a peak, each with the median probability of its kind."""
    kinds: dict[str, list[tuple[float, int, int]]] = {"A hit": [], "A miss": [], "A false site": []}
    for number, record in enumerate(records):
        sites, peaks = _sites(record, threshold), record.summits
        for (*_, summit, top), distance in zip(sites.tolist(), _distances(sites["summit"], peaks), strict=True):
            kinds["A hit" if distance <= SAME_SITE else "A false site"].append((top, number, summit))
        peaks = peaks[np.isin(peaks // BIN, record.bins) & (_distances(peaks, sites["summit"]) > SAME_SITE)]
        values = probabilities(record.scores)
        firsts, ends = (np.searchsorted(record.windows, (peaks + side) // STRIDE) for side in (-SAME_SITE, SAME_SITE))
        for peak, first, end in zip(peaks.tolist(), firsts, ends, strict=True):
            kinds["A miss"].append((values[first : end + 1].max(initial=0), number, peak))
    medians = {kind: median_low(loci) for kind, loci in kinds.items() if loci}
    return [Locus(kind, len(kinds[kind]), records[number], at) for kind, (_, number, at) in medians.items()]


def top_site_windows(genome: Genome, records: Sequence[SurveyedRecord], threshold: float) -> Bases:
    """Return the windows centred on the summits of the most probable sites, best first."""
    sites = np.concatenate([_sites(record, threshold, genome.numbers[record.name]) for record in records])
    best = sites[np.argsort(-sites["probability"], kind="stable")[:MOST_SITES]]
    starts = best["summit"] - dna.WINDOW // 2
    return genome.bases(best["record"], starts, starts + dna.WINDOW).reshape(-1, dna.WINDOW)


def _sites(record: SurveyedRecord, threshold: float, number: int = 0) -> Sites:
    caller, values = SiteCaller(STRIDE), probabilities(record.scores)
    above = values >= np.float32(threshold)
    return np.concatenate([caller.add(number, record.windows[above], values[above]), caller.finish()])


def _distances(positions: Ints, others: Ints) -> NDArray[np.float64]:
    """Return the distance from each position to the nearest of `others`, which must be sorted."""
    padded = np.r_[-np.inf, others, np.inf]
    after = np.searchsorted(padded, positions)
    distances: NDArray[np.float64] = np.minimum(padded[after] - positions, positions - padded[after - 1])
    return distances
