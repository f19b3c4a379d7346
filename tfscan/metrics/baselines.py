"""What a model has to beat: a motif matrix, and GC with CpG content, which alone finds promoters.

Both get the benefit of every doubt. A bin is read with each of several margins, the content model is fitted to the
very data that judges it, and of all the variants the one with the best AUPRC stands.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

from tfscan import dna
from tfscan.arrays import Bases, Flags, Floats, Ints
from tfscan.datasets.examples import Examples, Labelled
from tfscan.datasets.survey import BIN, UNSCORED, Survey
from tfscan.formats.genome import Genome
from tfscan.metrics.figures import auprc
from tfscan.models.card import CONTENT_BASELINE, MATRIX_BASELINE
from tfscan.pwm.matching import strand_scores
from tfscan.pwm.matrix import Motif, log_odds

MARGINS = (0, 25, 50, 100)  # as in benchmarks/score_track.py
CELL = 25  # divides the bin and every margin
BINS_PER_READ = 5000


@dataclass(frozen=True)
class Baseline:
    name: str
    bins: Labelled
    margin: int | None = None
    motif: Motif | None = None

    @property
    def full_name(self) -> str:
        """With the matrix's factor, so that a mistyped ID shows."""
        return f"{self.name} ({self.motif.name})" if self.motif and self.motif.name != self.motif.id else self.name

    def against_matched(self, examples: Examples) -> Labelled:
        """A window scores its best match, or without a motif by its content."""
        bases, labels = np.pad(examples.rows(), [(0, 0), (0, 1)], constant_values=dna.UNKNOWN), examples.labels()
        if self.motif:
            return Labelled(match_scores(self.motif, bases.ravel()).reshape(bases.shape).max(axis=1), labels)
        return _fitted(_content(bases.ravel()).reshape(2, *bases.shape).sum(axis=2), labels)


def baselines(genome: Genome, survey: Survey, motifs: Sequence[Motif]) -> list[Baseline]:
    """The best of the matrices, if there are any, and the content model."""
    bins, labels = {record.name: record.bins for record in survey.records}, survey.bins.labels
    contents = (
        Baseline(CONTENT_BASELINE, _fitted(counts, labels), margin)
        for margin, counts in _by_margin(genome, bins, _content, np.add)
    )
    return [*matrix_baselines(genome, bins, labels, motifs), best_of(contents)]


def matrix_baselines(
    genome: Genome, bins: Mapping[str, Ints], labels: Flags, motifs: Sequence[Motif]
) -> list[Baseline]:
    """The best of them, if there are any, on these bins of each record."""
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
    """For each base, the log-odds in bits of the match centred on it, on the better strand."""
    best: Floats = np.maximum(*strand_scores(log_odds(motif.counts), bases)).clip(UNSCORED)
    return np.pad(best, (len(motif.counts) // 2, 0), constant_values=UNSCORED)[: len(bases)]


def _content(bases: Bases) -> Floats:
    """(2, bases): whether each is G or C, and whether it starts a CpG."""
    is_c, is_g = bases == 1, bases == 2
    return np.stack([is_c | is_g, is_c & np.append(is_g[1:], False)]).astype(np.float32)


def _fitted(counts: Floats, labels: Flags) -> Labelled:
    features = counts.T.astype(float)
    fit = LogisticRegression(solver="newton-cholesky").fit(features, labels)
    return Labelled(fit.decision_function(features).astype(np.float32), labels)


def _by_margin(
    genome: Genome, by_record: Mapping[str, Ints], per_base: Callable[[Bases], Floats], combine: np.ufunc
) -> Iterator[tuple[int, Floats]]:
    """The values of the bases of each surveyed bin and its margin, combined."""
    parts: dict[int, list[Floats]] = {margin: [] for margin in MARGINS}
    for record, every in by_record.items():
        for bins in np.split(every, np.flatnonzero(np.diff(every // BINS_PER_READ)) + 1):
            if not len(bins):
                continue
            first, end = int(bins[0] - 1) * BIN, int(bins[-1] + 2) * BIN
            values = per_base(dna.encode(genome.letters(record, first, end)))
            cells = combine.reduceat(values, np.arange(0, end - first, CELL), axis=-1)
            for margin, own in parts.items():
                places = (bins * BIN - first + np.arange(-margin, BIN + margin, CELL)[:, None]) // CELL
                own.append(combine.reduce(cells[..., places], axis=-2))
    for margin, own in parts.items():
        yield margin, np.concatenate(own, axis=-1)
