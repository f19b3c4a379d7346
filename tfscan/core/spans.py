"""Interval arithmetic on one chromosome.

Spans are an (n, 2) array of 0-based, half-open [start, end). Apart from `merge`, every function takes
them merged (sorted and not touching) and returns them so.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from tfscan.core.arrays import Flags, Ints

NONE: Ints = np.empty((0, 2), np.int64)


def single(start: int, end: int) -> Ints:
    return np.array([[start, end]], np.int64) if start < end else NONE


def merge(*groups: Ints) -> Ints:
    """Return the union of spans, which may be unsorted and may overlap."""
    spans = np.concatenate([NONE, *groups])
    spans = spans[spans[:, 0] < spans[:, 1]]
    if len(spans) < 2:
        return spans
    spans = spans[np.argsort(spans[:, 0])]
    starts, ends = spans[:, 0], np.maximum.accumulate(spans[:, 1])
    breaks = starts[1:] > ends[:-1]
    return np.column_stack([starts[np.r_[True, breaks]], ends[np.r_[breaks, True]]])


def widen(spans: Ints, margin: int) -> Ints:
    return merge(spans + np.array([-margin, margin]))


def subtract(spans: Ints, holes: Ints) -> Ints:
    if not len(holes):
        return spans
    edges = np.union1d(spans, holes)
    pieces = np.column_stack([edges[:-1], edges[1:]])
    return merge(pieces[cover(spans, pieces[:, 0]) & ~cover(holes, pieces[:, 0])])


def clip(spans: Ints, start: int, end: int) -> Ints:
    first, last = np.searchsorted(spans[:, 1], start, "right"), np.searchsorted(spans[:, 0], end)
    return spans[first:last].clip(start, end)


def cover(spans: Ints, starts: Ints, width: int = 1) -> Flags:
    """Flag the intervals [start, start + width) that lie wholly in a span."""
    if not len(spans):
        return np.zeros(len(starts), bool)
    before = np.searchsorted(spans[:, 0], starts, "right") - 1
    covered: Flags = (before >= 0) & (starts + width <= spans[before, 1])
    return covered


def overlap(spans: Ints, intervals: Ints) -> Flags:
    """Flag the intervals that overlap a span. The intervals need not be merged."""
    shared: Flags = np.searchsorted(spans[:, 1], intervals[:, 0], "right") < np.searchsorted(
        spans[:, 0], intervals[:, 1]
    )
    return shared


def of_runs(flags: Flags) -> Ints:
    """Return the runs of True as spans."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def positions(spans: Ints, step: int = 1) -> Ints:
    """List every `step`-th position of each span, from its start."""
    counts = -((spans[:, 0] - spans[:, 1]) // step)
    firsts = spans[:, 0] - step * (np.cumsum(counts) - counts)
    found: Ints = np.repeat(firsts, counts) + step * np.arange(counts.sum())
    return found


def coarsen(spans: Ints, size: int) -> Ints:
    """Return the blocks of `size` positions that the spans overlap, as spans of block numbers."""
    return merge((spans + np.array([0, size - 1])) // size)


def tiles(spans: Ints, size: int) -> list[Ints]:
    """Cut the spans into groups at every multiple of `size`."""
    return [clip(spans, tile * size, (tile + 1) * size) for tile in positions(coarsen(spans, size)).tolist()]


def portions(spans: Ints, size: int) -> list[Ints]:
    """Cut the spans into groups of `size` positions each. The last group may hold fewer."""
    held, marks = np.diff(spans).cumsum(), np.arange(0, total(spans), size)
    cut = np.searchsorted(held, marks, "right")
    limits = np.r_[spans[cut, 1] - (held[cut] - marks), spans[-1:, 1]].tolist()
    return [clip(spans, start, end) for start, end in pairwise(limits)]


def total(spans: Ints) -> int:
    return int(np.diff(spans).sum())


def total_of_all(by_record: Mapping[str, Ints]) -> int:
    return sum(map(total, by_record.values()))
