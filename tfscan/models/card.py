"""What a model file says of each factor: how it is scored, what it learned from, and how well it did.

Released files must keep opening. So a new field needs a default, and anything that changes a score needs a new
format version. Unknown fields are ignored, except in the network configs and the calibrations.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec import Meta, Struct

from tfscan.core.arrays import Floats, Numbers
from tfscan.core.errors import TfscanError, UsageError
from tfscan.core.text import a_few
from tfscan.models.calibration import NullDistribution, OpenCalibration
from tfscan.networks.config import ARCHITECTURES, Gate, Sizes
from tfscan.pwm.matrix import Pwm

LARGEST_FACTOR = 1e6  # bounds a calibration's slope and intercept, which usually lie near 1 or 10
KNEE_REACH = 5
# The kinds of baseline. A baseline's name begins with its kind.
MATRIX_BASELINE = "matrix"
CONTENT_BASELINE = "GC and CpG"
OTHERS_BASELINE = "other heads"

Probability = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=10**9)]


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """A logistic curve that flattens above a knee and ends at a ceiling, since even perfect sites are not all bound."""

    slope: Annotated[float, Meta(ge=1 / LARGEST_FACTOR, le=LARGEST_FACTOR)]
    intercept: Annotated[float, Meta(ge=-LARGEST_FACTOR, le=LARGEST_FACTOR)]
    prior: Probability | None  # the share of windows taken to be bound, where peaks could not show it
    ceiling: Annotated[float, Meta(gt=0, le=1)] = 1.0
    knee: Annotated[float, Meta(ge=-KNEE_REACH, le=KNEE_REACH)] = 0.0
    flattening: Annotated[float, Meta(ge=0, lt=1)] = 0.0  # the share of the slope that is lost above the knee

    @property
    def terms(self) -> tuple[float, ...]:
        return self.slope, self.intercept, self.ceiling, self.knee, self.flattening

    def logits(self, scores: Floats) -> Floats:
        return calibrated(scores, *self.terms)

    def probability(self, score: float) -> float:
        return 1 / (1 + math.exp(-self.logits(np.array([score], np.float32)).item()))

    def score_below(self, logit: float) -> float:
        """Return a score that is slightly lower than every score whose calibrated logit reaches `logit`."""
        scores = ((np.arange(-50, 50, 0.05) - self.intercept) / self.slope).astype(np.float32)
        return float(scores[self.logits(scores) < logit].max(initial=-np.inf))


def calibrated(scores: Floats, *terms: float | Numbers) -> Floats:
    """Turn scores into logits with a Calibration's `terms`, each a single number or one for each score."""
    slope, intercept, ceiling, knee, flattening = terms
    with np.errstate(all="ignore"):
        linear = np.asarray(slope, np.float32) * scores + np.asarray(intercept, np.float32)
    if not np.isfinite(linear).all():
        raise TfscanError("A model's scores are not finite numbers, so it is corrupt. Copy or train it again.")
    bounded = linear.astype(float).clip(-700, 700)  # so that no step overflows
    bent = bounded - flattening * np.log1p(np.exp(bounded - knee))
    logits: Floats = (np.log(ceiling) - np.log(1 - ceiling + np.exp(-bent))).astype(np.float32)
    return logits


class OperatingPoint(Struct, frozen=True):
    probability: Probability
    precision: Probability
    recall: Probability
    least_precision: Probability | None = None  # the precision's one-sided 90% lower bound

    @property
    def promise(self) -> float:
        return self.precision if self.least_precision is None else self.least_precision


class Thresholds(Struct, frozen=True):
    """The probability thresholds that were chosen on validation data."""

    sites: Probability  # the threshold with the best F1 at the real rate of binding
    matched: Probability  # the threshold with the best F1 against matched negatives
    curve: list[OperatingPoint]  # precision and recall at the real rate of binding, by rising recall


class Figures(Struct, frozen=True):
    auroc: Probability
    auprc: Probability
    f1: Probability
    positives: int
    negatives: int


class HeldOutFigures(Struct, frozen=True):
    matched: Figures
    chromosome_wide: Figures | None


class Metrics(Struct, frozen=True):
    validation: HeldOutFigures
    test: HeldOutFigures | None  # None for a shared network's head whose experiment has too little test data
    baselines: dict[str, Probability] = {}  # each baseline's chromosome-wide AUPRC on the test data


class Specificity(Struct, frozen=True):
    """How specific a head of a shared network is to its own factor, judged on the validation data."""

    baselines: dict[str, Probability]  # each baseline's chromosome-wide AUPRC
    not_ahead_of: list[str]  # the baselines that the head does not clearly beat
    relatives: list[str]  # the factors whose sites the head cannot tell from its own


class SourceFile(Struct, frozen=True):
    name: str
    sha256: str


class ChromatinFit(Struct, frozen=True):
    """A calibration that uses accessibility, with its own thresholds and chromosome-wide metrics."""

    calibration: OpenCalibration
    sites: Probability
    curve: list[OperatingPoint]
    validation: Figures | None  # None for a model made from a matrix
    test: Figures | None


class Chromatin(Struct, frozen=True):
    """A head's fits to open chromatin."""

    source: SourceFile | None  # the accessibility peaks; None for a matrix, whose fits come from many files
    open_dna_ahead: Probability  # how often the head's first network scored those peaks above their flanks
    unranked: ChromatinFit
    ranked: ChromatinFit | None  # None if those peaks had no signal values to rank them by


class Data(Struct, frozen=True):
    files: dict[str, SourceFile]  # keyed by option: genome, peaks, blacklist, positives, negatives, motifs
    negatives: str  # genome, file or dinucleotide shuffles
    skipped: dict[str, int]  # how many inputs were skipped, by reason
    cell_type: str | None = None
    assembly: str | None = None
    experiments: list[str] = []  # this factor's experiments in a shared network; it is calibrated to the first


RecordedTerritory = dict[str, list[tuple[int, int]]]  # 0-based regions by chromosome


class Part(Struct, frozen=True):
    positives: int
    territory: RecordedTerritory  # empty for a random split


class SplitRecord(Struct, frozen=True):
    by: str  # records, blocks or random
    training: Part
    validation: Part
    test: Part

    @property
    def territories(self) -> list[RecordedTerritory]:
        return [part.territory for part in (self.training, self.validation, self.test)]

    def on(self, territories: Sequence[RecordedTerritory]) -> "SplitRecord":
        positives = [part.positives for part in (self.training, self.validation, self.test)]
        return SplitRecord(self.by, *map(Part, positives, territories))

    def describe(self) -> dict[str, str]:
        parts = {"training": self.training, "validation": self.validation, "test": self.test}
        if self.by == "random":
            return {name: f"{part.positives:,} sequences" for name, part in parts.items()}
        return {
            name: f"{part.positives:,} peaks on {'blocks of ' * (self.by == 'blocks')}{a_few(part.territory)}"
            for name, part in parts.items()
        }


class Checkpoint(Struct, frozen=True):
    step: int
    loss: float
    validation_auroc: float


class Training(Struct, frozen=True):
    preset: str
    seed: int
    top_peaks: int | None
    negative_ratio: float | None
    device: str
    threads: int
    history: list[Checkpoint]


class MotifRecord(Struct, frozen=True):
    """The motif library of a motif-cnn. Its matrices are stored among the network's tensors."""

    source: str
    pvalue: Probability
    patterns: list[str]  # the names of the words, in the order of the embedding's rows
    skipped: int  # matrices that cannot reach the p-value

    def describe(self) -> str:
        return f"{len(self.patterns):,} patterns from {self.source}, p <= {self.pvalue:.3g}"


class JasparMatch(Struct, frozen=True):
    id: str
    name: str
    similarity: float


class LearnedMotif(Struct, frozen=True):
    counts: Annotated[list[tuple[Count, Count, Count, Count]], Meta(min_length=1, max_length=100)]  # of A, C, G and T
    threshold: int | None  # a match's least score in 1/100 bits, or None for a palindrome; not used in scoring
    closest: JasparMatch | None  # the most similar JASPAR matrix; None for a model made from a matrix
    oriented_as: str  # the ID of the matrix whose strand orientation the motif follows

    @classmethod
    def of(cls, pwm: Pwm, closest: JasparMatch | None, oriented_as: str) -> Self:
        counts = list(map(tuple, pwm.counts.round().astype(int).tolist()))
        return cls(counts, None if pwm.is_palindrome else pwm.match_score(), closest, oriented_as)

    @property
    def sites(self) -> int:
        return sum(self.counts[0])

    @property
    def pwm(self) -> Pwm:
        return Pwm(np.array(self.counts, float))

    @property
    def consensus(self) -> str:
        return self.pwm.consensus

    def describe(self) -> str:
        if (match := self.closest) is None:
            return self.consensus
        return f"{self.consensus}, closest in JASPAR to {match.name} ({match.id}, similarity {match.similarity:.2f})"


class Head(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a model file stores for one factor: its networks, calibration, training data and metrics."""

    factor: Annotated[str, Meta(min_length=1)]
    networks: list[Count]  # indices into the file's networks: one, or a screen and the one behind its gate
    output: Count | None = None  # the index of this head's output, if its first network is shared
    gate: Gate | None = None
    calibration: Calibration
    thresholds: Thresholds
    metrics: Metrics | None  # None for a model made from a matrix
    data: Data
    split: SplitRecord
    training: Training  # its history is that of the head's last network
    learned_motif: LearnedMotif | None = None
    specificity: Specificity | None = None
    chromatin: Chromatin | None = None
    random_effects: NullDistribution | None = None  # from the validation DNA, scored without accessibility

    @property
    def reads_ranks(self) -> bool:
        return bool(self.chromatin and self.chromatin.ranked)

    def chromatin_fit(self, is_ranked: bool) -> ChromatinFit:
        """Return the fit for accessibility peaks with or without signal values. The head must have fits."""
        assert self.chromatin
        return self.chromatin.ranked if is_ranked and self.chromatin.ranked else self.chromatin.unranked

    @property
    def is_weak(self) -> bool:
        return bool(self.specificity and self.specificity.not_ahead_of)

    @property
    def relatives(self) -> list[str]:
        return self.specificity.relatives if self.specificity else []


class MatrixRecord(Struct, frozen=True):
    id: str
    source: str  # a release of JASPAR, or a file
    group: str | None  # the group of species, if JASPAR knows it
    information: float  # bits
    general_heads: int  # how many bundled heads make up its general score; 0 if the matrix is used alone
    match_weight: float = 0  # what a match adds to the general score, for each tenfold fall in its p-value

    def describe(self) -> str:
        return "joined" if self.match_weight else "alone"


class Card(Head, frozen=True, kw_only=True):
    """A head, with what its file says of its networks."""

    format_version: int
    tfscan_version: str
    architecture: str
    sizes: Sizes  # the config of its last network
    screen_sizes: Sizes | None = None
    weights_sha256: str
    motifs: MotifRecord | None = None
    also_called: list[str] = []
    matrix: MatrixRecord | None = None

    def share_seen(self) -> float | None:
        """Return the share of the given peaks that the model trained on. Skipped ones, as on N, are in the total."""
        split = self.split
        usable = split.training.positives + split.validation.positives + split.test.positives
        return None if split.by == "random" else split.training.positives / (usable + sum(self.data.skipped.values()))

    def facts(self) -> dict[str, str]:
        if matrix := self.matrix:
            return {
                "information": f"{matrix.information} bits",
                "score": f"its best match, {matrix.describe()}" + " with the general score" * bool(matrix.match_weight),
                "calibration": f"to a prior of {self.calibration.prior:.2g}, and not validated for this factor",
                "threshold": f"{self.thresholds.sites:.3g}",
            }
        data, prior, share = self.data, self.calibration.prior, self.share_seen()
        source = data.experiments[0] if data.experiments else "the validation data"
        cells = self.chromatin.source if self.chromatin else None
        rivals = " or ".join(self.specificity.not_ahead_of) if self.specificity else ""
        facts = {
            "also called": ", ".join(self.also_called),
            "weak": rivals and f"on validation data, it is not clearly ahead of: {rivals}",
            "close relatives": ", ".join(self.relatives),
            "cell type": data.cell_type,
            "assembly": data.assembly,
            "data": ", ".join(file.name for file in data.files.values()),
            "experiments": ", ".join(data.experiments),
            "peaks seen": None if share is None else f"{share:.0%}",
            "negatives": f"from {data.negatives}",
            **self.split.describe(),
            "first network": self.screen_sizes.describe() if self.screen_sizes else None,
            "gate": f"passed by {self.gate.share:.1%} of the unbound validation windows" if self.gate else None,
            "network": self.sizes.describe(),
            "motifs": self.motifs.describe() if self.motifs else None,
            "learned motif": self.learned_motif.describe() if self.learned_motif else None,
            "recipe": f"{self.training.preset}, seed {self.training.seed}",
            "calibration": f"to a prior of {prior:.2g}" if prior else f"at the rate of binding in {source}",
            "ceiling": f"{self.calibration.ceiling:.3g}" if self.calibration.ceiling < 1 else None,
            "threshold": f"{self.thresholds.sites:.3g}",
            "open chromatin": f"fitted to {cells.name}" if cells else "no fit",
            "variants' p-values": f"down to {self.random_effects.least_p_value:.2g}" if self.random_effects else None,
        }
        return {label: text for label, text in facts.items() if text}


def read_sizes(architecture: str, values: Mapping[str, Any]) -> Sizes:
    kind = ARCHITECTURES[architecture]
    names = [field.name for field in fields(kind)]
    if unknown := sorted(values.keys() - names):
        settable = [name for name in names if name not in getattr(kind, "derived", ())]
        raise UsageError(f"{architecture} has no size named {unknown[0]!r}. It has {', '.join(settable)}.")
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"Network sizes: {error}.") from error
