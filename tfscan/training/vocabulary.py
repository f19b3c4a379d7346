"""Prepare a network's vocabulary (k-mers or motif matches) and its word vectors before training."""

import logging
import math
from dataclasses import replace

import numpy as np
import torch

from tfscan.core.arrays import Bases, Floats
from tfscan.core.errors import TfscanError
from tfscan.engines.torch.folded import FOLDED
from tfscan.motif_words.library import MotifLibrary
from tfscan.motif_words.sentences import Matcher
from tfscan.motif_words.word2vec import kmer_vectors, motif_vectors
from tfscan.networks.config import LARGEST_LAYER, VECTORS, MotifCnnSizes, Sizes

KMER_WINDOWS = 2000  # about a million words, for a vocabulary of 64
MOTIF_WINDOWS = 10_000
WHOLE_SENTENCES = 0.95  # the share of windows whose motif matches must all fit in the network's input

log = logging.getLogger(__name__)


def prepare_words(
    windows: Bases, sizes: Sizes, library: MotifLibrary | None, random: np.random.Generator
) -> tuple[Sizes, dict[str, Floats]]:
    """Return the completed network config, and the tensors that stay frozen in training."""
    order, seed = random.permutation(len(windows)), int(random.integers(1 << 31))
    if isinstance(sizes, MotifCnnSizes):
        assert library
        return _prepare_motifs(windows[order[:MOTIF_WINDOWS]], sizes, library, seed)
    corpus = FOLDED[sizes.architecture].sentences(torch.tensor(windows[order[:KMER_WINDOWS]]), sizes).tolist()
    return sizes, {VECTORS: kmer_vectors(corpus, sizes.vocabulary, sizes.embedding, seed)}


def _prepare_motifs(
    windows: Bases, sizes: MotifCnnSizes, library: MotifLibrary, seed: int
) -> tuple[MotifCnnSizes, dict[str, Floats]]:
    sentences = Matcher(library.matrices).of_rows(windows)
    if not sentences.lengths.any():
        raise TfscanError(
            f"No motif of {library.source} has a match in the training windows. "
            "Give a larger --pvalue, or other --motifs."
        )
    wanted = math.ceil(np.quantile(sentences.slots_needed(), WHOLE_SENTENCES) / sizes.slots_per_position)
    matrices, widest, _ = library.matrices.scores.shape
    positions = min(max(wanted, 1), LARGEST_LAYER // sizes.slots_per_position)
    sizes = replace(sizes, matrices=matrices, widest=widest, patterns=len(library.patterns), positions=positions)
    log.info(
        f"A training window holds {sentences.lengths.mean():.1f} words on average. "
        f"The network reads the {sizes.slots} around its middle."
    )
    vectors = motif_vectors(sentences.lists(), sizes.vocabulary, sizes.embedding, seed)
    return sizes, {VECTORS: vectors, **library.matrices.tensors()}
