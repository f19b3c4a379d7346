"""A file of open chromatin as other depths and peak callers would have made it, so that one fit serves them all."""

from dataclasses import replace

import numpy as np

from tfscan.formats.open_chromatin import OpenChromatin


def versions(peaks: OpenChromatin) -> list[OpenChromatin]:
    half = strongest(peaks, 1 / 2)
    return [
        peaks,
        of_width(peaks, 150),
        half,
        strongest(peaks, 1 / 9),
        of_width(peaks, 500),
        merged(of_width(peaks, 500), np.add),
        merged(of_width(peaks, 1000), np.maximum),
        merged(of_width(half, 2000), np.maximum),
    ]


def strongest(peaks: OpenChromatin, share: float) -> OpenChromatin:
    """Every record stays known, even if it loses all its peaks."""
    tie_breaks = peaks.summits % 997  # as good as random, and the same whatever the order of the file
    return peaks[np.sort(np.lexsort((tie_breaks, -peaks.strengths))[: int(share * len(peaks)) + 1])]


def of_width(peaks: OpenChromatin, width: int) -> OpenChromatin:
    resized = replace(peaks, starts=peaks.summits - width // 2, ends=peaks.summits + width // 2)
    return resized[np.argsort(resized.starts, kind="stable")]


def merged(peaks: OpenChromatin, combine: np.ufunc) -> OpenChromatin:
    starts, ends = peaks.covered.T
    strengths = combine.reduceat(peaks.strengths, np.searchsorted(peaks.starts, starts))
    return replace(peaks, starts=starts, ends=ends, summits=(starts + ends) // 2, strengths=strengths)
