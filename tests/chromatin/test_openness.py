"""Open chromatin's features and curve, against their definitions one window at a time."""

import math

import numpy as np
import pytest
from helpers import example_sequence, write_fasta
from scipy.special import expit
from scipy.stats import rankdata

from tfscan.chromatin.features import openness
from tfscan.chromatin.peaks import OpenChromatinFile
from tfscan.core import dna
from tfscan.genome.genome import Genome
from tfscan.models.calibration import OpenCalibration
from tfscan.scoring.scorer import probabilities
from tfscan.training.open_chromatin import merged, of_width, strongest

CURVE = OpenCalibration(0.9, 0.5, 0.3, 0.2, -3, [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, -0.3, 0.2], -1)


@pytest.fixture
def placed(tmp_path):
    def place(rows):
        lines = (
            f"{at}\t{start}\t{end}\t.\t0\t.\t{signal}\t-1\t-1\t{summit - start}\n"
            for at, start, end, summit, signal in rows
        )
        (tmp_path / "open.bed").write_text("".join(lines))
        with Genome(write_fasta(tmp_path / "g.fa", dict.fromkeys("abc", "A" * 300_000))) as genome:
            return OpenChromatinFile(tmp_path / "open.bed").on(genome)

    return place


def defined_offset(rows, record, centre, window):
    extent = sum(
        max(row[2] for row in rows if row[0] == at) - min(row[1] for row in rows if row[0] == at)
        for at in {row[0] for row in rows}
    )
    depth, features = math.log(len(rows) / extent * 1e6 / 60), np.zeros(8)
    for (at, start, end, summit, _), rank in zip(rows, rankdata([-row[4] for row in rows]) / len(rows), strict=True):
        if at == record and start - 2000 < centre < end + 2000:
            edge, top = max(start - centre, centre - end, 0), abs(centre - summit)
            nearness = 1 - np.array([edge / 400, edge / 2000, top / 200, top / ((end - start) / 2 + 100)])
            standing = math.log(1 + 30 / (1 + 60 * rank * math.exp(depth / 2)))
            features = np.maximum(features, [*nearness, *nearness * standing])
    gc, cpg = (window.count("C") + window.count("G")) / 200, window.count("CG") / 200
    others = features[0] * np.array([depth, 10 * (gc - 0.5), 10 * (math.sqrt(cpg) - 0.15)])
    return np.dot([*features, *others], CURVE.weights) + CURVE.depth_weight * depth


def test_windows_in_any_order_get_the_defined_probability(placed, random):
    rows = []
    for record in random.choice(["a", "b", "elsewhere"], 150):
        start, width = random.integers(200_000), random.choice([150, 700, 9000])
        rows.append((record, start, start + width, start + random.integers(width // 4, width), random.integers(20)))
    starts = {record: random.integers(0, 220_000, 300) for record in "bca"}
    sequence, places = example_sequence().upper(), [(record, at) for record, own in starts.items() for at in own]
    around = openness(
        placed(rows), dna.encode(sequence.encode()), np.array([at for _, at in places]), list(starts.items())
    )
    assert np.flatnonzero(around.are_unknown).tolist() == list(range(300, 600))
    scores = random.normal(0, 4, 900).astype(np.float32)
    logit_offset = np.array([defined_offset(rows, record, at + 100, sequence[at : at + 200]) for record, at in places])
    expected = 0.9 * expit(0.5 * scores + 0.3) * expit(0.2 * scores - 3 + logit_offset)
    assert probabilities(CURVE.logits(scores, around.logit_offset(CURVE))) == pytest.approx(expected, rel=1e-4)
    assert around.matrix() @ [*CURVE.weights, CURVE.depth_weight] == pytest.approx(logit_offset, abs=1e-4)


def test_extreme_scores_stay_within_the_ceiling():
    logits = CURVE.logits(np.float32([-1e30, 1e30]), np.zeros(2, np.float32))
    assert probabilities(logits) == pytest.approx([0, 0.9])


def test_the_versions_that_a_fit_learns_from(placed):
    peaks = placed([("a", 1000, 1100, 1050, 5), ("a", 1300, 1400, 1350, 7), ("a", 99_000, 99_100, 99_050, 1)])
    origin = peaks.origins["a"]
    wide = merged(of_width(peaks, 400), np.add)
    assert (wide.covered - origin).tolist() == [[850, 1550], [98_850, 99_250]]
    assert (wide.strengths.tolist(), (wide.summits - origin).tolist()) == ([12, 1], [1200, 99_050])
    assert strongest(peaks, 0.5).strengths.tolist() == [5, 7]


def test_the_order_of_the_records_does_not_choose_among_ties(placed):
    rows = [(record, at, at + 150, at + 75, 1) for record in "ab" for at in range(0, 290_000, 7001)]
    assert strongest(placed(rows), 0.5).starts.tolist() == strongest(placed(rows[::-1]), 0.5).starts.tolist()
