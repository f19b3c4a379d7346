"""The text formats of motif matrices. A new one is a row in FORMATS."""

import re
from collections.abc import Callable
from io import StringIO
from typing import Any, NamedTuple

import numpy as np
from Bio import motifs

from tfscan.arrays import Numbers

FEWEST_SITES = 20  # that probabilities stand for, as in MEME; with fewer, a pseudocount would swamp them
NOT_NAMES = ("MEME", "DREME", "width")  # what older programs write after every motif's ID
UNNAMED = "motif"

_NUMBER = r"-?[\d.][\d.eE+-]*"
_FOUR_NUMBERS = rf"{_NUMBER}(?: {_NUMBER}){{3}}"
_ENCODE_ROW = re.compile(rf"^([A-Z]) {_FOUR_NUMBERS}$", re.MULTILINE)
_BASE_TITLES = re.compile(r"^(?:P0|PO|Pos)((?: [ACGT]){4})$", re.MULTILINE)
_MEME_VERSION = re.compile("^MEME version", re.MULTILINE)
_HOMER_TITLE = re.compile(rf"^>[ACGTRYSWKMBDHVN]+ \S.* {_NUMBER}( |$)", re.MULTILINE)

Matrix = tuple[str, str, Numbers]  # its ID, its name, and (positions, ACGT) counts


class AmbiguousError(ValueError):
    pass


class Format(NamedTuple):
    is_in: Callable[[str], object]  # a file's text, with single spaces between words
    parse: Callable[[list[str]], Matrix]
    needs: str
    start: str = r"\n|.*\n>"  # matches the line before a matrix, a line break, and its first line


def from_biopython(motif: Any) -> Matrix:
    name = motif.name or UNNAMED
    return motif.matrix_id or name, name, _as_counts(np.array([motif.counts[base] for base in "ACGT"], float).T)


def _from_meme(lines: list[str]) -> Matrix:
    """Biopython's reader rounds to whole sites, and lightmotif's drops a faulty matrix without a word."""
    matrix = re.search(r"^letter-probability matrix:(.*)((?:\n-?[\d.].*)+)", "\n".join(lines), re.MULTILINE)
    if not matrix:
        raise ValueError
    stated, shares = dict(re.findall(r"(\w+) ?= ?(\S+)", matrix[1])), np.loadtxt(StringIO(matrix[2]), ndmin=2)
    if shares.shape != (int(stated.get("w", len(shares))), 4):
        raise ValueError
    _, identifier, *words = lines[0].split()
    name = words[0] if words and words[0] not in NOT_NAMES else identifier
    return identifier, name, shares * max(float(stated.get("nsites", 0)), FEWEST_SITES)


def _from_numbered_rows(lines: list[str]) -> Matrix:
    """TRANSFAC and CIS-BP. Biopython insists on TRANSFAC's own spacing, which few files keep."""
    text = "\n".join(lines)
    ((bases,),) = (each.groups() for each in _BASE_TITLES.finditer(text))
    rows = [line.split() for line in lines if line[0].isdigit()]
    if [int(row[0]) - int(rows[0][0]) for row in rows] != list(range(len(rows))):
        raise ValueError
    counts = np.array([row[1:5] for row in rows], float)[:, [bases.split().index(base) for base in "ACGT"]]

    def first_stated(*keys: str) -> str:
        return next((found[1] for key in keys if (found := re.search(rf"^{key} (\S+)", text, re.MULTILINE))), UNNAMED)

    return first_stated("AC", "Motif", "ID"), first_stated("TF Name", "NA", "ID", "AC"), _as_counts(counts)


def _from_encode(lines: list[str]) -> Matrix:
    title, rows = _titled(lines)
    if not rows or not all(map(_ENCODE_ROW.fullmatch, rows)):
        raise ValueError
    return title[0], title[0], _as_counts(np.loadtxt(rows, usecols=range(1, 5), ndmin=2))


def _from_homer(lines: list[str]) -> Matrix:
    """A title is the consensus, then CTCF(Zf)/its source, or 1-CCASYAGR,BestGuess:... for a new motif."""
    _, _, counts = _from_positions(lines)
    identifier = _titled(lines)[0][1]
    return identifier, re.split("[(/,]", identifier)[0] or identifier, counts


def _from_positions(lines: list[str]) -> Matrix:
    title, rows = _titled(lines)
    if not rows or not all(re.fullmatch(_FOUR_NUMBERS, row) for row in rows):
        raise ValueError
    return title[0], title[min(len(title), 2) - 1], _as_counts(np.loadtxt(rows, ndmin=2))


def _from_square(lines: list[str]) -> Matrix:
    """Of four rows of four numbers, the positions are those that add up alike."""
    identifier, name, counts = _from_positions(lines)
    by_rows, by_columns = (np.ptp(sums) <= 0.02 * sums.max() for sums in (counts.sum(axis=1), counts.sum(axis=0)))
    if by_rows == by_columns and (counts != counts.T).any():
        raise AmbiguousError("may have its positions in its rows or in its columns. Label the rows with their bases")
    return (identifier, name, counts) if by_rows else _from_jaspar(lines)


def _from_jaspar(lines: list[str]) -> Matrix:
    title, rows = _titled(lines)
    if len(rows) != 4:  # Biopython would read further rows as another matrix
        raise ValueError
    return from_biopython(motifs.read(StringIO("\n".join([f">{' '.join(title)}", *rows])), "jaspar"))


def _titled(lines: list[str]) -> tuple[list[str], list[str]]:
    """A lone matrix may lack a title."""
    return (lines[0][1:].split(), lines[1:]) if lines[0].startswith(">") else ([UNNAMED], lines)


def _as_counts(rows: Numbers) -> Numbers:
    are_probabilities = (rows.sum(axis=1) < 1.5).all()
    return rows * FEWEST_SITES if are_probabilities else rows


def _is_encode(text: str) -> bool:
    """JASPAR's rows look like ENCODE's if a matrix has four positions and no brackets."""
    return bool("".join(_ENCODE_ROW.findall(text)).replace("ACGT", ""))


def _heights(text: str) -> set[int]:
    """How many rows the matrices have, if every row is four bare numbers."""
    bodies = [re.findall("^[^#\n].*", body, re.MULTILINE) for body in re.split("^>.*", text, flags=re.MULTILINE)]
    are_bare = all(re.fullmatch(_FOUR_NUMBERS, row) for rows in bodies for row in rows[:2])
    return {len(rows) for rows in bodies if rows} if are_bare else set()


_POSITIONS = "four numbers for each position"

# The first that a file shows the signs of is taken.
FORMATS = [
    Format(_MEME_VERSION.search, _from_meme, f"a letter-probability matrix with {_POSITIONS}", r".*\nMOTIF "),
    Format(_BASE_TITLES.search, _from_numbered_rows, f"{_POSITIONS}, numbered in order", r"\n(?!VV )|//\n|.*\nTF T\d"),
    Format(_is_encode, _from_encode, f"a letter and {_POSITIONS}"),
    Format(lambda text: _HOMER_TITLE.search(text) and _heights(text), _from_homer, _POSITIONS),
    Format(lambda text: _heights(text) == {4}, _from_square, "four rows of four numbers"),
    Format(_heights, _from_positions, _POSITIONS),
    Format(lambda _: True, _from_jaspar, "four rows of numbers of one length, for A, C, G and T"),
]
