"""The JSON card in a model file: what the model is, what it learned from, and how well it did.

Released files must keep opening. So a new field needs a default, and anything that changes a score needs a new
FORMAT_VERSION. Unknown fields are ignored, except in the sizes and the calibration.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any, Generic

import msgspec
import numpy as np
from msgspec import Meta, Struct

from tfscan.arrays import Floats
from tfscan.errors import TfscanError, UsageError
from tfscan.models.sizes import ARCHITECTURES, OwnSizes, Sizes
from tfscan.text import a_few

FORMAT_VERSION = 1
LARGEST_FACTOR = 1e6  # of a calibration, whose numbers lie near 1 or 10
CONTENT_BASELINE = "GC and CpG"  # the other is "matrix" and its ID

Probability = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=10**9)]


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """logit = slope * score + intercept."""

    slope: Annotated[float, Meta(ge=1 / LARGEST_FACTOR, le=LARGEST_FACTOR)]
    intercept: Annotated[float, Meta(ge=-LARGEST_FACTOR, le=LARGEST_FACTOR)]
    prior: Probability | None  # the share of windows taken to be bound, where peaks could not show it

    def logits(self, scores: Floats) -> Floats:
        with np.errstate(all="ignore"):
            logits = np.float32(self.slope) * scores + np.float32(self.intercept)
        if not np.isfinite(logits).all():
            raise TfscanError("A model's scores are not finite numbers, so it is corrupt. Copy or train it again.")
        return logits

    def probabilities(self, scores: Floats) -> Floats:
        probabilities: Floats = np.exp(-np.logaddexp(0, -self.logits(scores).astype(float))).astype(np.float32)
        return probabilities


class OperatingPoint(Struct, frozen=True):
    probability: Probability
    precision: Probability
    recall: Probability


class Thresholds(Struct, frozen=True):
    """Probabilities chosen on validation data."""

    sites: Probability  # with the best F1 at the real rate of binding
    matched: Probability  # with the best F1 against matched negatives
    curve: list[OperatingPoint]  # at the real rate, by rising recall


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
    test: HeldOutFigures
    baselines: dict[str, Probability] = {}  # their chromosome-wide AUPRC on the test data


class SourceFile(Struct, frozen=True):
    name: str
    sha256: str


class Data(Struct, frozen=True):
    files: dict[str, SourceFile]  # by option: genome, peaks, blacklist, positives, negatives, motifs
    negatives: str  # genome, file or dinucleotide shuffles
    skipped: dict[str, int]  # by reason
    cell_type: str | None = None
    assembly: str | None = None


class Part(Struct, frozen=True):
    positives: int
    territory: dict[str, list[tuple[int, int]]]  # 0-based spans by record; empty for a random split


class SplitRecord(Struct, frozen=True):
    by: str  # records, blocks or random
    training: Part
    validation: Part
    test: Part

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
    """The library of a motif-cnn, whose matrices are among the tensors."""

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
    threshold: int | None  # the least score, in hundredths of a bit, that gives a strand; None for a palindrome
    closest: JasparMatch
    oriented_as: str  # the ID of the JASPAR matrix that it faces the same way as

    @property
    def sites(self) -> int:
        return sum(self.counts[0])

    @property
    def consensus(self) -> str:
        """In lower case where no base has most sites."""
        return "".join("acgtACGT"[row.index(max(row)) + 4 * (2 * max(row) > sum(row))] for row in self.counts)

    def describe(self) -> str:
        match = self.closest
        return f"{self.consensus}, closest in JASPAR to {match.name} ({match.id}, similarity {match.similarity:.2f})"


class Card(Struct, Generic[OwnSizes], frozen=True, omit_defaults=True):
    format_version: Annotated[int, Meta(ge=1)]
    tfscan_version: str
    factor: Annotated[str, Meta(min_length=1)]
    architecture: str
    sizes: OwnSizes
    weights_sha256: str
    calibration: Calibration
    thresholds: Thresholds
    metrics: Metrics
    data: Data
    split: SplitRecord
    training: Training
    motifs: MotifRecord | None = None
    learned_motif: LearnedMotif | None = None

    def share_seen(self) -> float | None:
        """Of the peaks given, those that the model learned from. Peaks on N, for one, are lost to it."""
        split = self.split
        usable = split.training.positives + split.validation.positives + split.test.positives
        return None if split.by == "random" else split.training.positives / (usable + sum(self.data.skipped.values()))

    def facts(self) -> dict[str, str]:
        data, prior, share = self.data, self.calibration.prior, self.share_seen()
        facts = {
            "cell type": data.cell_type,
            "assembly": data.assembly,
            "data": ", ".join(file.name for file in data.files.values()),
            "peaks seen": None if share is None else f"{share:.0%}",
            "negatives": f"from {data.negatives}",
            **self.split.describe(),
            "network": self.sizes.describe(),
            "motifs": self.motifs.describe() if self.motifs else None,
            "learned motif": self.learned_motif.describe() if self.learned_motif else None,
            "recipe": f"{self.training.preset}, seed {self.training.seed}",
            "calibration": f"to a prior of {prior:.2g}" if prior else "at the validation data's rate of binding",
            "threshold": f"{self.thresholds.sites:.3g}",
        }
        return {label: text for label, text in facts.items() if text}


def read_sizes(architecture: str, values: Mapping[str, Any]) -> Sizes:
    kind = ARCHITECTURES[architecture]
    names = [field.name for field in fields(kind)]
    if unknown := sorted(values.keys() - names):
        own = [name for name in names if name not in getattr(kind, "derived", ())]
        raise UsageError(f"{architecture} has no size named {unknown[0]!r}. It has {', '.join(own)}.")
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"Network sizes: {error}.") from error
