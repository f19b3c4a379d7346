"""Motif matrices, from JASPAR 2020 or from a user's file."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from Bio import BiopythonWarning, motifs
from numpy.typing import NDArray
from pyjaspar import jaspardb

from tfscan.dna import WINDOW
from tfscan.errors import TfscanError
from tfscan.formats import limits
from tfscan.formats.inputs import read_lines
from tfscan.text import printable

JASPAR_ID = re.compile(r"(?i)[A-Z]{2,3}\d{3,4}(\.\d+)?")
PLAIN_NAME = re.compile(r"[\w.:()-]+")  # pyjaspar pastes a name into its SQL
PROTEIN = re.compile(r"^ALPHABET ?= ?\w*[EFILPQ]|^letter-prob.* alength ?= ?20\b|^[EFILPQ] ?[\[ ] ?[\d.]", re.MULTILINE)
ENCODE_ROW = re.compile(r"^([A-Z])(?: [\d.][\d.eE+-]*){4}$", re.MULTILINE)
REMEDY = "Give DNA matrices in JASPAR's, MEME's or ENCODE's format. Convert others, such as HOMER's, to MEME text."
NOT_NAMES = ("MEME", "DREME", "width")  # what older programs write after every motif's ID
FEWEST_SITES = 20  # that probabilities stand for, as in MEME; with fewer, a pseudocount would swamp them


@dataclass(frozen=True)
class Motif:
    id: str
    name: str
    counts: NDArray[np.float64]  # (positions, ACGT)

    @property
    def pattern(self) -> str:
        """Its name up to the first underscore, which the matrices of one factor share."""
        return printable(re.sub(r"(?<=.)_.*", "", self.name))


def jaspar_motifs(name_or_id: str) -> list[Motif]:
    """A name may have a matrix in several species."""
    if not PLAIN_NAME.fullmatch(name_or_id):
        return []
    database = jaspardb(release="JASPAR2020")
    with warnings.catch_warnings(category=BiopythonWarning, action="ignore"):  # that there is none
        by_id = database.fetch_motif_by_id(name_or_id.upper()) if JASPAR_ID.fullmatch(name_or_id) else None
        found = [by_id] if by_id else database.fetch_motifs_by_name(name_or_id)
    database.conn.close()
    return list(map(_from_biopython, found))


def jaspar_core(group: str | None = None) -> list[Motif]:
    """Of all species, or of a group such as vertebrates."""
    database = jaspardb(release="JASPAR2020")
    found = database.fetch_motifs(collection="CORE", tax_group=group)
    database.conn.close()
    return list(map(_from_biopython, found))


def read_motifs(path: Path) -> list[Motif]:
    """A JASPAR, MEME or ENCODE file."""
    text = "".join(f"{' '.join(line.split())}\n" for line in read_lines(path, limits.MOTIFS))
    if PROTEIN.search(text):
        raise TfscanError(f"{path} holds protein motifs. {REMEDY}")
    marker, parse, needs = _format_of(text)
    found = []
    for number, (title, *rows) in _entries(text, marker):
        try:
            motif = parse(title.removeprefix(marker).split(), rows)
        except Exception as error:  # Biopython raises all kinds, the bare one too
            raise TfscanError(f"{path}, line {number}: the matrix here needs a name and {needs}. {REMEDY}") from error
        counts = motif.counts
        if not (0 < len(counts) <= WINDOW and np.isfinite(counts).all() and counts.min() >= 0 and counts.any()):
            raise TfscanError(
                f"{path}, line {number}: {motif.id} is not a matrix of counts or probabilities with 1 to {WINDOW} "
                f"positions. {REMEDY}"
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


def _format_of(text: str) -> tuple[str, Callable[[list[str], list[str]], Motif], str]:
    """What begins a matrix, its parser, and what that needs."""
    if re.search("^MEME version", text, re.MULTILINE):
        return "MOTIF ", _from_meme, "a letter-probability matrix with four numbers for each position"
    # JASPAR's rows look like ENCODE's if a matrix has four positions and no brackets.
    if "".join(ENCODE_ROW.findall(text)).replace("ACGT", ""):
        return ">", _from_encode, "a letter and four numbers for each position"
    return ">", _from_jaspar, "four rows of numbers of one length, for A, C, G and T"


def _entries(text: str, marker: str) -> list[tuple[int, list[str]]]:
    """Each matrix's first line number, and its lines. A lone JASPAR matrix may lack a title."""
    entries: list[tuple[int, list[str]]] = []
    for number, line in enumerate(text.splitlines(), 1):
        if line.startswith(marker):
            entries.append((number, [line]))
        elif line and not line.startswith("#"):
            if entries:
                entries[-1][1].append(line)
            elif marker == ">":
                entries.append((number, [">motif", line]))
    return entries


def _from_jaspar(title: list[str], rows: list[str]) -> Motif:
    if len(rows) != 4:  # Biopython would read HOMER's positions, four at a time, as bases
        raise ValueError
    return _from_biopython(motifs.read(StringIO("\n".join([f">{' '.join(title)}", *rows])), "jaspar"))


def _from_encode(title: list[str], rows: list[str]) -> Motif:
    if not rows or not all(map(ENCODE_ROW.fullmatch, rows)):
        raise ValueError
    return Motif(title[0], title[0], _as_counts(np.loadtxt(rows, usecols=range(1, 5), ndmin=2)))


def _from_meme(title: list[str], rows: list[str]) -> Motif:
    """Biopython's reader rounds to whole sites, and lightmotif's drops a faulty matrix without a word."""
    matrix = re.search(r"^letter-probability matrix:(.*)((?:\n-?[\d.].*)+)", "\n".join(rows), re.MULTILINE)
    if not matrix:
        raise ValueError
    stated, shares = dict(re.findall(r"(\w+) ?= ?(\S+)", matrix[1])), np.loadtxt(StringIO(matrix[2]), ndmin=2)
    if shares.shape != (int(stated.get("w", len(shares))), 4):
        raise ValueError
    name = title[1] if len(title) > 1 and title[1] not in NOT_NAMES else title[0]
    return Motif(title[0], name, shares * max(float(stated.get("nsites", 0)), FEWEST_SITES))


def _from_biopython(motif: Any) -> Motif:
    counts = np.array([motif.counts[base] for base in "ACGT"], float).T
    name = motif.name or "motif"
    return Motif(motif.matrix_id or name, name, _as_counts(counts))


def _as_counts(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    are_probabilities = (rows.sum(axis=1) < 1.5).all()
    return rows * FEWEST_SITES if are_probabilities else rows
