"""ChIP-seq peaks: where each one's summit is, and how strong it is."""

import logging
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfscan import spans
from tfscan.arrays import Ints
from tfscan.errors import TfscanError
from tfscan.formats.bed import P_VALUE, Q_VALUE, SCORE, SIGNAL, STRAND, SUMMIT, Row, place_rows, read_rows, whole_number
from tfscan.formats.genome import Genome

PEAK_SUFFIXES = (".narrowpeak", ".broadpeak", ".bed")

# A number however it is spelled (9,5 or NA), so that no spelling makes a narrowPeak file lose its summits.
_STATISTIC = re.compile(r"[^a-df-z]*|n/?a|nan|-?inf", re.IGNORECASE)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Peaks:
    """The peaks of one record, by position, one for each distinct summit."""

    summits: Ints
    strengths: NDArray[np.float64]  # NaN where there is none
    extent: Ints  # merged spans of all the rows


def factor_of(path: Path) -> str:
    """A file's name, less its extensions."""
    name = Path(path.name)
    while name.suffix.lower() in (*PEAK_SUFFIXES, ".gz", ".bgz", ".txt", ".tsv"):
        name = Path(name.stem)
    return name.name


def read_peaks(path: Path, genome: Genome) -> tuple[dict[str, Peaks], Counter[str]]:
    """Peaks by record, in order of name, and the number of rows left out for each reason."""
    rows = list(read_rows(path))
    if not rows:
        raise TfscanError(f"{path} holds no peaks. Give a BED or narrowPeak file with at least one row.")
    summits, strength, has_summits = measure_rows(rows, path)
    log.info(f"{path}: {len(rows):,} peaks, centred on their {'summits' if has_summits else 'midpoints'}.")

    placed, skipped = place_rows(rows, genome, path)
    peaks = {}
    for record, own_rows in sorted(placed.items()):
        positions = np.array([summits[row.line] for row in own_rows])
        strengths = np.array([strength[row.line] for row in own_rows])
        strongest_first = np.argsort(-strengths)
        positions, firsts = np.unique(positions[strongest_first], return_index=True)
        skipped["with the same summit as another"] += len(own_rows) - len(positions)
        extent = spans.merge(np.array([(row.start, row.end) for row in own_rows]))
        peaks[record] = Peaks(positions, strengths[strongest_first][firsts], extent)
    return peaks, skipped


def measure_rows(rows: list[Row], path: Path) -> tuple[dict[int, int], dict[int, float], bool]:
    """By line, each row's summit or midpoint, and its signal or score; and whether the file has summits."""
    has_statistics = any(map(_has_statistics, rows)) and not all(map(_has_thick_part, rows))
    has_summits = has_statistics and any(len(row.rest) > SUMMIT and _has_statistics(row) for row in rows)
    summits = {row.line: _summit(row, path) if has_summits else _midpoint(row) for row in rows}
    has_signal = has_statistics and len({"".join(row.rest[SIGNAL:P_VALUE]) for row in rows}) > 1
    return summits, _column(rows, SIGNAL if has_signal else SCORE), has_summits


def _has_statistics(row: Row) -> bool:
    """Shaped like narrowPeak or broadPeak: a strand, then three numbers."""
    return (
        len(row.rest) > Q_VALUE
        and row.rest[STRAND] in ("+", "-", ".", "*", "")
        and all(map(_STATISTIC.fullmatch, row.rest[SIGNAL:SUMMIT]))
    )


def _has_thick_part(row: Row) -> bool:
    """Shaped like BED9 to BED12, whose tenth column counts blocks."""
    if len(row.rest) <= P_VALUE:
        return False
    start, end = whole_number(row.rest[SIGNAL]), whole_number(row.rest[P_VALUE])
    is_unset = start == end == 0 and len(row.rest) != SUMMIT + 1
    return is_unset or (start is not None and end is not None and row.start <= start <= end <= row.end)


def _summit(row: Row, path: Path) -> int:
    if len(row.rest) <= SUMMIT:
        raise TfscanError(
            f"{path}, line {row.line}: {len(row.rest) + 3} columns, where other rows have a summit in column 10. "
            "Complete or remove the row."
        )
    offset = whole_number(row.rest[SUMMIT])
    if offset is None or not -1 <= offset <= row.end - row.start:
        raise TfscanError(
            f"{path}, line {row.line}: the summit in column 10, {row.rest[SUMMIT][:30]!r}, is not within this peak of "
            f"{row.end - row.start:,} bp. Give it as an offset from the start, or -1, or keep only columns 1 to 6."
        )
    return _midpoint(row) if offset == -1 else row.start + offset


def _midpoint(row: Row) -> int:
    return (row.start + row.end) // 2


def _column(rows: list[Row], column: int) -> dict[int, float]:
    values = {}
    for row in rows:
        try:
            values[row.line] = float(row.rest[column])
        except (IndexError, ValueError):
            values[row.line] = np.nan
    return values
