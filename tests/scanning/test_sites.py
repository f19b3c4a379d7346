import numpy as np

from tfscan.formats.tracks import Site
from tfscan.scanning.sites import SiteCaller


def call(pieces, threshold=0.25, stride=50):
    caller = SiteCaller(stride)
    sites = [
        site
        for record, bins, values in pieces
        for site in caller.add(record, np.array(bins, int), np.float32(values), threshold)
    ]
    return sites + caller.finish()


def test_runs_end_at_low_bins_gaps_and_records():
    pieces = [("a", [2, 3, 4, 5, 7], [0.25, 0.875, 0.125, 0.5, 0.5]), ("b", [8], [1])]
    assert call(pieces) == [
        Site("a", 100, 200, 163, 0.875),  # (125 * 0.25 + 175 * 0.875) / 1.125 = 163.9
        Site("a", 250, 300, 275, 0.5),
        Site("a", 350, 400, 375, 0.5),
        Site("b", 400, 450, 425, 1),
    ]


def test_sites_do_not_depend_on_chunk_borders(random):
    bins, values = 10**9 + np.flatnonzero(random.random(500) < 0.9), random.random(500)
    whole = call([("a", bins, values[: len(bins)])], stride=1)
    assert len(whole) > 50
    assert all(site.start <= site.summit < site.end for site in whole)
    for parts in (2, 77, 600):
        cuts = np.array_split(np.arange(len(bins)), parts)
        assert call([("a", bins[cut], values[cut]) for cut in cuts], stride=1) == whole
