"""In silico mutagenesis: find how much each base matters by changing it and scoring several windows around it."""

import numpy as np

from tfscan.core import dna, spans
from tfscan.core.arrays import Bases, Floats, Ints
from tfscan.core.dna import WINDOW
from tfscan.engines.engine import Engine, score_all, score_rows

SHIFTS = (5, 18, 31, 44)  # bp to either side; all within SUMMIT_REACH, and at different pooling offsets in the networks
PLACEMENTS = 2 * len(SHIFTS)
REACH = WINDOW // 2 + max(SHIFTS) + 1  # no window goes farther than this from a changed base
WINDOWS_AT_ONCE = 20_000  # each window becomes three mutants


def placements(starts: Ints, lengths: Ints) -> Ints:
    """Return (changes, PLACEMENTS) window starts around each change's middle. Both strands get the same windows."""
    centred, is_odd = np.divmod(2 * starts[:, None] + lengths[:, None] - WINDOW, 2)
    return np.hstack([centred - np.array(SHIFTS[::-1]), centred + is_odd + np.array(SHIFTS)])


def spread(lengths: Ints) -> Ints:
    """Return (sequences, PLACEMENTS) window starts, relative to each sequence, with centres spread evenly over it."""
    first_half = lengths[:, None] * np.arange(1, PLACEMENTS, 2) // (2 * PLACEMENTS)
    centres: Ints = np.hstack([first_half, lengths[:, None] - first_half[:, ::-1]])
    return centres - WINDOW // 2


def mutation_effects(engine: Engine, bases: Bases, positions: Ints, starts: Ints) -> Floats:
    """Return (positions, ACGT): how the score of the window at each start changes if its position holds that base."""
    effects = np.zeros((len(positions), 4), np.float32)
    distinct, which = np.unique(starts, return_inverse=True)
    unchanged = score_all(engine, bases, distinct)[which]
    for batch in np.split(np.arange(len(positions)), range(WINDOWS_AT_ONCE, len(positions), WINDOWS_AT_ONCE)):
        others = (bases[positions[batch], None] + np.arange(1, 4)) % 4
        mutants = np.repeat(dna.windows(bases, starts[batch]), 3, axis=0)
        mutants[np.arange(len(mutants)), np.repeat(positions[batch] - starts[batch], 3)] = others.ravel()
        scores = score_rows(engine, mutants)
        effects[batch[:, None], others] = scores.reshape(-1, 3) - unchanged[batch, None]
    return effects


def placed_effects(engine: Engine, bases: Bases, positions: Ints) -> Floats:
    """Return (positions, ACGT) mutation effects, averaged over the same windows as for a variant.

    Near an N or an end the windows move inwards. The effect is NaN where no window fits.
    """
    known = dna.known_spans(bases)
    known = known[np.diff(known)[:, 0] >= dna.WINDOW]
    effects, fits = np.full((len(positions), 4), np.nan, np.float32), spans.cover(known, positions)
    if fits.any():
        scorable = positions[fits]
        first, end = known[np.searchsorted(known[:, 0], scorable, "right") - 1].T
        starts = placements(scorable, np.ones_like(scorable)).clip(first[:, None], end[:, None] - dna.WINDOW)
        pairs, which = np.unique([np.repeat(scorable, PLACEMENTS), starts.ravel()], axis=1, return_inverse=True)
        effects[fits] = mutation_effects(engine, bases, *pairs)[which].reshape(-1, PLACEMENTS, 4).mean(axis=1)
    return effects


def importance(effects: Floats) -> Floats:
    """Return each base's importance: the mean drop in score when it is changed."""
    losses: Floats = -effects.sum(axis=-1) / 3
    return losses
