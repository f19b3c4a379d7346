import numpy as np

from tfscan.scanning.sites import SiteCaller


def call(pieces, threshold=0.25, stride=50):
    caller, sites = SiteCaller(stride), []
    for record, bins, values in pieces:
        above = np.float32(values) >= threshold
        sites += caller.add(record, np.array(bins, int)[above], np.float32(values)[above]).tolist()
    return sites + caller.finish().tolist()


def test_runs_end_at_low_bins_gaps_and_records():
    pieces = [(0, [2, 3, 4, 5, 7], [0.25, 0.875, 0.125, 0.5, 0.5]), (1, [8], [1])]
    assert call(pieces) == [
        (0, 100, 200, 163, 0.875),  # (125 * 0.25 + 175 * 0.875) / 1.125 = 163.9
        (0, 250, 300, 275, 0.5),
        (0, 350, 400, 375, 0.5),
        (1, 400, 450, 425, 1),
    ]


def test_sites_do_not_depend_on_chunk_borders(random):
    bins, values = 10**9 + np.flatnonzero(random.random(500) < 0.9), random.random(500)
    whole = call([(0, bins, values[: len(bins)])], stride=1)
    assert len(whole) > 50
    assert all(start <= summit < end for _, start, end, summit, _ in whole)
    for parts in (2, 77, 600):
        cuts = np.array_split(np.arange(len(bins)), parts)
        assert call([(0, bins[cut], values[cut]) for cut in cuts], stride=1) == whole


def test_a_site_as_long_as_a_chromosome_has_its_summit_in_the_middle():
    pieces = [(3, np.arange(first, first + 500_000), np.ones(500_000)) for first in range(0, 3_000_000, 500_000)]
    assert call(pieces, stride=100) == [(3, 0, 300_000_000, 150_000_000, 1)]
