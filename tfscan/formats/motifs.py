"""Motif matrices, from JASPAR 2020 or from a user's file."""

import re
import warnings
from dataclasses import dataclass, replace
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
SITES_BEHIND_PROBABILITIES = 100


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
    lines = [" ".join(line.split()) for line in read_lines(path)]
    is_meme = any(line.startswith("MEME version") for line in lines)
    titles = [line.split() for line in lines if line.startswith("MOTIF " if is_meme else ">")]
    remedy = "Give DNA matrices in JASPAR's format, or in MEME's minimal one."
    try:
        parsed = motifs.parse(StringIO("\n".join(lines)), "minimal" if is_meme else "jaspar")
        found = list(map(_from_biopython, parsed))
    except Exception as error:  # Biopython raises all kinds, the bare one too
        raise TfscanError(f"{path} cannot be read as motifs ({str(error)[:100]}). {remedy}") from error
    widths = [int(width) for width in re.findall(r"letter-probability.* w= ?(\d+)", "\n".join(lines))]
    is_cut = len(widths) == len(found) and widths != [len(motif.counts) for motif in found]
    if not found or len(found) < len(titles) or is_cut:
        raise TfscanError(f"{path} has {'an incomplete' if found else 'no'} matrix. {remedy}")
    if is_meme:  # Biopython drops the name that may follow the ID
        found = [replace(motif, name=title[:3][-1]) for motif, title in zip(found, titles, strict=True)]
    for motif in found:
        counts = motif.counts
        if not (0 < len(counts) <= WINDOW and np.isfinite(counts).all() and counts.min() >= 0 and counts.any()):
            raise TfscanError(
                f"{path}: {motif.id} is not a matrix of counts or probabilities with 1 to {WINDOW} positions. {remedy}"
            )
    return found


def _from_biopython(motif: Any) -> Motif:
    counts = np.array([motif.counts[base] for base in motif.alphabet], float).T
    if (counts.sum(axis=1) < 1.5).all():  # or a pseudocount would swamp them
        counts *= SITES_BEHIND_PROBABILITIES
    name = motif.name or "motif"
    return Motif(getattr(motif, "matrix_id", None) or name, name, counts)
