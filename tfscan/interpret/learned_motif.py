"""Find the motif that a model has learned, by aligning the bases that matter in its best sites."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tfscan.core import dna
from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.engines.engine import Engine, score_rows
from tfscan.interpret.mutations import importance, mutation_effects
from tfscan.models.card import JasparMatch, LearnedMotif
from tfscan.models.names import symbol_of
from tfscan.models.own_motif import OwnMotif
from tfscan.pwm.jaspar import jaspar_core
from tfscan.pwm.matrix import Motif, Pwm
from tfscan.pwm.similarity import align

MOST_SITES = 200
FEWEST_SITES = 10
FLANK = 50  # bases at each end of a window that are not mutated
WIDEST = 32
CORE = 12  # bases that a first guess is centred on
GUESSES = 10
ROUNDS = 8
LEAST_LIKENESS = 0.5  # cosine similarity between a site's important bases and the motif's
LEAST_GAIN = 1.25  # ratio of summed squared similarity to that of shuffled bases
LEAST_IMPORTANCE = 0.07  # of a motif's first and last position, relative to its most important one
NOISE = 0.9  # a single site's noise on that scale, so that a few sites do not widen the motif
NARROWEST = 8
SAME_MOTIF = 0.7  # the similarity from which a matrix may set the orientation


def learned_counts(engine: Engine, windows: Bases) -> Ints | None:
    """Return (positions, ACGT) counts over the best sites that share the commonest pattern, or None if too few do."""
    if len(windows) < FEWEST_SITES:
        return None
    windows = windows[np.argsort(-score_rows(engine, windows), kind="stable")[:MOST_SITES]]
    origins = np.arange(len(windows)) * dna.WINDOW
    positions = (origins[:, None] + np.arange(FLANK, dna.WINDOW - FLANK)).ravel()
    effects = mutation_effects(engine, windows.ravel(), positions, positions // dna.WINDOW * dna.WINDOW)
    weights = np.pad(importance(effects).clip(0).reshape(len(windows), -1), [(0, 0), (FLANK, FLANK)])
    # No site may count for more because the model is surer of it.
    weights /= np.linalg.norm(weights, axis=1, keepdims=True) + 1e-9
    letters = np.eye(4, dtype=np.float32)[windows]
    weighted = letters * weights[..., None]
    template, places, likeness = _align(weighted)
    # Any bases can be aligned a little, so the same ones are tried in random order too.
    inner = weighted[:, FLANK:-FLANK]
    order = np.random.default_rng(0).random(inner.shape[:2]).argsort(axis=1)
    inner[:] = np.take_along_axis(inner, order[..., None], axis=1)
    sites = np.flatnonzero(likeness >= LEAST_LIKENESS)
    if len(sites) < FEWEST_SITES or (likeness**2).sum() < LEAST_GAIN * (_align(weighted)[2] ** 2).sum():
        return None
    strengths = np.ptp(template.reshape(WIDEST, 4), axis=1)  # noise falls on all four bases alike
    least = max(LEAST_IMPORTANCE, NOISE / len(sites) ** 0.5)
    first, last = np.flatnonzero(strengths >= least * strengths.max())[[0, -1]]
    margin = max(NARROWEST - (last - first), 0) // 2
    counts: Ints = _stretches(letters[sites])[np.arange(len(sites)), places[sites]].sum(axis=0).astype(np.int64)
    return counts.reshape(WIDEST, 4)[max(first - margin, 0) : last + 1 + margin]


def _align(weighted: Floats) -> tuple[Floats, Ints, Floats]:
    """Align the sites several times, each time starting from one of the first sites, and keep the best alignment."""
    stretches = _stretches(weighted)
    guesses = (_refine(stretches, site[_busiest(site)]) for site in stretches[:GUESSES])
    return max(guesses, key=lambda guess: guess[2].sum())


def _stretches(letters: Floats) -> Floats:
    """Cut (sites, 200, ACGT) into the inner WIDEST-base segments of both strands: (sites, segments, WIDEST * ACGT)."""
    inner = np.stack([letters, letters[:, ::-1, ::-1]], axis=1)[:, :, FLANK - WIDEST // 2 : WIDEST // 2 - FLANK]
    return sliding_window_view(inner, WIDEST, axis=2).swapaxes(3, 4).reshape(len(letters), -1, 4 * WIDEST)


def _busiest(stretches: Floats) -> int:
    return int(stretches[:, 2 * (WIDEST - CORE) : 2 * (WIDEST + CORE)].sum(axis=1).argmax())


def _refine(stretches: Floats, template: Floats) -> tuple[Floats, Ints, Floats]:
    """Refine a template. Return the weighted mean of the sites' best segments, their indices, and their similarity."""
    for _ in range(ROUNDS):
        fits = stretches @ (template / (np.linalg.norm(template) + 1e-9))
        places, likeness = fits.argmax(axis=1), fits.max(axis=1)
        template = likeness**2 @ stretches[np.arange(len(stretches)), places]
    return template, places, likeness


def learn_motif(engine: Engine, windows: Bases, factor: str, own: OwnMotif | None = None) -> LearnedMotif | None:
    """Learn a motif from the best of these windows, if they share one. Orient it like the factor's `own` motif."""
    counts = learned_counts(engine, windows)
    if counts is None:
        return None
    matches = _matches(counts, _library())
    # A relative's matrix may be closer and face the other way, and users know the strand by the factor's own.
    guides = [match for match in matches if _is_named(match[2], factor)]
    if own:
        guides = _matches(counts, [Motif(own.id, own.name, own.pwm.counts)]) + guides
    best, (_, is_reversed, guide) = matches[0], next((match for match in guides if match[0] >= SAME_MOTIF), matches[0])
    counts = counts[::-1, ::-1] if is_reversed else counts
    closest = JasparMatch(best[2].id, best[2].name, round(best[0], 3))
    return LearnedMotif.of(Pwm(counts.astype(float)), closest, guide.id)


def _matches(counts: Ints, library: Sequence[Motif]) -> list[tuple[float, bool, Motif]]:
    """Return (similarity, is reversed, motif) for each library motif and strand of the counts, closest first."""
    ways = {False: counts, True: counts[::-1, ::-1]}
    found = [(align(ways[way], known.counts)[0], way, known) for known in library for way in ways]
    return sorted(found, key=lambda match: -match[0])


def _is_named(motif: Motif, factor: str) -> bool:
    return motif.name.casefold() == symbol_of(factor).casefold()


_library = cache(jaspar_core)
