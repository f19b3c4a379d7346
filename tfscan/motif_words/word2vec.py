"""Word vectors, learned as each paper does: CBOW for k-mers, and skip-gram with hierarchical softmax for motifs."""

from itertools import chain

import numpy as np
from gensim.models import Word2Vec

from tfscan.core.arrays import Floats

CONTEXT = 5
EPOCHS = 5


def kmer_vectors(corpus: list[list[int]], vocabulary: int, dimensions: int, seed: int) -> Floats:
    return _train(corpus, vocabulary, dimensions, seed, sg=0)


def motif_vectors(corpus: list[list[int]], vocabulary: int, dimensions: int, seed: int) -> Floats:
    """Learn motif vectors by skip-gram. Common words are not downsampled: a factor's own motif is the commonest."""
    if len(words := set(chain.from_iterable(corpus))) < 2:  # a softmax needs a choice
        return np.outer([word in words for word in range(vocabulary)], np.ones(dimensions)).astype(np.float32)
    return _train(corpus, vocabulary, dimensions, seed, sg=1, hs=1, negative=0, sample=0)


def _train(corpus: list[list[int]], vocabulary: int, dimensions: int, seed: int, **method: int) -> Floats:
    """Train word2vec and return (vocabulary, dimensions) vectors. A word that never occurs gets zeros."""
    model = Word2Vec(
        [list(map(str, sentence)) for sentence in corpus],  # gensim would take whole numbers for ranks
        vector_size=dimensions,
        window=CONTEXT,
        min_count=1,
        epochs=EPOCHS,
        workers=1,  # more would make the result vary from run to run
        seed=seed,
        **method,
    )
    vectors = np.zeros((vocabulary, dimensions), np.float32)
    vectors[list(map(int, model.wv.index_to_key))] = model.wv.vectors
    return vectors
