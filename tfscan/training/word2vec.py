"""The paper's k-mer vectors: CBOW word2vec, over the sentences that the network will read."""

from typing import Any

import numpy as np
import torch
from gensim.models import Word2Vec

from tfscan.arrays import Bases, Floats
from tfscan.models.network import Network
from tfscan.models.sizes import Sizes

MOST_WINDOWS = 2000  # about a million words, for a vocabulary of 64
CONTEXT = 5
EPOCHS = 5


def train_vectors(windows: Bases, kind: type[Network[Any]], sizes: Sizes, random: np.random.Generator) -> Floats:
    """(4**k, embedding) vectors. A k-mer that never occurs gets zeros."""
    sample = windows[random.permutation(len(windows))[:MOST_WINDOWS]]
    corpus = kind.sentences(torch.tensor(sample), sizes).tolist()
    model = Word2Vec(
        corpus,
        vector_size=sizes.embedding,
        sg=0,
        window=CONTEXT,
        min_count=1,
        epochs=EPOCHS,
        workers=1,  # more would make the result vary from run to run
        seed=int(random.integers(1 << 31)),
    )
    vectors = np.zeros((4**sizes.k, sizes.embedding), np.float32)
    vectors[model.wv.index_to_key] = model.wv.vectors
    return vectors
