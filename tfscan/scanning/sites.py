"""Sites: runs of adjacent bins at or above a threshold."""

import numpy as np

from tfscan.arrays import Floats, Ints
from tfscan.formats.tracks import SITE, Sites

WEIGHT_UNIT = 1 << 24  # weights are integers, so that sums do not depend on where a chunk ends
RECORD_ROOM = 1 << 33  # more than any record's bins

_RUN = [("first", np.int64), ("bins", np.int64), ("top", np.float32), ("weight", np.int64), ("moment", np.int64)]
_LONG_RUN = [(name, object) for name, _ in _RUN]  # one may span a chromosome, and its moment outgrow 64 bits


class SiteCaller:
    """Takes the bins that reach the threshold, in order. The last run is held back, as later bins may extend it."""

    def __init__(self, stride: int) -> None:
        self._stride, self._open = stride, np.empty(0, _LONG_RUN)

    def add(self, records: Ints | int, bins: Ints, probabilities: Floats) -> Sites:
        """The sites that are complete. `records` are the numbers of the bins' records."""
        runs, last = _runs(records * RECORD_ROOM + bins, probabilities), self._open
        if len(last) and len(runs) and last["first"] + last["bins"] == runs["first"][0]:
            _, count, top, weight, moment = runs[0].item()
            last["moment"] += moment + last["bins"] * weight
            last["bins"] += count
            last["weight"] += weight
            last["top"] = np.maximum(last["top"], top)
            runs = runs[1:]
        if not len(runs):
            return np.empty(0, SITE)
        self._open = runs[-1:].astype(_LONG_RUN)
        return np.concatenate([self._sites(last), self._sites(runs[:-1])])

    def finish(self) -> Sites:
        last, self._open = self._open, np.empty(0, _LONG_RUN)
        return self._sites(last)

    def _sites(self, runs: np.ndarray) -> Sites:
        sites, stride, weights = np.empty(len(runs), SITE), self._stride, runs["weight"]
        sites["record"], sites["start"] = runs["first"] // RECORD_ROOM, runs["first"] % RECORD_ROOM * stride
        sites["end"], sites["probability"] = sites["start"] + runs["bins"] * stride, runs["top"]
        centres = runs["moment"] // weights * stride + runs["moment"] % weights * stride // weights
        sites["summit"] = sites["start"] + centres + stride // 2
        return sites


def _runs(keys: Ints, probabilities: Floats) -> np.ndarray:
    """A run's moment is the sum of each bin's weight times its distance from the first."""
    firsts = np.flatnonzero(np.diff(keys, prepend=keys[:1]) != 1)
    runs, weights = np.empty(len(firsts), _RUN), (probabilities * WEIGHT_UNIT).astype(np.int64) + 1
    runs["first"], runs["bins"] = keys[firsts], np.diff(firsts, append=len(keys))
    runs["top"], runs["weight"] = np.maximum.reduceat(probabilities, firsts), np.add.reduceat(weights, firsts)
    runs["moment"] = np.add.reduceat(weights * (keys - np.repeat(runs["first"], runs["bins"])), firsts)
    return runs
