"""What a model has to beat when it is given open chromatin: the peaks alone, and the usual ways to filter by them."""

from collections.abc import Sequence

import numpy as np

from tfscan import spans
from tfscan.arrays import Floats, Ints
from tfscan.datasets.examples import Labelled
from tfscan.datasets.survey import BIN, STRIDE, Survey
from tfscan.formats.genome import Genome
from tfscan.formats.open_chromatin import OpenChromatin
from tfscan.metrics.baselines import MARGINS, Baseline, best_of, matrix_variants
from tfscan.pwm.matrix import Motif

FIRST = 1000  # more than logits, or a matrix's bits, ever differ by
PEAKS_BASELINE, SEQUENCE_BASELINE = "open peaks", "sequence"  # with which names begin
IN_OPEN_PEAKS = "in open peaks"


def open_baselines(genome: Genome, plain: Survey, motifs: Sequence[Motif], chromatin: OpenChromatin) -> list[Baseline]:
    """`plain` has the model's logits from the sequence alone. As for other baselines, the best margins stand."""
    labels, bins = plain.bins.labels, {record.name: record.bins for record in plain.records}
    centres = chromatin.locate([(record, own * BIN + BIN // 2) for record, own in bins.items()])
    strengths = {margin: _strongest_within(chromatin, centres, BIN // 2 + margin) for margin in MARGINS}
    name = f"{PEAKS_BASELINE}' strength" if chromatin.is_ranked else f"{PEAKS_BASELINE} alone"
    alone = (Baseline(name, Labelled(own, labels), margin) for margin, own in strengths.items())
    matrices = [
        Baseline(f"{each.name} {IN_OPEN_PEAKS}", Labelled(each.bins.scores + FIRST * np.sign(own), labels), each.margin)
        for each in matrix_variants(genome, bins, labels, motifs)
        for own in strengths.values()
    ]
    return [
        Baseline(f"{SEQUENCE_BASELINE} {IN_OPEN_PEAKS}", filtered(plain, chromatin).bins),
        best_of(alone),
        *([best_of(matrices)] if matrices else []),
    ]


def filtered(plain: Survey, chromatin: OpenChromatin) -> Survey:
    """The track's bins that overlap a peak rank first, as if the others had been left out with --regions."""
    centres = chromatin.locate([(record.name, record.windows * STRIDE + STRIDE // 2) for record in plain.records])
    return plain.rescored(plain.windows.scores + FIRST * np.sign(_strongest_within(chromatin, centres, STRIDE // 2)))


def _strongest_within(chromatin: OpenChromatin, centres: Ints, reach: int) -> Floats:
    """From 1 to 2 by the peak's rank, and 0 where there is none."""
    order = np.argsort(centres)
    reached = np.searchsorted(centres[order], [chromatin.starts - reach + 1, chromatin.ends + reach])
    strongest = np.zeros(len(centres), np.float32)
    np.maximum.at(strongest, order[spans.positions(reached.T)], np.repeat(2 - chromatin.ranks, reached[1] - reached[0]))
    return strongest
