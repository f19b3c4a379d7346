"""Sites: runs of adjacent bins at or above a threshold."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tfscan.arrays import Floats, Ints
from tfscan.formats.tracks import Site

WEIGHT_UNIT = 1 << 24  # weights are integers, so that sums do not depend on where a chunk ends


@dataclass
class _Run:
    record: str
    first_bin: int
    end_bin: int
    top: float
    weight: int
    moment: int  # the sum of weight * bin


class SiteCaller:
    """Takes a scan's bins in order. A run is held back until it is clear that the next chunk does not extend it."""

    def __init__(self, stride: int) -> None:
        self._stride = stride
        self._open: _Run | None = None

    def add(self, record: str, bins: Ints, probabilities: Floats, threshold: float) -> list[Site]:
        above = probabilities >= np.float32(threshold)
        finished = []
        for run in _runs(record, bins[above], probabilities[above]):
            last = self._open
            if last and (last.record, last.end_bin) == (record, run.first_bin):
                last.end_bin, last.top = run.end_bin, max(last.top, run.top)
                last.weight, last.moment = last.weight + run.weight, last.moment + run.moment
            else:
                finished += self.finish()
                self._open = run
        return finished

    def finish(self) -> list[Site]:
        run, self._open, stride = self._open, None, self._stride
        if run is None:
            return []
        summit = stride * run.moment // run.weight + stride // 2
        return [Site(run.record, run.first_bin * stride, run.end_bin * stride, summit, run.top)]


def _runs(record: str, bins: Ints, probabilities: Floats) -> Iterator[_Run]:
    if not len(bins):
        return
    firsts = np.flatnonzero(np.diff(bins, prepend=bins[0]) != 1)
    lengths = np.diff(firsts, append=len(bins))
    weights = (probabilities * WEIGHT_UNIT).astype(np.int64) + 1
    columns = (
        bins[firsts],
        lengths,
        np.maximum.reduceat(probabilities, firsts),
        np.add.reduceat(weights, firsts),
        np.add.reduceat(weights * (bins - np.repeat(bins[firsts], lengths)), firsts),
    )
    for first, length, top, weight, moment in zip(*(column.tolist() for column in columns), strict=True):
        yield _Run(record, first, first + length, top, weight, moment + first * weight)
