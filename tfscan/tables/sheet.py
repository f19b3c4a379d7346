"""A sheet of ChIP-seq experiments: a table with a header, and a row for each."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfscan.core.errors import TfscanError
from tfscan.core.text import a_few
from tfscan.inputs.files import SHEET, read_lines
from tfscan.tables.table import read_table

REQUIRED = ("tf", "peaks")
OPTIONAL = ("cell_type", "open_chromatin", "withheld")
NO_VALUE = ("", "NA", "N/A", "nan", "NaN", ".", "-")

_TWO_TITLES = re.compile(r'(?i)[#"\s]*(?:tf|peaks)["\s]*([,;])["\s]*(?:tf|peaks)["\s]*')

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Experiment:
    factor: str
    peaks: Path
    cell_type: str | None
    open_chromatin: Path | None
    withheld: tuple[str, ...]  # chromosomes on which it gives no labels


def read_sheet(path: Path) -> list[Experiment]:
    """Read the experiments. Paths are relative to the sheet's folder, and unknown columns are ignored."""
    lines = list(read_lines(path, SHEET))
    if two_columns := next(filter(None, map(_TWO_TITLES.fullmatch, lines)), None):
        # The table reader takes a lone comma for part of a cell.
        lines = [line.rstrip() + two_columns[1] for line in lines]
    table = read_table(path, lines, lambda cells: set(REQUIRED) <= set(map(_title, cells)))
    titles = list(map(_title, table.header))
    if missing := [title for title in REQUIRED if title not in titles]:
        found = (
            f"Its columns are {a_few(table.header)}." if titles else f"It begins {''.join(lines[:1]).strip()[:80]!r}."
        )
        raise TfscanError(f"{path} needs a column headed {' and one headed '.join(missing)}. {found}")
    if twice := [title for title in (*REQUIRED, *OPTIONAL) if titles.count(title) > 1]:
        raise TfscanError(f"{path} has two columns headed {twice[0]}. Keep one.")
    if not table:
        raise TfscanError(f"{path} lists no experiment. Give a row for each, under the header.")

    if others := [cell for cell in table.header if cell and _title(cell) not in (*REQUIRED, *OPTIONAL)]:
        log.info(f"{path}: passing over the columns {a_few(others)}. The optional ones are {', '.join(OPTIONAL)}.")

    def cells(title: str) -> list[str]:
        texts = table.text(titles.index(title)).tolist() if title in titles else [""] * len(table)
        return ["" if text in NO_VALUE else text for text in texts]

    def files(title: str) -> list[Path | None]:
        found = [path.parent / Path(cell).expanduser() if cell else None for cell in cells(title)]
        table.require(
            np.array([file is None or file.is_file() for file in found]),
            lambda row: f"there is no file {found[row]}. Give its path in full, or from the sheet's folder.",
        )
        return found

    table.require(table.widths() <= len(titles), lambda _: "more cells than titles. Quote a cell that holds commas.")
    for title in REQUIRED:
        table.require(np.array(cells(title)) != "", lambda _, title=title: f"its {title} is empty.")  # type: ignore[misc]
    table.require(
        np.array(["," not in name and name.lower() != "all" for name in cells("tf")]),
        lambda row: f"a head named {cells('tf')[row]!r} could not be chosen. Use no comma in a name, and not `all`.",
    )
    peaks = [file for file in files("peaks") if file]
    table.require(
        np.array([file not in peaks[:row] for row, file in enumerate(peaks)]),
        lambda row: f"{peaks[row]} is listed twice. Keep one of its rows.",
    )
    rows = zip(cells("tf"), peaks, cells("cell_type"), files("open_chromatin"), cells("withheld"), strict=True)
    return [
        Experiment(factor, file, cell_type or None, open_file, tuple(re.findall(r"[^\s,;]+", withheld)))
        for factor, file, cell_type, open_file, withheld in rows
    ]


def _title(cell: str) -> str:
    return re.sub(r"[ .-]", "_", cell.lower())
