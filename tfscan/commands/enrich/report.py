"""The results of `enrich`, as rows of numbers and of text."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

SIGNIFICANT = 0.05


class EnrichedFactor(NamedTuple):
    tf: str
    group: str  # the family of its own motif, or its own name if it has none
    log2_odds_ratio: float
    low: float  # the bounds of the log2 odds ratio's 95% interval
    high: float
    peak_share: float
    background_share: float
    p_value: float
    q_value: float
    weak_head: bool

    def texts(self) -> list[str]:
        effects, shares = (self.log2_odds_ratio, self.low, self.high), (self.peak_share, self.background_share)
        numbers = [*map("{:.3f}".format, effects), *map("{:.4f}".format, shares)]
        return [
            self.tf,
            self.group,
            *numbers,
            f"{self.p_value:.3g}",
            f"{self.q_value:.3g}",
            str(self.weak_head).lower(),
        ]


@dataclass(frozen=True)
class Enrichment:
    rows: list[EnrichedFactor]  # the most enriched first
    peaks: int  # the number of peaks that were compared
    background: int
    background_source: str
    files: dict[str, Path]  # by extension

    def describe(self) -> str:
        groups = len({row.group for row in self.rows if row.q_value < SIGNIFICANT})
        found = f"Groups of factors with q < {SIGNIFICANT}: {groups}" if groups else f"No factor has q < {SIGNIFICANT}"
        return f"{self.peaks:,} peaks against {self.background:,} {self.background_source}. {found}."

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows)
