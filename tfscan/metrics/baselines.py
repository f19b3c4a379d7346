"""The baselines a model has to beat: a motif matrix, GC and CpG content, and accessibility peaks if given.

Baselines get the benefit of every doubt. Bins are scored with several margins, the content model is fitted to the
same data that it is evaluated on, and the variant with the best AUPRC is reported.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

from tfscan.chromatin.peaks import OpenChromatin
from tfscan.core import dna, spans
from tfscan.core.arrays import Bases, Flags, Floats, Ints
from tfscan.datasets.examples import Examples, Labelled
from tfscan.datasets.held_out import BIN, STRIDE, UNSCORED, Survey
from tfscan.genome.genome import Genome
from tfscan.metrics.metrics import auprc
from tfscan.models.card import CONTENT_BASELINE, MATRIX_BASELINE
from tfscan.pwm.matching import strand_scores
from tfscan.pwm.matrix import Motif, log_odds

MARGINS = (0, 25, 50, 100)  # as in benchmarks/score_track.py
CELL = 25  # divides the bin and every margin
BINS_PER_READ = 5000
FIRST = 1000  # added to rank a bin first: more than logits, or a matrix's bits, ever differ by
PEAKS_BASELINE, SEQUENCE_BASELINE = "open peaks", "sequence"  # prefixes of the baselines' names
IN_OPEN_PEAKS = "in open peaks"


@dataclass(frozen=True)
class Baseline:
    name: str
    bins: Labelled
    margin: int | None = None
    motif: Motif | None = None

    @property
    def full_name(self) -> str:
        """The name followed by the matrix's factor, so that a mistyped matrix ID is noticed."""
        return f"{self.name} ({self.motif.name})" if self.motif and self.motif.name != self.motif.id else self.name

    def against_matched(self, examples: Examples) -> Labelled:
        """Score the matched examples by their best motif match or, without a motif, by GC and CpG content."""
        bases, labels = np.pad(examples.rows(), [(0, 0), (0, 1)], constant_values=dna.UNKNOWN), examples.labels()
        if self.motif:
            return Labelled(match_scores(self.motif, bases.ravel()).reshape(bases.shape).max(axis=1), labels)
        return _fitted(_content(bases.ravel()).reshape(2, *bases.shape).sum(axis=2), labels)


def baselines(genome: Genome, survey: Survey, motifs: Sequence[Motif]) -> list[Baseline]:
    """Return the best matrix baseline, if there are motifs, and the best GC and CpG content baseline."""
    bins, labels = {record.name: record.bins for record in survey.records}, survey.bins.labels
    contents = (
        Baseline(CONTENT_BASELINE, _fitted(counts, labels), margin)
        for margin, counts in _by_margin(genome, bins, _content, np.add)
    )
    return [*matrix_baselines(genome, bins, labels, motifs), best_of(contents)]


def matrix_baselines(
    genome: Genome, bins: Mapping[str, Ints], labels: Flags, motifs: Sequence[Motif]
) -> list[Baseline]:
    """Return the best matrix baseline on these bins of each chromosome, or an empty list if there are no motifs."""
    return [best_of(matrix_variants(genome, bins, labels, motifs))] if motifs else []


def matrix_variants(
    genome: Genome, bins: Mapping[str, Ints], labels: Flags, motifs: Sequence[Motif]
) -> Iterator[Baseline]:
    for motif in motifs:
        for margin, scores in _by_margin(genome, bins, partial(match_scores, motif), np.maximum):
            yield Baseline(f"{MATRIX_BASELINE} {motif.id}", Labelled(scores, labels), margin, motif)


def best_of(variants: Iterable[Baseline]) -> Baseline:
    return max(variants, key=lambda variant: auprc(variant.bins))


def match_scores(motif: Motif, bases: Bases) -> Floats:
    """Return, for each base, the log-odds in bits of the match centred on it, on the better strand."""
    best: Floats = np.maximum(*strand_scores(log_odds(motif.counts), bases)).clip(UNSCORED)
    return np.pad(best, (len(motif.counts) // 2, 0), constant_values=UNSCORED)[: len(bases)]


def _content(bases: Bases) -> Floats:
    """Flag whether each base is G or C, and whether it starts a CpG. The shape is (2, bases)."""
    is_c, is_g = bases == 1, bases == 2
    return np.stack([is_c | is_g, is_c & np.append(is_g[1:], False)]).astype(np.float32)


def _fitted(counts: Floats, labels: Flags) -> Labelled:
    features = counts.T.astype(float)
    fit = LogisticRegression(solver="newton-cholesky").fit(features, labels)
    return Labelled(fit.decision_function(features).astype(np.float32), labels)


def _by_margin(
    genome: Genome, by_record: Mapping[str, Ints], per_base: Callable[[Bases], Floats], combine: np.ufunc
) -> Iterator[tuple[int, Floats]]:
    """Yield each margin, with the per-base values combined over every bin widened by that margin."""
    parts: dict[int, list[Floats]] = {margin: [] for margin in MARGINS}
    for record, every in by_record.items():
        for bins in np.split(every, np.flatnonzero(np.diff(every // BINS_PER_READ)) + 1):
            if not len(bins):
                continue
            first, end = int(bins[0] - 1) * BIN, int(bins[-1] + 2) * BIN
            values = per_base(dna.encode(genome.letters(record, first, end)))
            cells = combine.reduceat(values, np.arange(0, end - first, CELL), axis=-1)
            for margin, pieces in parts.items():
                places = (bins * BIN - first + np.arange(-margin, BIN + margin, CELL)[:, None]) // CELL
                pieces.append(combine.reduce(cells[..., places], axis=-2))
    for margin, pieces in parts.items():
        yield margin, np.concatenate(pieces, axis=-1)


def open_baselines(genome: Genome, plain: Survey, motifs: Sequence[Motif], chromatin: OpenChromatin) -> list[Baseline]:
    """Return the baselines that use accessibility, each at its best margin. `plain` has the sequence-only logits."""
    labels, bins = plain.bins.labels, {record.name: record.bins for record in plain.records}
    centres = chromatin.locate([(record, numbers * BIN + BIN // 2) for record, numbers in bins.items()])
    strengths = {margin: _strongest_within(chromatin, centres, BIN // 2 + margin) for margin in MARGINS}
    name = f"{PEAKS_BASELINE}' strength" if chromatin.is_ranked else f"{PEAKS_BASELINE} alone"
    alone = (Baseline(name, Labelled(strength, labels), margin) for margin, strength in strengths.items())
    matrices = [
        Baseline(
            f"{matrix.name} {IN_OPEN_PEAKS}",
            Labelled(matrix.bins.scores + FIRST * np.sign(strength), labels),
            matrix.margin,
        )
        for matrix in matrix_variants(genome, bins, labels, motifs)
        for strength in strengths.values()
    ]
    return [
        Baseline(f"{SEQUENCE_BASELINE} {IN_OPEN_PEAKS}", filtered(plain, chromatin).bins),
        best_of(alone),
        *([best_of(matrices)] if matrices else []),
    ]


def filtered(plain: Survey, chromatin: OpenChromatin) -> Survey:
    """Rank first the track's bins that overlap a peak, as if the others had been left out with --regions."""
    centres = chromatin.locate([(record.name, record.windows * STRIDE + STRIDE // 2) for record in plain.records])
    return plain.rescored(plain.windows.scores + FIRST * np.sign(_strongest_within(chromatin, centres, STRIDE // 2)))


def _strongest_within(chromatin: OpenChromatin, centres: Ints, reach: int) -> Floats:
    """Score the strongest peak within `reach` of each centre: from 1 to 2 by its rank, or 0 if there is none."""
    order = np.argsort(centres)
    reached = np.searchsorted(centres[order], [chromatin.starts - reach + 1, chromatin.ends + reach])
    strongest = np.zeros(len(centres), np.float32)
    np.maximum.at(strongest, order[spans.positions(reached.T)], np.repeat(2 - chromatin.ranks, reached[1] - reached[0]))
    return strongest
