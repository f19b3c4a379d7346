"""Motif matrices, from JASPAR 2020 or from a user's file."""

import re
import warnings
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
from tfscan.formats.inputs import read_lines

JASPAR_ID = re.compile(r"(?i)[A-Z]{2,3}\d{3,4}(\.\d+)?")
PLAIN_NAME = re.compile(r"[\w.:()-]+")  # pyjaspar pastes a name into its SQL
FEWEST_SITES = 20  # that probabilities stand for, as in MEME; with fewer, a pseudocount would swamp them


@dataclass(frozen=True)
class Motif:
    id: str
    name: str
    counts: NDArray[np.float64]  # (positions, ACGT)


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


def read_motifs(path: Path) -> list[Motif]:
    """A JASPAR or MEME file."""
    text = "".join(f"{' '.join(line.split())}\n" for line in read_lines(path))
    is_meme = bool(re.search("^MEME version", text, re.MULTILINE))
    remedy = "Give DNA matrices in JASPAR's format, or in MEME's."
    try:
        if is_meme:
            found = list(map(_from_meme, re.split("^MOTIF ", text, flags=re.MULTILINE)[1:]))
        else:
            found = list(map(_from_biopython, motifs.parse(StringIO(text), "jaspar")))
    except Exception as error:  # Biopython raises all kinds, the bare one too
        raise TfscanError(f"{path} cannot be read as motifs ({str(error)[:100]}). {remedy}") from error
    if not found or len(found) < f"\n{text}".count("\n>"):
        raise TfscanError(f"{path} has {'an incomplete' if found else 'no'} matrix. {remedy}")
    for motif in found:
        counts = motif.counts
        if not (0 < len(counts) <= WINDOW and np.isfinite(counts).all() and counts.min() >= 0 and counts.any()):
            raise TfscanError(
                f"{path}: {motif.id} is not a matrix of counts or probabilities with 1 to {WINDOW} positions. {remedy}"
            )
    return found


def _from_meme(entry: str) -> Motif:
    """Biopython's reader rounds to whole sites, which leaves little of a matrix that states few."""
    title = entry.partition("\n")[0].split()
    matrix = re.search(r"^letter-probability matrix:(.*)\n+((?:-?[\d.].*\n)+)", entry, re.MULTILINE)
    if not matrix:
        raise ValueError(f"{title[0]} has no letter-probability matrix")
    stated, rows = dict(re.findall(r"(\w+) ?= ?(\S+)", matrix[1])), np.loadtxt(StringIO(matrix[2]), ndmin=2)
    if rows.shape != (int(stated.get("w", len(rows))), 4):
        raise ValueError(f"{title[0]} does not have a row of four numbers for each position")
    return Motif(title[0], title[:2][-1], rows * max(float(stated.get("nsites", 0)), FEWEST_SITES))


def _from_biopython(motif: Any) -> Motif:
    counts = np.array([motif.counts[base] for base in "ACGT"], float).T
    is_probabilities = (counts.sum(axis=1) < 1.5).all()
    name = motif.name or "motif"
    return Motif(motif.matrix_id or name, name, counts * FEWEST_SITES if is_probabilities else counts)
