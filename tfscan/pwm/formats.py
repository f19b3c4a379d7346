"""Read the text formats of motif matrices. A new format is a row in FORMATS."""

import re
from collections.abc import Callable
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from Bio import motifs
from numpy.typing import NDArray

from tfscan.core.arrays import Numbers
from tfscan.core.dna import WINDOW
from tfscan.core.errors import TfscanError
from tfscan.inputs import files
from tfscan.inputs.files import read_lines
from tfscan.pwm.matrix import Motif

FEWEST_SITES = 20  # probabilities count as this many sites, as in MEME; a pseudocount would swamp fewer
NOT_NAMES = ("MEME", "DREME", "width")  # what older programs write after every motif's ID
UNNAMED = "motif"

_NUMBER = r"-?[\d.][\d.eE+-]*"
_FOUR_NUMBERS = rf"{_NUMBER}(?: {_NUMBER}){{3}}"
_ENCODE_ROW = re.compile(rf"^([A-Z]) {_FOUR_NUMBERS}$", re.MULTILINE)
_BASE_TITLES = re.compile(r"^(?:P0|PO|Pos)((?: [ACGT]){4})$", re.MULTILINE)
_MEME_VERSION = re.compile("^MEME version", re.MULTILINE)
_HOMER_TITLE = re.compile(rf"^>[ACGTRYSWKMBDHVN]+ \S.* {_NUMBER}( |$)", re.MULTILINE)

Matrix = tuple[str, str, Numbers]  # its ID, its name, and (positions, ACGT) counts
PROTEIN = re.compile(r"^ALPHABET ?= ?\w*[EFILPQ]|^letter-prob.* alength ?= ?20\b|^[EFILPQ] ?[\[ ] ?[\d.]", re.MULTILINE)
REMEDY = "Give DNA matrices in the format of JASPAR, MEME, HOMER, TRANSFAC, CIS-BP, HOCOMOCO or ENCODE."
NO_LOG_ODDS = "If these are log-odds, take the .pcm or .pfm file instead. "


class AmbiguousError(ValueError):
    pass


class Format(NamedTuple):
    is_in: Callable[[str], object]  # tests a file's text, which has single spaces between words
    parse: Callable[[list[str]], Matrix]
    needs: str
    start: str = r"\n|.*\n>"  # matches the line before a matrix, a line break, and its first line


def from_biopython(motif: Any) -> Matrix:
    name = motif.name or UNNAMED
    return motif.matrix_id or name, name, _as_counts(np.array([motif.counts[base] for base in "ACGT"], float).T)


def _from_meme(lines: list[str]) -> Matrix:
    """Parse a MEME matrix. Biopython rounds to whole sites, and lightmotif silently drops a faulty matrix."""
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
    """Parse a TRANSFAC or CIS-BP matrix. Biopython insists on TRANSFAC's own spacing, which few files keep."""
    text = "\n".join(lines)
    ((bases,),) = (match.groups() for match in _BASE_TITLES.finditer(text))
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
    """Parse a HOMER matrix, titled with its consensus and then CTCF(Zf)/source or, if new, 1-CCASYAGR,BestGuess:..."""
    _, _, counts = _from_positions(lines)
    identifier = _titled(lines)[0][1]
    return identifier, re.split("[(/,]", identifier)[0] or identifier, counts


def _from_positions(lines: list[str]) -> Matrix:
    title, rows = _titled(lines)
    if not rows or not all(re.fullmatch(_FOUR_NUMBERS, row) for row in rows):
        raise ValueError
    return title[0], title[min(len(title), 2) - 1], _as_counts(np.loadtxt(rows, ndmin=2))


def _from_square(lines: list[str]) -> Matrix:
    """Parse a 4 x 4 matrix. Its positions are the rows or the columns, whichever have equal sums."""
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
    """Split a matrix into the words of its title and its rows. A file's only matrix may lack a title."""
    return (lines[0][1:].split(), lines[1:]) if lines[0].startswith(">") else ([UNNAMED], lines)


def _as_counts(rows: Numbers) -> Numbers:
    are_probabilities = (rows.sum(axis=1) < 1.5).all()
    return rows * FEWEST_SITES if are_probabilities else rows


def _is_encode(text: str) -> bool:
    """Whether the text is in ENCODE's format. A JASPAR matrix with four positions and no brackets looks similar."""
    return bool("".join(_ENCODE_ROW.findall(text)).replace("ACGT", ""))


def _heights(text: str) -> set[int]:
    """Return the matrices' numbers of rows if their rows are four bare numbers, or else an empty set."""
    bodies = [re.findall("^[^#\n].*", body, re.MULTILINE) for body in re.split("^>.*", text, flags=re.MULTILINE)]
    are_bare = all(re.fullmatch(_FOUR_NUMBERS, row) for rows in bodies for row in rows[:2])
    return {len(rows) for rows in bodies if rows} if are_bare else set()


_POSITIONS = "four numbers for each position"

# A file is read in the first format whose test it passes.
FORMATS = [
    Format(_MEME_VERSION.search, _from_meme, f"a letter-probability matrix with {_POSITIONS}", r".*\nMOTIF "),
    Format(_BASE_TITLES.search, _from_numbered_rows, f"{_POSITIONS}, numbered in order", r"\n(?!VV )|//\n|.*\nTF T\d"),
    Format(_is_encode, _from_encode, f"a letter and {_POSITIONS}"),
    Format(lambda text: _HOMER_TITLE.search(text) and _heights(text), _from_homer, _POSITIONS),
    Format(lambda text: _heights(text) == {4}, _from_square, "four rows of four numbers"),
    Format(_heights, _from_positions, _POSITIONS),
    Format(lambda _: True, _from_jaspar, "four rows of numbers of one length, for A, C, G and T"),
]


def read_motifs(path: Path) -> list[Motif]:
    text = "".join(" ".join(line.replace('"', "").split()) + "\n" for line in read_lines(path, files.MOTIFS))
    if PROTEIN.search(text):
        raise TfscanError(f"{path} holds protein motifs. {REMEDY}")
    file_format, found = next(candidate for candidate in FORMATS if candidate.is_in(text)), []
    for number, lines in _entries(text, file_format.start):
        try:
            motif = Motif(*file_format.parse(lines))
        except Exception as error:  # Biopython raises all kinds, the bare one too
            fault = error if isinstance(error, AmbiguousError) else f"needs a name and {file_format.needs}"
            raise TfscanError(f"{path}, line {number}: the matrix here {fault}. {REMEDY}") from error
        counts = motif.counts
        if not (0 < len(counts) <= WINDOW and np.isfinite(counts).all() and counts.min() >= 0 and counts.any()):
            raise TfscanError(
                f"{path}, line {number}: {motif.id} is not a matrix of counts or probabilities with 1 to {WINDOW} "
                f"positions. {NO_LOG_ODDS * bool((counts < 0).any())}{REMEDY}"
            )
        found.append(motif)
    if not found:
        raise TfscanError(f"{path} has no matrix{'' if text.strip() else ': it is empty'}. {REMEDY}")
    return found


def meme_text(name: str, counts: NDArray[np.integer]) -> str:
    sites = counts[0].sum()
    rows = "".join(" ".join(f"{share:.6f}" for share in row) + "\n" for row in counts / sites)
    return (
        "MEME version 4\n\nALPHABET= ACGT\n\nstrands: + -\n\n"
        "Background letter frequencies\nA 0.25 C 0.25 G 0.25 T 0.25\n\n"
        f"MOTIF {name}\nletter-probability matrix: alength= 4 w= {len(counts)} nsites= {sites} E= 0\n{rows}"
    )


def _entries(text: str, start: str) -> list[tuple[int, list[str]]]:
    """Split a file's text into matrices, and return the first line number and the lines of each."""
    entries: list[tuple[int, list[str]]] = []
    before = ""
    for number, line in enumerate(text.splitlines(), 1):
        if line and not line.startswith("#"):
            if re.match(start, f"{before}\n{line}"):
                entries.append((number, []))
            if entries:
                entries[-1][1].append(line)
            before = line
    return entries
