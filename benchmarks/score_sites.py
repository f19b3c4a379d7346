#!/usr/bin/env python3
"""Check a scan's calibration and summits against ChIP-seq peaks. Shares no code with tfscan.

    score_sites.py PEAKS tfscan-out/CTCF.bw tfscan-out/CTCF.bed

A bin is bound if a peak's summit lies within 50 bp of its centre: two bins a peak at stride 50.
A site matches a peak if their summits are within 100 bp.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyBigWig
from score_track import read_summits

MATCH = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("peaks", "track", "sites"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    peaks, sites = read_summits(options.peaks), defaultdict(list)
    for fields in map(str.split, options.sites.read_text().splitlines()):
        sites[fields[0]].append(int(fields[6]))

    total, bound_bins, peak_count, found, distances = 0.0, 0, 0, 0, []
    with pyBigWig.open(str(options.track)) as track:
        for record in track.chroms().keys() & peaks.keys():
            summits = np.unique(peaks[record])
            starts, ends, values = np.array(track.intervals(record)).T
            centres = (starts + ends) // 2
            total += values.sum()
            bound_bins += (summits.searchsorted(centres - 50) < summits.searchsorted(centres + 50)).sum()
            gaps = abs(np.array(sites[record])[:, None] - summits)
            distances += gaps.min(axis=1).tolist()
            peak_count, found = peak_count + len(summits), found + (gaps <= MATCH).any(axis=0).sum()
    matched = [distance for distance in distances if distance <= MATCH]
    result = {
        "sum_of_probabilities": round(total),
        "bound_bins": int(bound_bins),
        "ratio": round(total / bound_bins, 2),
        "sites": len(distances),
        "sites_matching_a_peak": len(matched),
        "peaks": peak_count,
        "peaks_found": int(found),
        "median_summit_distance": float(np.median(matched)),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
