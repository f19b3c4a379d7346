"""Find which motifs are enriched, which pairs stand out from shuffled DNA, and which motifs have similar vectors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from scipy.stats import false_discovery_control, hypergeom
from sklearn.metrics.pairwise import cosine_similarity

from tfscan.commands.motifs.sites import MOST_DISTINCT, shuffled
from tfscan.core.arrays import Bases, Flags, Floats, Ints, Numbers
from tfscan.core.errors import TfscanError
from tfscan.core.parallel import ordered_map
from tfscan.motif_words.library import MotifLibrary
from tfscan.motif_words.sentences import Matcher, Sentences
from tfscan.motif_words.word2vec import motif_vectors
from tfscan.networks.config import MotifCnnSizes

LEAST_FOLD = 2
LEAST_ASSOCIATION = 0.8  # not 1, since a motif that most windows hold leaves its partners little room above that
FALSE_PAIR_CHANCE = 0.05  # of any false pair in a whole run
LOOK_ALIKE_SHARE = 0.05
FEWEST_WINDOWS = 5  # needed to trust a motif's vector, or an overlap of two motifs
NEIGHBOURS = 10


@dataclass(frozen=True)
class Presence:
    """The number of windows that each motif occurs in. With several factors, both fields have a column per factor."""

    windows: Ints
    having: Ints

    @classmethod
    def count(cls, sentences: Sentences, patterns: int) -> Self:
        return cls(np.array(len(sentences)), _incidence(sentences, patterns).sum(axis=0))

    @classmethod
    def side_by_side(cls, factors: list[Self]) -> Self:
        return cls(
            np.array([factor.windows for factor in factors]), np.column_stack([factor.having for factor in factors])
        )

    def shares(self) -> Numbers:
        return self.having / self.windows


@dataclass(frozen=True)
class Enrichment:
    """The enrichment of motifs in peaks over their shuffles. The methods return (patterns, factors) arrays."""

    factors: list[str]
    real: Presence
    control: Presence

    def log2_folds(self) -> Numbers:
        """Return the log2 fold enrichment, with a pseudocount of one window so that a rare motif stays near 0."""
        one = 1 / np.minimum(self.real.windows, self.control.windows)
        folds: Numbers = np.log2((self.real.shares() + one) / (self.control.shares() + one))
        return folds

    def q_values(self) -> Numbers:
        """Return q-values of a two-sided Fisher's test, adjusted by Benjamini-Hochberg within each factor."""
        real, control = self.real, self.control
        counts = hypergeom(real.windows + control.windows, real.having + control.having, real.windows)
        tails = np.minimum(counts.sf(real.having - 1), counts.cdf(real.having))
        adjusted: Numbers = false_discovery_control((2 * tails).clip(0, 1))
        return adjusted

    def evidence(self) -> Numbers:
        """Return the log2 fold weighted by the difference in shares. The plots choose motifs in this order."""
        weighted: Numbers = np.abs(self.real.shares() - self.control.shares()) * self.log2_folds()
        return weighted


@dataclass(frozen=True)
class Meetings:
    """The numbers of windows in which two motifs occur together, as (pattern, pattern) arrays."""

    windows: int
    both: NDArray[np.int32]
    apart: NDArray[np.int32]  # windows with a match of each motif, where those two do not overlap

    @classmethod
    def count(cls, sentences: Sentences, patterns: int) -> Self:
        both, apart = np.zeros((2, patterns, patterns), np.int32)
        columns = (sentences.patterns, sentences.firsts, sentences.ends)
        for words, firsts, ends in zip(
            *(np.split(column, sentences.lengths.cumsum()) for column in columns), strict=True
        ):
            # The matches of one motif never overlap, so they are in order of their ends too.
            present, leftmost = np.unique(words, return_index=True)
            rightmost = len(words) - 1 - np.unique(words[::-1], return_index=True)[1]
            precedes, pairs = ends[leftmost, None] <= firsts[rightmost], np.ix_(present, present)
            both[pairs] += 1
            apart[pairs] += precedes | precedes.T
        return cls(len(sentences), both, apart)

    @property
    def having(self) -> NDArray[np.int32]:
        return self.both.diagonal()

    def association(self) -> Numbers:
        """Return how often two motifs occur together, divided by how often they would if they were independent."""
        shares = np.maximum(self.having, 1) / self.windows
        ratios: Numbers = self.both / (self.windows * np.outer(shares, shares))
        return ratios

    def look_alikes(self) -> Flags:
        """Flag the pairs of motifs that match the same bases in a fair share of the rarer motif's windows."""
        overlaps = self.both - self.apart
        least = np.maximum(LOOK_ALIKE_SHARE * np.minimum.outer(self.having, self.having), FEWEST_WINDOWS)
        alike: Flags = (overlaps >= least) | np.eye(len(overlaps), dtype=bool)
        return alike


def compare_pairs(sentences: Sentences, real: Meetings, shuffles: Sentences) -> tuple[Numbers, Flags]:
    """Return each pair's fold enrichment, and whether it stands out. `shuffles` are whole rounds of the same windows.

    The windows that hold one motif are compared with their own shuffles, for how many hold the other. Both directions
    must pass: a motif that is only common gains beside any other, but the other gains nothing beside it. Two
    common motifs pass even if they avoid each other, so those are left out.
    """
    patterns, rounds = len(real.both), len(shuffles) // len(sentences)
    owners = vstack([_incidence(sentences, patterns)] * rounds)
    by_chance = (owners.T @ _incidence(shuffles, patterns)).toarray()
    folds = real.apart * rounds / (by_chance + 1)
    folds = np.minimum(folds, folds.T)

    passes = (folds >= LEAST_FOLD) & (real.association() >= LEAST_ASSOCIATION)
    first, second = np.nonzero(passes)
    found, windows = real.apart[first, second], real.having[first]
    # A one-sided Fisher's test.
    chances = hypergeom.sf(found - 1, (1 + rounds) * windows, found + by_chance[first, second], windows)
    passes[first, second] = chances * patterns * (patterns - 1) / 2 <= FALSE_PAIR_CHANCE
    return folds, passes & passes.T


def _incidence(sentences: Sentences, patterns: int) -> csr_array:
    """Return a sparse (windows, patterns) matrix, with 1 where a window contains a motif."""
    places = (sentences.windows(), sentences.patterns)
    return csr_array((np.ones(len(sentences.patterns), np.int32), places), (len(sentences), patterns)).sign()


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
    """The motifs' vectors and pairwise statistics. Arrays are indexed by all the library's patterns."""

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
        """Yield the pairs that stand out, strongest first by number of windows times log fold."""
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
        real, control = (
            round(float(matrix[first, second]), 3) for matrix in (self.similarity, self.shuffled_similarity)
        )
        return real, control
