"""Read users' files of motif matrices, and write MEME's format."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfscan.dna import WINDOW
from tfscan.errors import TfscanError
from tfscan.formats import limits
from tfscan.formats.inputs import read_lines
from tfscan.pwm.formats import FORMATS, AmbiguousError
from tfscan.pwm.matrix import Motif

PROTEIN = re.compile(r"^ALPHABET ?= ?\w*[EFILPQ]|^letter-prob.* alength ?= ?20\b|^[EFILPQ] ?[\[ ] ?[\d.]", re.MULTILINE)
REMEDY = "Give DNA matrices in the format of JASPAR, MEME, HOMER, TRANSFAC, CIS-BP, HOCOMOCO or ENCODE."
NO_LOG_ODDS = "If these are log-odds, take the .pcm or .pfm file instead. "


def read_motifs(path: Path) -> list[Motif]:
    text = "".join(" ".join(line.replace('"', "").split()) + "\n" for line in read_lines(path, limits.MOTIFS))
    if PROTEIN.search(text):
        raise TfscanError(f"{path} holds protein motifs. {REMEDY}")
    own_format, found = next(each for each in FORMATS if each.is_in(text)), []
    for number, lines in _entries(text, own_format.start):
        try:
            motif = Motif(*own_format.parse(lines))
        except Exception as error:  # Biopython raises all kinds, the bare one too
            fault = error if isinstance(error, AmbiguousError) else f"needs a name and {own_format.needs}"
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
    """Each matrix's first line number, and its lines."""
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
