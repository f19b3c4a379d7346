"""Features that describe the accessibility of the chromatin around a window.

A window's nearness to a peak falls from 1 to 0 over four distances: 400 bp and 2 kb from the peak's edge, and 200 bp
and half the peak's width from its summit. Features 0 to 3 are the largest of each nearness over all peaks, and 4 to 7
the largest of nearness times the peak's standing, which grows with its strength. The rest are feature 0 times:

8      the file's depth. A missing peak says less in a shallow experiment; this can cancel that correction at peaks
9, 10  the window's GC and CpG. A network takes those for signs of open DNA, which the peaks now show directly

Released models hold weights for exactly these, so to change one is to change the format of the model file.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from tfscan.chromatin.peaks import UNKNOWN, OpenChromatin, Places
from tfscan.core.arrays import Bases, Flags, Floats, Ints, Numbers
from tfscan.core.compiled import kernel_cache
from tfscan.core.dna import WINDOW
from tfscan.models.calibration import FEATURES, OpenCalibration

NEAR, FAR, SUMMIT_REACH = 400, 2000, 200
USUAL_PEAKS_PER_MB = 60
LARGEST_DEPTH = 3
STRONG_PER_MB = 30  # a peak's standing is high if fewer than this many per Mb are stronger
USUAL_GC, USUAL_CPG_ROOT, CONTENT_SPREAD = 0.5, 0.15, 0.1


@dataclass(frozen=True)
class Openness:
    """The accessibility features of some windows. Only windows near a peak have features other than 0."""

    are_unknown: Flags  # whether each window lies on a chromosome without a peak
    near: Ints
    features: Floats  # (near, FEATURES)
    depth: float  # the log ratio of the file's peaks per Mb to the usual number

    def logit_offset(self, calibration: OpenCalibration) -> Floats:
        """Compute the offset that the peaks add to each window's logit of being accessible enough."""
        logit_offset = np.full(len(self.are_unknown), calibration.depth_weight * self.depth, np.float32)
        _add_weighted(logit_offset, self.near, self.features, np.array(calibration.weights, np.float32))
        return logit_offset

    def matrix(self) -> Floats:
        """Build the (windows, FEATURES + 1) matrix that the weights and the depth weight turn into `logit_offset`."""
        matrix = np.zeros((len(self.are_unknown), FEATURES + 1), np.float32)
        matrix[self.near, :-1], matrix[:, -1] = self.features, self.depth
        return matrix


def openness(chromatin: OpenChromatin, bases: Bases, starts: Ints, places: Places) -> Openness:
    """Compute the accessibility features of windows that start at `starts` in `bases` and at `places` in the genome."""
    located = chromatin.locate(places)
    assert len(located) == len(starts)
    depth = min(max(math.log(chromatin.per_mb / USUAL_PEAKS_PER_MB), -LARGEST_DEPTH), LARGEST_DEPTH)
    peaks = (chromatin.starts, chromatin.ends, chromatin.farthest_ends, chromatin.summits)
    near, features = _features(located + WINDOW // 2, bases, starts, peaks, chromatin.ranks, depth)
    return Openness(located == UNKNOWN, near, features, depth)


with kernel_cache():

    @njit(cache=True, nogil=True)
    def _features(
        centres: Ints, bases: Bases, windows: Ints, peaks: tuple[Ints, Ints, Ints, Ints], ranks: Numbers, depth: float
    ) -> tuple[Ints, Floats]:
        starts, ends, farthest_ends, summits = peaks
        near, features = np.empty(len(centres), np.int64), np.empty((len(centres), FEATURES), np.float32)
        # A shallow experiment finds the stronger peaks, so a rank among its few is worth more.
        rarity = USUAL_PEAKS_PER_MB * math.exp(depth / 2)
        count = first = 0
        for number, centre in enumerate(centres):
            is_past = first < len(starts) and farthest_ends[first] <= centre - FAR
            if is_past or (first and farthest_ends[first - 1] > centre - FAR):
                first = int(np.searchsorted(farthest_ends, centre - FAR, "right"))
            if first == len(starts) or starts[first] >= centre + FAR:
                continue
            row, peak = features[count], first
            row[:] = 0
            while peak < len(starts) and starts[peak] < centre + FAR:
                edge, top = max(starts[peak] - centre, centre - ends[peak], 0), abs(centre - summits[peak])
                if edge < FAR:
                    standing, half = (
                        math.log(1 + STRONG_PER_MB / (1 + rarity * ranks[peak])),
                        (ends[peak] - starts[peak] + WINDOW) / 2,
                    )
                    for kind, share in enumerate((edge / NEAR, edge / FAR, top / SUMMIT_REACH, top / half)):
                        row[kind] = max(row[kind], 1 - share)
                        row[4 + kind] = max(row[4 + kind], (1 - share) * standing)
                peak += 1
            if row[0] > 0:
                gc, cpg = _content(bases[windows[number] : windows[number] + WINDOW])
                row[8] = row[0] * depth
                row[9] = row[0] * (gc - USUAL_GC) / CONTENT_SPREAD
                row[10] = row[0] * (math.sqrt(cpg) - USUAL_CPG_ROOT) / CONTENT_SPREAD
            near[count] = number
            count += 1
        return near[:count], features[:count]

    @njit(cache=True, nogil=True)
    def _content(window: Bases) -> tuple[float, float]:
        gc = cpg = 0
        for at in range(WINDOW):
            gc += (window[at] == 1) | (window[at] == 2)
        for at in range(WINDOW - 1):
            cpg += (window[at] == 1) & (window[at + 1] == 2)
        return gc / WINDOW, cpg / WINDOW

    @njit(cache=True, nogil=True)
    def _add_weighted(logit_offset: Floats, near: Ints, features: Floats, weights: Floats) -> None:
        """Add the weighted features in place. A matrix product's rounding would depend on the number of windows."""
        for row, number in enumerate(near):
            total = logit_offset[number]
            for feature in range(FEATURES):
                total += weights[feature] * features[row, feature]
            logit_offset[number] = total
