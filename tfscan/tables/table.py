"""Split tables, as programs and spreadsheets save them, into columns of text, without interpreting the columns."""

import csv
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from tfscan.core.arrays import Flags, Ints, Numbers
from tfscan.core.errors import TfscanError

Texts = NDArray[Any]  # of StringDType

MOST_COLUMNS = 100  # later ones, such as those of a count matrix, are passed over
MOST_TITLE_LINES = 10
ROWS_AT_ONCE = 500  # so few that the garbage collector never finds them worth a full pass
LARGEST_WHOLE_NUMBER = 1 << 48

_BLANK = re.compile(r'[\s,;"]*$')
_NOTE = re.compile(r'\s*"?(#[^\s"]*|(track|browser)(?=[\s",;]|$))')
_OPENS_A_ROW = frozenset("cC123456789")  # most rows start so, which saves trying the two patterns above
_WORD = re.compile(r'"[^"]*"|\S+')
_SPACED_NUMBERS = re.compile(r'\s*\S+(?: +"?\d\S*\s+"?\d|\s+"?\d\S* +"?\d|\s+\d\S*\s+\d\S* +\S)')
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]  # empty if there is none
    lines: Ints  # each row's line number, from 1
    columns: list[Texts]
    _numbers: dict[int, Numbers] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, column: int) -> Texts:
        """Return a column's cells, which are empty where a row has no such column."""
        return self.columns[column] if column < len(self.columns) else _texts([""] * len(self))

    def numbers(self, column: int) -> Numbers:
        """Return a column as numbers, with NaN where a cell holds none."""
        if column not in self._numbers:
            self._numbers[column] = to_numbers(self.text(column))
        return self._numbers[column]

    def whole_numbers(self, column: int) -> Numbers:
        """Return a column's whole numbers, with NaN for other cells.

        1e+06 and 1000000.0, as R and pandas write them, count. Excel's 1.23E+06 does not, as it is rounded.
        """
        numbers, is_exact = self.numbers(column), np.strings.find(self.text(column), "E+") != len("1.23")
        is_whole = (numbers == numbers.round()) & (abs(numbers) < LARGEST_WHOLE_NUMBER)
        return np.where(is_whole & is_exact, numbers, np.nan)

    def widths(self) -> Ints:
        """Count each row's cells, up to the last that is not empty."""
        widths = np.zeros(len(self), np.int64)
        for number, column in enumerate(self.columns, 1):
            widths[column != ""] = number
        return widths

    def sample(self, most: int) -> "Table":
        step = len(self) // most + 1
        return Table(self.path, self.header, self.lines[::step], [column[::step] for column in self.columns])

    def require(self, fits: Flags, fault: Callable[[int], str]) -> None:
        """Raise unless every row fits. `fault` describes the first row that does not."""
        if not fits.all():
            row = int(fits.argmin())
            raise TfscanError(f"{self.path}, line {self.lines[row]}: {fault(row)}")


def read_table(
    path: Path, lines: Sequence[str], is_header: Callable[[list[str]], bool], row_names: Container[str] = ()
) -> Table:
    """Split lines into a table, with its header if it has one.

    A header is a first line without a number, or one that `is_header` accepts, even in a comment or under a title.
    Lines that start with `#`, `track` or `browser` are comments, unless that word is one of `row_names`.
    """
    rows = [
        number
        for number, line in enumerate(lines)
        if line[:1] in _OPENS_A_ROW or not (_BLANK.match(line) or ((word := note_word(line)) and word not in row_names))
    ]
    header_line = _find_header(lines, rows, is_header)
    header = []
    if header_line is not None:
        header = cells_of(uncommented(lines[header_line]))
        rows = [number for number in rows if number > header_line and lines[number] != lines[header_line]]
    columns = list(_columns(path, lines, rows, len(header)))
    return Table(path, header, np.array(rows, np.int64) + 1, columns)


def bare_title(title: str) -> str:
    """Put a column title in lower case, without punctuation or any remark in brackets."""
    return re.sub(r" \(.*|[\W_]", "", title).lower()


def uncommented(header: str) -> str:
    return re.sub(r'^("?)#+ ?', r"\1", header)


def note_word(line: str) -> str | None:
    """Return the opening word that makes the line look like a comment, or None."""
    return None if line[:1] in _OPENS_A_ROW or not (note := _NOTE.match(line)) else note[1]


def looks_like_note(name: str) -> bool:
    return bool(_NOTE.fullmatch(name))


def to_numbers(texts: Texts) -> Numbers:
    try:
        return texts.astype(float)
    except ValueError:
        cells = texts.tolist()
    # A spreadsheet's commas separate thousands if they do so throughout the column, and are otherwise decimal commas.
    point = "" if all(_THOUSANDS.fullmatch(cell) for cell in cells if "," in cell) else "."
    numbers = {cell: _number(cell.replace(",", point)) for cell in set(cells)}
    return np.array([numbers[cell] for cell in cells])


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _find_header(lines: Sequence[str], rows: Sequence[int], is_header: Callable[[list[str]], bool]) -> int | None:
    if not rows:
        return None
    for number in rows[:MOST_TITLE_LINES]:
        if is_header(cells := cells_of(lines[number])):
            return number
        if _count_numbers(cells) > 1:  # a row of data, so no header follows
            break
    first = cells_of(lines[rows[0]])
    counted = list(map(str, range(len(first))))  # pandas' default column titles
    if len(first) > 1 and (not _count_numbers(first) or first in (counted, ["", *counted[:-1]])):
        return rows[0]
    for number in reversed(range(rows[0])):
        cells = cells_of(lines[number].replace("# ", "#", 1))
        if len(cells) == len(first) and is_header(cells) and not cells[0].endswith(":"):
            return number
    return None


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(re.fullmatch(r"-?\d[\d.,e+-]*", cell, re.IGNORECASE)) for cell in cells)


def _delimiter(line: str) -> str:
    """Guess a line's delimiter. A line separated by spaces counts as separated by tabs."""
    mark = max(";,", key=line.count)
    has_spaced_number = re.search(r"\s\d+\s+\d", re.sub(r'"[^"]*"', "", line))
    return "\t" if "\t" in line or line.count(mark) < 2 or has_spaced_number else mark


def _with_tabs(line: str, titles: int) -> str:
    """Turn separating spaces into tabs. If tabs separate all the columns already, cells may hold spaces or be empty."""
    if " " in line and ("\t" not in line or (line.count("\t") + 1 != titles and _SPACED_NUMBERS.match(line))):
        return "\t".join(_WORD.findall(line))
    return line


def cells_of(line: str) -> list[str]:
    delimiter, line = _delimiter(line), line[: csv.field_size_limit()].rstrip()
    reader = csv.reader([_with_tabs(line, 0) if delimiter == "\t" else line], delimiter=delimiter)
    return [cell.strip() for cell in next(reader)]


def _columns(path: Path, lines: Sequence[str], rows: Sequence[int], titles: int) -> Iterator[Texts]:
    delimiter = _delimiter(lines[rows[0]]) if rows else "\t"
    blocks = []
    for first in range(0, len(rows), ROWS_AT_ONCE):
        batch = rows[first : first + ROWS_AT_ONCE]
        texts = [lines[row] for row in batch]
        has_spaces = _has_spaces("".join(texts), delimiter)
        if has_spaces and delimiter == "\t":
            texts = [_with_tabs(text, titles) for text in texts]
        cells = zip_longest(*_split(path, texts, batch, delimiter), fillvalue="")
        blocks.append(
            [_texts(map(str.strip, column) if has_spaces else column) for column in islice(cells, MOST_COLUMNS)]
        )
    for column in range(max(map(len, blocks), default=0)):
        parts = [block[column] if column < len(block) else _texts([""] * len(block[0])) for block in blocks]
        yield np.concatenate(parts)


def _has_spaces(text: str, delimiter: str) -> bool:
    """Tell whether any cell in the text may hold whitespace."""
    return not text.isascii() or any(mark in text for mark in ' "\t\v\f\x1c\x1d\x1e\x1f' if mark != delimiter)


def _split(path: Path, texts: list[str], rows: Sequence[int], delimiter: str) -> list[list[str]]:
    reader = csv.reader([*texts, ""], delimiter=delimiter, skipinitialspace=True)
    cells: list[list[str]] = []
    try:
        for row in islice(reader, len(texts)):
            if reader.line_num > len(cells) + 1:  # it has swallowed the next row
                raise csv.Error("a quote is not closed on its line")
            cells.append(row)
    except csv.Error as error:
        raise TfscanError(f"{path}, line {rows[len(cells)] + 1}: {error}. Mend or remove that cell.") from None
    return cells


def _texts(cells: Iterable[str]) -> Texts:
    return np.array(list(cells), StringDType())
