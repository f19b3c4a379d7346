"""The windows that a change is scored in. There are several, so that its effect does not hang on where a pool ends."""

import numpy as np

from tfscan.arrays import Ints
from tfscan.dna import WINDOW

SHIFTS = (5, 18, 31, 44)  # to either side; all within SUMMIT_REACH, and at different places in the networks' pools
PLACEMENTS = 2 * len(SHIFTS)
REACH = WINDOW // 2 + max(SHIFTS) + 1  # no window goes farther than this from a changed base


def placements(starts: Ints, lengths: Ints) -> Ints:
    """(changes, PLACEMENTS) window starts around the middle of each. The other strand gets the very same windows."""
    centred, is_odd = np.divmod(2 * starts[:, None] + lengths[:, None] - WINDOW, 2)
    return np.hstack([centred - np.array(SHIFTS[::-1]), centred + is_odd + np.array(SHIFTS)])


def spread(lengths: Ints) -> Ints:
    """(sequences, PLACEMENTS) window starts, from each one's own, whose centres spread evenly over it."""
    first_half = lengths[:, None] * np.arange(1, PLACEMENTS, 2) // (2 * PLACEMENTS)
    centres: Ints = np.hstack([first_half, lengths[:, None] - first_half[:, ::-1]])
    return centres - WINDOW // 2
