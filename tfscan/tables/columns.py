"""The kinds of column that a table of intervals can have: which cells fit each, and where it puts a summit."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tfscan.core.arrays import Flags, Numbers
from tfscan.tables.table import Table, Texts

NO_VALUE = ["", ".", "*", "NA", "N/A", "#N/A", "NaN", "nan", "None"]
MOST_CHROMOSOMES = 100
LARGEST_BED_SCORE = 1000

_STRETCH = re.compile(r".+:(\d+)-(\d+)")


@dataclass(frozen=True)
class Layout:
    name: str
    kinds: tuple[str, ...]  # one for each column; a kind that is not in TESTS accepts any cell
    first: int = 0  # the coordinate of a chromosome's first base: 0 or 1
    is_closed: bool = False  # whether further columns are ruled out
    doubt: str = ""  # if the summits are ambiguous, the message that says why

    @classmethod
    def of(cls, name: str, kinds: str, first: int = 0) -> Self:
        return cls(name, tuple(kinds.removesuffix("$").split()), first, kinds.endswith("$"))

    def column(self, *kinds: str) -> int | None:
        return next((column for column, kind in enumerate(self.kinds) if kind in kinds), None)

    @property
    def summit_column(self) -> int | None:
        return self.column(*SUMMITS)

    def in_columns(self, order: Sequence[int]) -> Self:
        """Move the layout's first columns to the indices in `order`. The remaining columns follow those."""
        moved = dict(zip([*order, *range(max(order) + 1, max(order) + len(self.kinds))], self.kinds, strict=False))
        return replace(self, kinds=tuple(moved.get(column, "-") for column in range(max(moved) + 1)))


@dataclass(frozen=True)
class Reading:
    """A table interpreted in one layout. Positions are 0-based, and NaN where a cell gives none."""

    table: Table
    layout: Layout

    @cached_property
    def records(self) -> Texts:
        return np.strings.strip(self.table.text(self.layout.kinds.index("chrom")), "'")

    @cached_property
    def starts(self) -> Numbers:
        return self.table.whole_numbers(self.layout.kinds.index("start")) - self.layout.first

    @cached_property
    def ends(self) -> Numbers:
        return self.table.whole_numbers(self.layout.kinds.index("end"))

    def are_intervals(self) -> Flags:
        fits: Flags = (self.starts >= -self.layout.first) & (self.starts <= self.ends) & (self.records != "")
        return fits

    def fit(self, column: int) -> Flags:
        return TESTS[self.layout.kinds[column]](self, column)

    def tested_columns(self) -> list[int]:
        return [column for column, kind in enumerate(self.layout.kinds) if kind in TESTS]

    def summits(self, column: int) -> Numbers:
        return SUMMITS[self.layout.kinds[column]](self, column)

    def inside(self, positions: Numbers) -> Numbers:
        """Replace positions outside their interval by NaN. The end counts as inside, as in ENCODE's own files."""
        return np.where((self.starts <= positions) & (positions <= self.ends), positions, np.nan)


def are_ids(table: Table, column: int) -> bool:
    return len(set(table.text(column).tolist())) == len(table)


def may_be_records(table: Table, column: int) -> bool:
    """Tell whether a column could hold chromosomes: names or small numbers, which are unlikely to be positions."""
    numbers = table.numbers(column)
    return bool((np.isnan(numbers) | ((numbers >= 1) & (numbers < MOST_CHROMOSOMES))).all())


def holds_positions(reading: Reading, column: int) -> bool:
    """Tell whether a column mostly holds positions: inside the peak, or after a second chromosome as from bedtools.

    Peaks at a chromosome's start do not count as holding a position, since a score could fall inside them.
    """
    is_inside = np.isfinite(_position(reading, column)) & (reading.starts > LARGEST_BED_SCORE)
    return bool((is_inside | (reading.table.text(column - 1) == reading.records)).mean() > 0.5)


def _offset(reading: Reading, column: int) -> Numbers:
    offsets = reading.table.whole_numbers(column)
    return np.where(offsets == -1, (reading.starts + reading.ends) // 2, reading.inside(reading.starts + offsets))


def _offset_from_1(reading: Reading, column: int) -> Numbers:
    return reading.inside(reading.starts + reading.table.whole_numbers(column) - 1)


def _position(reading: Reading, column: int) -> Numbers:
    return reading.inside(reading.table.whole_numbers(column) - reading.layout.first)


def _point(reading: Reading, column: int) -> Numbers:
    """Read the summit from a BED thick part that is one base long."""
    starts, ends = reading.table.whole_numbers(column) - reading.layout.first, reading.table.whole_numbers(column + 1)
    return np.where(ends - starts == 1, reading.inside(starts), np.nan)


def _stretch(reading: Reading, column: int) -> Numbers:
    """Read the summit as the middle of a region such as chr1:100-120."""
    matches = map(_STRETCH.fullmatch, reading.table.text(column).tolist())
    return reading.inside(
        np.array([(float(match[1]) + float(match[2])) // 2 if match else np.nan for match in matches])
    )


def _is_statistic(reading: Reading, column: int) -> Flags:
    fits = ~np.isnan(reading.table.numbers(column))
    fits[~fits] = np.isin(reading.table.text(column)[~fits], NO_VALUE)
    return fits


def _is_signal(reading: Reading, column: int) -> Flags:
    """Flag statistics, unless the column mostly holds thickStart or, as from bedtools, a second chromosome."""
    table = reading.table
    is_thick = reading.inside(table.whole_numbers(column)) <= reading.inside(table.whole_numbers(column + 1))
    is_other = is_thick | (table.text(column) == reading.records)
    return _is_statistic(reading, column) & bool(is_other.mean() <= 0.5)


def _is_ranking(reading: Reading, column: int) -> Flags:
    """Flag signal values, unless the column just numbers the rows."""
    steps = np.diff(reading.table.numbers(column))
    are_row_numbers = len(steps) > 1 and steps[0] > 0 and (steps == steps[0]).all()
    return _is_signal(reading, column) & (not are_row_numbers)


def _is_block_count(reading: Reading, column: int) -> Flags:
    """Flag BED12 block counts: the next two columns list that many sizes and starts, and the first start is 0."""
    sizes, starts = (np.strings.rstrip(reading.table.text(column + step), ",") for step in (1, 2))
    counts = np.strings.count(sizes, ",") + 1
    are_listed = (reading.table.whole_numbers(column) == counts) & (np.strings.count(starts, ",") + 1 == counts)
    fits: Flags = are_listed & ((starts == "0") | np.strings.startswith(starts, "0,"))
    return fits


def _has_no_blocks(reading: Reading, column: int) -> Flags:
    fits: Flags = (reading.table.text(column + 1) == ".") & (reading.table.text(column + 2) == ".")
    return fits


def _is_meant_as_offset(reading: Reading, column: int) -> Flags:
    """Flag whole numbers, and halves, which are refused later. Other fractions are statistics, not offsets."""
    fits: Flags = reading.table.numbers(column) % 0.5 == 0
    return fits


def _is_meant_as_inner_offset(reading: Reading, column: int) -> Flags:
    """Flag summit offsets, and lone positions in the peak, which are refused later. Two in a row are an interval."""
    is_position = np.isfinite(_position(reading, column)) & np.isnan(_position(reading, column - 1))
    return (_gives_summit(reading, column) | is_position) & ~_is_block_count(reading, column)


def _is_id(reading: Reading, column: int) -> Flags:
    return np.full(len(reading.table), are_ids(reading.table, column) and may_be_records(reading.table, column + 1))


def _gives_summit(reading: Reading, column: int) -> Flags:
    return ~np.isnan(reading.summits(column))


SUMMITS: dict[str, Callable[[Reading, int], Numbers]] = {
    "offset": _offset,
    "inner_offset": _offset,
    "offset_from_1": _offset_from_1,
    "position": _position,
    "point": _point,
    "stretch": _stretch,
}

TESTS: dict[str, Callable[[Reading, int], Flags]] = {
    **dict.fromkeys(SUMMITS, _gives_summit),
    # In a file of just ten columns, an offset outside its peak is an error, not a sign of another layout.
    "offset": _is_meant_as_offset,
    "inner_offset": _is_meant_as_inner_offset,
    "blocks": lambda reading, column: _is_block_count(reading, column) | _has_no_blocks(reading, column),
    "id": _is_id,
    "length": lambda reading, column: reading.table.numbers(column) == reading.ends - reading.starts,
    "ranking": _is_ranking,
    "sign": lambda reading, column: np.isin(reading.table.text(column), ["+", "-"]),
    "signal": _is_signal,
    "statistic": _is_statistic,
    "strand": lambda reading, column: np.isin(reading.table.text(column), ["+", "-", "?", *NO_VALUE]),
    "word": lambda reading, column: np.isnan(reading.table.numbers(column)),
}
