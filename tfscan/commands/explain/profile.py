"""One stretch of DNA as a model sees it, base by base."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from tfscan import dna
from tfscan.arrays import Bases, Floats, Ints, Numbers
from tfscan.commands.explain.targets import Target
from tfscan.engines.engine import Engine, score_all
from tfscan.mutagenesis.alignment import CORE
from tfscan.mutagenesis.mutations import importance, placed_effects
from tfscan.mutagenesis.placements import REACH
from tfscan.scoring.scorer import probabilities
from tfscan.text import printable

COLUMNS = ("name", "chrom", "position", "base", "probability", "importance", "A", "C", "G", "T")


@dataclass(frozen=True)
class Profile:
    """Each array has an entry for each base of the target, which is NaN where it cannot be scored."""

    target: Target
    probabilities: Floats  # of the window centred there
    effects: Floats  # (bases, ACGT), in log-odds

    @classmethod
    def measure(cls, target: Target, logits: Engine) -> Self:
        offsets = np.arange(target.length)
        values = _logits_and_effects(logits, target.bases, offsets)
        if target.in_other_flanks:
            near_ends = offsets[(offsets < REACH) | (offsets >= target.length - REACH)]
            others = [_logits_and_effects(logits, bases, near_ends) for bases in target.in_other_flanks]
            values[near_ends] = np.mean([values[near_ends], *others], axis=0)
        return cls(target, probabilities(values[:, 0]), values[:, 1:])

    @property
    def bases(self) -> Bases:
        return self.target.bases[dna.WINDOW : -dna.WINDOW]

    @property
    def importance(self) -> Floats:
        return importance(self.effects)

    def heights(self) -> Numbers:
        """(bases, ACGT), for a logo."""
        return np.asarray(np.eye(5)[self.bases, :4] * np.nan_to_num(self.importance)[:, None])

    def focus(self) -> int:
        """The middle of the bases that matter most, near the highest probability if there is one."""
        sums = uniform_filter1d(np.nan_to_num(self.importance).clip(0), CORE, mode="constant")
        if np.isfinite(self.probabilities).any():
            sums[abs(np.arange(len(sums)) - np.nanargmax(self.probabilities)) > dna.WINDOW // 2] = -1
        return int(sums.argmax())

    def best_window(self) -> Bases:
        """Centred on the bases that matter most, as far as its own known bases allow."""
        starts = self.target.unpadded_starts()
        wanted = dna.WINDOW // 2 + self.focus()
        return dna.windows(self.target.bases, starts[abs(starts - wanted).argmin()])

    def lines(self) -> Iterator[str]:
        target = self.target
        place = f"{printable(target.name)}\t{printable(target.record)}"
        numbers = np.column_stack([self.importance, self.effects]).tolist()
        for offset, base in enumerate(dna.decode(self.bases)):
            texts = "\t".join([f"{self.probabilities[offset]:.6g}", *(f"{each:.4f}" for each in numbers[offset])])
            yield f"{place}\t{target.start + offset}\t{base}\t{texts.replace('nan', 'NA')}\n"


def _logits_and_effects(logits: Engine, bases: Bases, offsets: Ints) -> Floats:
    """For some of a target's bases: the logit of the window centred there, and then the effects of A, C, G and T."""
    starts = offsets + dna.WINDOW // 2
    scorable, centred = dna.scorable(bases, starts), np.full(len(offsets), np.nan, np.float32)
    centred[scorable] = score_all(logits, bases, starts[scorable])
    return np.column_stack([centred, placed_effects(logits, bases, dna.WINDOW + offsets)])
