"""Check that models, a genome and a file of open chromatin go together."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfscan.chromatin.peaks import RECORD_ROOM, OpenChromatin, OpenChromatinFile
from tfscan.core import dna
from tfscan.core.arrays import Numbers
from tfscan.core.errors import TfscanError
from tfscan.core.text import a_few
from tfscan.engines.choice import open_engine
from tfscan.engines.engine import score_rows
from tfscan.engines.hardware import Hardware
from tfscan.genome.genome import Genome
from tfscan.models.library import library_network
from tfscan.models.model import Model, TrainedNetwork

FIRST_PEAKS, MOST_PEAKS, MOST_TRIED = 50, 500, 20_000
SHIFTS = (0, -9000, -5000, 5000, 9000)  # the peak itself, then DNA of the same neighbourhood
PARTS = (0.25, 0.5, 0.75)  # where a peak's windows are centred, as fractions of its width
SPREAD = 0.35  # the standard deviation, by chance, of the share of its flanks that one peak outscores
LEAST_TELLING = 0.68  # a network whose usual share is lower cannot check the assembly
# Fractions of the usual lead over chance: the least for other cells and assays, and the most for another assembly.
LEAST_IF_RIGHT, MOST_IF_WRONG = 0.45, 0.1

log = logging.getLogger(__name__)


def read_for(models: Sequence[Model], path: Path) -> OpenChromatinFile:
    if lacking := [model for model in models if not model.card.chromatin]:
        factors, paths = [model.card.factor for model in lacking], dict.fromkeys(str(model.path) for model in lacking)
        raise TfscanError(
            f"No fit to open chromatin for {a_few(factors)} in {a_few(paths)}. Train again with --open-chromatin, or "
            "the sheet's open_chromatin column, giving ATAC-seq or DNase-seq peaks of the cells that the ChIP-seq was "
            "done in. Without those, `scan --regions` keeps to open peaks."
        )
    return OpenChromatinFile(path)


def place_for(
    models: Sequence[Model],
    file: OpenChromatinFile,
    genome: Genome,
    hardware: Hardware,
    is_one_of_several: bool = False,
) -> OpenChromatin:
    chromatin = file.on(genome, is_one_of_several)
    if chromatin.origins:
        _require_assembly(chromatin, genome, models, hardware)
    return chromatin


def _require_assembly(chromatin: OpenChromatin, genome: Genome, models: Sequence[Model], hardware: Hardware) -> None:
    """Refuse peaks of another assembly. They may fit the chromosomes' lengths, but do not outscore their flanks."""
    known = [
        (library_network() if model.card.matrix else model.networks[0], fits.open_dna_ahead)
        for model in models
        if (fits := model.card.chromatin)
    ]
    network, usual = max(known, key=lambda pair: pair[1])
    unchecked = f"Make sure that the peaks of {chromatin.path} are on the assembly of {genome.path}. It is not checked"
    if usual < LEAST_TELLING:
        log.warning(f"{unchecked}, as the model does not tell open DNA from other.")
        return
    for most in (FIRST_PEAKS, MOST_PEAKS):
        shares = open_dna_ahead(network, chromatin, genome, hardware, most)
        lead, error = (shares.mean() - 0.5, SPREAD / math.sqrt(len(shares))) if len(shares) else (0, math.inf)
        if lead > MOST_IF_WRONG * (usual - 0.5) + 3 * error:
            return
    least = LEAST_IF_RIGHT * (usual - 0.5) - 2 * error
    if lead < least:
        raise TfscanError(
            f"The peaks of {chromatin.path} do not look like open DNA in {genome.path}: they outscore their flanks "
            f"{shares.mean():.0%} of the time, where chance gives 50% and open DNA about {usual:.0%}. Are they from "
            "another assembly? Give that assembly's genome, or move them with liftOver."
        )
    if lead < 2 * error:
        log.warning(f"{unchecked}, as only {len(shares)} of them could be tried.")


def open_dna_ahead(
    network: TrainedNetwork, chromatin: OpenChromatin, genome: Genome, hardware: Hardware, most: int = MOST_PEAKS
) -> Numbers:
    """Return, for each peak in a sample of the stronger ones, the share of its flanks that it outscores.

    A shared network judges by the mean of all its outputs, whichever factors were asked for.
    """
    records = {origin // RECORD_ROOM: (record, origin) for record, origin in chromatin.origins.items()}
    candidates = np.flatnonzero(np.isin(chromatin.starts // RECORD_ROOM, list(records)))
    if len(candidates) > 2 * MOST_PEAKS:
        candidates = candidates[chromatin.ranks[candidates] <= np.median(chromatin.ranks[candidates])]
    sample = []
    for peak in np.random.default_rng(0).permutation(candidates)[:MOST_TRIED].tolist():
        start, end = int(chromatin.starts[peak]), int(chromatin.ends[peak])
        record, origin = records[start // RECORD_ROOM]
        firsts = [start - origin + int(part * (end - start)) - dna.WINDOW // 2 for part in PARTS]
        letters = b"".join(
            genome.letters(record, first + shift, first + shift + dna.WINDOW) for shift in SHIFTS for first in firsts
        )
        if not letters.upper().translate(None, b"ACGT"):
            sample.append(letters)
            if len(sample) == most:
                break
    if not sample:
        return np.empty(0)
    rows = dna.encode(b"".join(sample)).reshape(-1, dna.WINDOW)
    scores = score_rows(open_engine(network.sizes, network.weights, hardware), rows)
    best = np.atleast_2d(scores).mean(axis=0).reshape(len(sample), len(SHIFTS), len(PARTS)).max(axis=2)
    shares: Numbers = (1 + np.sign(best[:, :1] - best[:, 1:]).mean(axis=1)) / 2
    return shares
