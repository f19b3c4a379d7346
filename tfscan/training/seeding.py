"""Initialise some first-layer filters from words that are enriched near summits, rather than from noise."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tfscan.core import dna
from tfscan.core.arrays import Bases, Ints
from tfscan.datasets.examples import Windows
from tfscan.networks.network import Network

MOST_SEEDS = 8  # and at most half of the filters
MOST_WINDOWS = 4000
HALF_WORD = 3  # a word is two of these with a gap between, so that the halves of a dimer's site count too
GAPS = range(11)
WORDS = 4 ** (2 * HALF_WORD)
FLANK = 50  # words are counted between the flanks
STEADYING_COUNT = 5  # a pseudocount: keeps rare words, and odds from few sites, from standing out by chance
BIAS = -1.5  # in standard deviations of a filter's output, so that it starts silent on most DNA

Odds = NDArray[np.float64]  # (positions, ACGT)


def seed_filters(network: Network[Any], positives: Windows, negatives: Windows, random: np.random.Generator) -> None:
    bound, unbound = sample(positives, MOST_WINDOWS, random), sample(negatives, 2 * MOST_WINDOWS, random)
    motifs = enriched_motifs(bound, unbound, filter_width(network))
    set_filters(network, islice(motifs, min(MOST_SEEDS, network.sizes.filters[0] // 2)))


def sample(windows: Windows, most: int, random: np.random.Generator) -> Bases:
    return windows[random.permutation(len(windows))[:most]].rows()


def filter_width(network: Network[Any]) -> int:
    return int((network.sizes.kernels[0] - 1) * network.sizes.kmer_stride + network.sizes.k)


def set_filters(network: Network[Any], motifs: Iterable[Odds]) -> None:
    """Set the leading filters of the first layer to these motifs, which must be as wide as a filter."""
    sizes, first = network.sizes, network.convolutions[0]
    to_weights = np.linalg.pinv(network.embedding.weight.numpy(), 1e-4)
    kmers = np.indices([4] * sizes.k).reshape(sizes.k, -1)
    places = np.arange(sizes.kernels[0])[:, None, None] * sizes.kmer_stride + np.arange(sizes.k)[:, None]
    share = min(sizes.kmer_stride / sizes.k, 1)  # where k-mers overlap, several kernel positions read the same base
    for number, odds in enumerate(motifs):
        tables = share * odds[places, kmers].sum(axis=1)
        first.get_parameter("weight").data[number] = torch.from_numpy(to_weights @ tables.T)
        first.get_parameter("bias").data[number] = BIAS


def enriched_motifs(bound: Bases, unbound: Bases, width: int) -> Iterator[Odds]:
    """Yield a log-odds matrix around the most enriched word, then drop the windows that contain it and repeat."""
    unbound = dna.both_strands(unbound)
    rates = np.array([np.bincount(words.ravel(), minlength=WORDS) + 1 for words in _words(unbound)]) / len(unbound)
    usual = (np.bincount(unbound.ravel(), minlength=4) + 1) / (unbound.size + 4)
    while len(bound):
        strands = dna.both_strands(bound)
        by_gap, expected = _words(strands), rates * len(strands)
        counts = np.array([np.bincount(words.ravel(), minlength=WORDS) for words in by_gap])
        gap, word = divmod(int(((counts - expected) / np.sqrt(expected + STEADYING_COUNT)).argmax()), WORDS)
        if counts[gap, word] < STEADYING_COUNT:
            return
        rows, columns = np.nonzero(by_gap[gap] == word)
        starts = FLANK + columns - (width - 2 * HALF_WORD - gap) // 2
        sites = strands[rows[:, None], (starts[:, None] + np.arange(width)) % dna.WINDOW]
        pseudocount = STEADYING_COUNT + 0.1 * len(sites)
        odds = np.log((sites[:, :, None] == np.arange(4)).sum(axis=0) / usual + pseudocount)
        odds -= odds.mean(axis=1, keepdims=True)
        yield odds / np.sqrt(odds.var(axis=1).sum())
        bound = np.delete(bound, rows % len(bound), axis=0)


def _words(rows: Bases) -> list[Ints]:
    """Return, for each gap length, the integer code of the gapped word at each position."""
    halves = dna.kmer_numbers(rows[:, FLANK:-FLANK], HALF_WORD)
    return [halves[:, : -HALF_WORD - gap] * 4**HALF_WORD + halves[:, HALF_WORD + gap :] for gap in GAPS]
