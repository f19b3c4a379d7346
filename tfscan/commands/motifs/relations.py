"""Each motif's neighbours among the vectors, and the pairs that stand out from shuffled DNA."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import cosine_similarity

from tfscan.arrays import Bases, Flags, Floats, Ints, Numbers
from tfscan.commands.motifs.counting import FEWEST_WINDOWS, Meetings, compare_pairs
from tfscan.commands.motifs.sites import MOST_DISTINCT, shuffled
from tfscan.errors import TfscanError
from tfscan.models.sizes import MotifCnnSizes
from tfscan.parallel import ordered_map
from tfscan.words.library import MotifLibrary
from tfscan.words.matching import Matcher
from tfscan.words.sentences import Sentences
from tfscan.words.word2vec import motif_vectors

NEIGHBOURS = 10


class Neighbour(NamedTuple):
    motif: str
    rank: int
    neighbour: str
    similarity: float
    shuffled_similarity: float
    relation: Literal["stands_out", "look_alike", "none"]


class Pair(NamedTuple):
    motif: str
    partner: str
    windows: int
    fold: float
    association: float
    similarity: float
    shuffled_similarity: float
    leading: bool  # False if a stronger pair of look-alikes says the same


@dataclass(frozen=True)
class Relations:
    """Arrays run over all the library's patterns, along each axis."""

    names: list[str]
    common: Ints  # the patterns that occur often enough to have a vector
    vectors: Floats
    similarity: Floats
    shuffled_similarity: Floats
    windows: NDArray[np.int32]
    folds: Numbers
    association: Numbers
    alike: Flags
    stand_out: Flags

    @classmethod
    def learn(
        cls, windows: Bases, library: MotifLibrary, matcher: Matcher, threads: int, random: np.random.Generator
    ) -> Self:
        patterns, seed = len(library.patterns), int(random.integers(1 << 31))
        sentences, shuffles = matcher.of_rows(windows), matcher.of_rows(shuffled(windows, MOST_DISTINCT, random))
        real, alike = Meetings.count(sentences, patterns), Meetings.count(shuffles, patterns).look_alikes()
        common = np.flatnonzero(real.having >= FEWEST_WINDOWS)
        if not len(common):
            raise TfscanError(
                f"No motif of {library.source} occurs in {FEWEST_WINDOWS} or more peaks. "
                "Give a larger --pvalue, or other --motifs."
            )

        def train(corpus: Sentences) -> Floats:
            return motif_vectors(corpus.lists()[: len(windows)], patterns, MotifCnnSizes.embedding, seed)

        vectors, control_vectors = ordered_map(train, [sentences, shuffles], min(threads, 2))
        folds, passes = compare_pairs(sentences, real, shuffles)
        return cls(
            library.patterns,
            common,
            vectors,
            cosine_similarity(vectors),
            cosine_similarity(control_vectors),
            real.apart,
            folds,
            real.association(),
            alike,
            passes & ~alike,
        )

    def neighbours(self) -> Iterator[Neighbour]:
        for motif in self.common:
            others = self.common[self.common != motif]
            for rank, other in enumerate(others[np.argsort(-self.similarity[motif, others])[:NEIGHBOURS]], 1):
                pair = motif, other
                yield Neighbour(
                    self.names[motif],
                    rank,
                    self.names[other],
                    *self._similarities(motif, other),
                    "stands_out" if self.stand_out[pair] else "look_alike" if self.alike[pair] else "none",
                )

    def pairs(self) -> Iterator[Pair]:
        """The strongest first, by fold and number of windows together."""
        firsts, seconds = np.nonzero(np.triu(self.stand_out))
        strengths = self.windows[firsts, seconds] * np.log(self.folds[firsts, seconds])
        told = np.zeros_like(self.alike)
        for number in np.argsort(-strengths, kind="stable"):
            first, second = firsts[number], seconds[number]
            leading = not (told[first, second] or told[second, first])
            told[np.ix_(self.alike[first], self.alike[second])] = True
            yield Pair(
                self.names[first],
                self.names[second],
                int(self.windows[first, second]),
                round(float(self.folds[first, second]), 1),
                round(float(self.association[first, second]), 2),
                *self._similarities(first, second),
                leading,
            )

    def _similarities(self, first: int, second: int) -> tuple[float, float]:
        real, control = (round(float(each[first, second]), 3) for each in (self.similarity, self.shuffled_similarity))
        return real, control
