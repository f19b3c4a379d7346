"""Bases as one byte each, and the windows cut from them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tfscan.core import spans
from tfscan.core.arrays import Bases, Flags, Ints

WINDOW = 200
SUMMIT_REACH = 50  # a window is bound when a summit lies this close to its centre
UNKNOWN = 4

_CODES = bytes(b"ACGTacgt".index(letter) % 4 if letter in b"ACGTacgt" else UNKNOWN for letter in range(256))


def encode(letters: bytes | bytearray) -> Bases:
    return np.frombuffer(bytearray(letters.translate(_CODES)), np.uint8)


def decode(bases: Bases) -> str:
    return np.frombuffer(b"ACGTN", np.uint8)[bases].tobytes().decode()


def soft_masked(letters: bytes) -> Flags:
    return np.frombuffer(letters, np.uint8) >= ord("a")


def reverse_complement(bases: Bases) -> Bases:
    """Reverse-complement along the last axis. The bases must all be A, C, G or T."""
    return 3 - bases[..., ::-1]


def both_strands(rows: Bases) -> Bases:
    """Stack the rows on top of their reverse complements."""
    return np.concatenate([rows, reverse_complement(rows)])


def known_spans(bases: Bases) -> Ints:
    return spans.single(0, len(bases)) if bases.max(initial=0) < UNKNOWN else spans.of_runs(bases < UNKNOWN)


def scorable(bases: Bases, starts: Ints) -> Flags:
    """Flag the windows that lie inside `bases` and hold only A, C, G and T."""
    return spans.cover(known_spans(bases), starts, WINDOW)


def covered_spans(starts: Ints) -> Ints:
    """Return the merged spans that the windows at `starts` cover."""
    return spans.merge(starts[:, None] + np.array([0, WINDOW]))


def require_inside(bases: Bases, starts: Ints) -> None:
    """Raise if a window lies outside `bases`, since the kernels check no bounds."""
    if len(starts) and (starts.min() < 0 or starts.max() + WINDOW > len(bases)):
        raise ValueError("A window lies outside the bases.")


def windows(bases: Bases, starts: Ints) -> Bases:
    """Return the bases of the windows, with shape (len(starts), WINDOW)."""
    return sliding_window_view(bases, WINDOW)[starts]


def kmer_numbers(bases: Bases, k: int) -> Ints:
    """Encode each k-mer along the last axis as a number in base 4."""
    count = bases.shape[-1] - k + 1
    numbers = np.zeros((*bases.shape[:-1], count), np.int64)
    for place in range(k):
        numbers = numbers * 4 + bases[..., place : place + count]
    return numbers
