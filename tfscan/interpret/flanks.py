"""Flanking DNA for a sequence's ends, so that a window can be centred on any of its bases."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Final, Literal

import numpy as np

from tfscan.core import dna
from tfscan.core.arrays import Bases
from tfscan.core.errors import TfscanError
from tfscan.genome.fasta import read_records
from tfscan.inputs.in_memory import Input, sequences_input

NONE: Final = "none"
SHORTEST = 20
FLANK = 150  # bases on each side, more than any window around the sequence reads
MOST_VECTORS = 16
LONGEST_VECTOR = 1_000_000

# Each is a left and a right flank, drawn from a Markov chain of human trinucleotides, as uniform DNA is rich in CpG
# and so in sites. Of 600 with about 42% GC, these are the four in which the bundled heads find the least signal.
NEUTRAL = (
    b"CTCACAGATGTTCATTCTGGTGAACTCAGATGAGCATGCGATGTGTTCTGTGGTGGAGGGAAGAGGTGGTGAAGAGTACGAAACCTCTGCACAGAGCCAT"
    b"GCATGCGAGACCCAGAATTTCACCTGCATTATCTGGTTTTAAAATTATAAAATTTTTCCACTGGCTTCAAAACAATAATAACACTTTATATTTCTCTCCA"
    b"CAGAAAAGAGACAGAGTTTGAAAACAACAGTAGAAAGGGATATAGAAGGTGGCCTGAAAACGGCAGAATCATGGAGGTCTAGAATGGTTTCTATAAAGAA",
    b"CCATGCAGAAAGTTTTATGTGGCCTTACGGTAAGAGAGTGGACCAAAGGTAACAGCTATAATCACACAAATTCATAATTCTTCCAGTCTCTGGGTGTTTT"
    b"TAAACTGGCCATCTCCTGCAGAAAGATTTAATGAATTCTATACCTTTCCTTTTATTTCGGGCACCACCTCACACCTGAACTAAAAAAGATCTTTATGAGA"
    b"AGCAGCTGTGTGGTGTGGAACCACAAGGCCACTCACGAGCGCTTAAACACATAGCCTGGCTTGAGCCATTTCCTAACAGTGTTTGTGCTCATTAAACCTC",
    b"ACATTAGGCAAATTTCACTCCCGTGAAAAGGGTGGGCCCACCCACTCATAGTGAATCAGTGAGGGTTGGAAAGCCCCTCAATTCCGTGCCAGAATGAATA"
    b"CTATTAGATGCCTGTGTTAGGAAAGTTAGGGAACTCTTTAACAAGTTGAGGCCAATTTTTCCTTTTTGGATAGTTTAAATAATACAGCCTTCTGCAGAAC"
    b"TGACAGAAACAGTGAAATGTATCTGTTGATGTTTTTTTTATGGCTTGAGCAAAGCAATGCCTGAGGAGGCTTCAATAAGGGAGTTTAGGAGGGTGCAGGA",
    b"ATTGCTTAGTTTTTTGTGAGCCTATTCAATGGAGCACCTAAAACACACAATTTGCTTCTGTTATTCCACCCTAGAACTGCTGGAGCCATGGTTGGCTCTG"
    b"AAATGGGAAATTTTATTCACCAGTTTTCCCAGCCCTTTAATCTATGGTCTCTTATGAACGGGCCACGTACATGCTATAAAGGACACTAAATGCATGAGCG"
    b"TCTGCTCCACATGTTTCTTTTAGAAATCATACTCTAAATACCTCTTACGATTGCATCAGTGTGATGAGATCAGGGTCTCTCTGTAATTTCCTGCAGCCTA",
)
_HOW = "Give one record with an N where the sequences go, or two records: the left flank and the right."


def padded_ends(letters: bytes) -> tuple[bool, bool]:
    """Return whether a sequence's left and right ends get flanks. An end with an N within a window gets none."""
    left, right = (not end.translate(None, b"ACGTacgt") for end in (letters[: dna.WINDOW], letters[-dna.WINDOW :]))
    return left and len(letters) >= SHORTEST, right and len(letters) >= SHORTEST


def flanks_input(given: Input | None) -> Path | Literal["none"] | None:
    """Interpret the flanks option: a file of vector sequences, NONE for no flanks, or None for the neutral flanks."""
    if given is None:
        return None
    if isinstance(given, str) and given.lower() == NONE:
        return NONE
    return sequences_input(given, "flanks")


def read_flanks(path: Path | Literal["none"] | None) -> Bases:
    """Return flanks as (pairs, left and right, FLANK), in both directions, so that both strands get the same flanks.

    Where a user's flank is shorter, the neutral flanks extend it. NONE gives no pairs.
    """
    if path == NONE:
        return np.empty((0, 2, FLANK), np.uint8)
    vectors = [(b"", b"")] if path is None else _read_vectors(path)
    pairs = [
        (neutral[:FLANK] + left)[-FLANK:] + (right + neutral[FLANK:])[:FLANK]
        for left, right in vectors
        for neutral in NEUTRAL
    ]
    # Every vector gets the same number of pairs, or else a long vector would count for less than a short one.
    rows = pairs[:: len(NEUTRAL)] if all(min(map(len, vector)) >= FLANK for vector in vectors) else pairs
    bases = dna.encode(b"".join(rows)).reshape(len(rows), -1)
    if bases.max() >= dna.UNKNOWN:
        raise TfscanError(f"{path}: within {FLANK} bp of the sequences, the flanks must be A, C, G and T. {_HOW}")
    return dna.both_strands(bases).reshape(-1, 2, FLANK)


def in_flanks(sequences: Sequence[bytes], flanks: Bases) -> Bases:
    """Return the bases of each sequence inside each pair of flanks, all end to end."""
    pairs = [(dna.decode(left).encode(), dna.decode(right).encode()) for left, right in flanks]
    return dna.encode(b"".join(left + sequence + right for sequence in sequences for left, right in pairs))


def _read_vectors(path: Path) -> list[tuple[bytes, bytes]]:
    records = list(read_records(path, LONGEST_VECTOR, _HOW))
    sides = [re.split(b"N+", letters.upper()) for _, letters in records]
    if [len(parts) for parts in sides] == [1, 1]:
        (first,), (second,) = sides
        sides = [[second, first] if "left" in records[1][0].lower() else [first, second]]
    for (name, _), parts in zip(records, sides, strict=False):
        if len(parts) != 2:
            raise TfscanError(f"{path}: {name} has {len(parts) - 1} runs of N. {_HOW}")
    if len(sides) > MOST_VECTORS:
        raise TfscanError(f"{path} has {len(sides):,} vectors to average over. Give at most {MOST_VECTORS}.")
    return [(left, right) for left, right in sides]
