"""Word vectors, learned as each paper does: CBOW for k-mers, and skip-gram with hierarchical softmax for motifs."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from gensim.models import Word2Vec

from tfscan.arrays import Floats

CONTEXT = 5
EPOCHS = 5


def kmer_vectors(corpus: list[list[int]], vocabulary: int, dimensions: int, seed: int) -> Floats:
    """gensim takes whole-number words for ranks, so it draws negative samples by other words' counts.

    That moves the vectors less than another seed does, and text would change every bundled model.
    """
    return _train(corpus, vocabulary, dimensions, seed, sg=0)


def motif_vectors(corpus: list[list[int]], vocabulary: int, dimensions: int, seed: int) -> Floats:
    """Common words are not thinned out: a factor's own motif is the commonest."""
    if len(words := set(chain.from_iterable(corpus))) < 2:  # a softmax needs a choice
        return np.outer([word in words for word in range(vocabulary)], np.ones(dimensions)).astype(np.float32)
    # As text, since gensim confuses whole-number words with their ranks when it builds the softmax's tree.
    texts = [list(map(str, sentence)) for sentence in corpus]
    return _train(texts, vocabulary, dimensions, seed, sg=1, hs=1, negative=0, sample=0)


def _train(corpus: Sequence[Sequence[int | str]], vocabulary: int, dimensions: int, seed: int, **method: int) -> Floats:
    """(vocabulary, dimensions). A word that never occurs gets zeros."""
    model = Word2Vec(
        corpus,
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
