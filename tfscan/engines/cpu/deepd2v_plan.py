"""Plan the convolutions that a run of evenly spaced DeepD2V windows needs, so that none is computed twice.

A window's two combined strands are the same four segments in opposite order, and the next window's segments are
these, shifted. So an activation that reads only one segment is identified by its layer and its position in the DNA,
and is shared. One that reads across the join of two segments belongs to its window. Both kinds are computed in the
same way, so sharing changes no bit of a score.
"""

from collections import Counter
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tfscan.core.arrays import Ints
from tfscan.core.dna import WINDOW
from tfscan.networks.config import COMBINED, DeepD2VSizes

STEP_BASES = 8  # bases per LSTM step, after three max-pools of 2


class Operation(IntEnum):
    READ = 0  # read a window's k-mers
    LOOK_UP = 1  # the whole first block, at a position in the two combined strands laid end to end
    SECOND = 2
    POOL_SECOND = 3
    THIRD = 4
    POOL_THIRD = 5
    RECUR = 6  # the LSTM and dense layers, from both strands' features to the window's score


class Plan(NamedTuple):
    code: Ints  # for each instruction: operation, position or window, slot written, number of slots read, those slots
    slots: int


class _Instruction(NamedTuple):
    operation: int
    where: int
    inputs: list[int]  # earlier instructions, by number


@lru_cache(maxsize=32)
def plan_run(sizes: DeepD2VSizes, windows: int, stride: int) -> Plan:
    instructions = _instructions(sizes, windows, stride)
    last_reader = {source: number for number, step in enumerate(instructions) for source in step.inputs}
    code: list[int] = []
    slot_of: dict[int, int] = {}
    free: list[int] = []  # the slot freed last is reused first, while it is in cache
    slots = 0
    for number, (operation, where, inputs) in enumerate(instructions):
        if number in last_reader:
            slot_of[number], slots = (free.pop(), slots) if free else (slots, slots + 1)
        code += (operation, where, slot_of.get(number, 0), len(inputs), *[slot_of[source] for source in inputs])
        free += [slot_of[source] for source in set(inputs) if last_reader[source] == number]
    return Plan(np.array(code), slots)


def operations_per_window(sizes: DeepD2VSizes, windows: int, stride: int) -> dict[int, float]:
    counts = Counter(instruction.operation for instruction in _instructions(sizes, windows, stride))
    return {operation: count / windows for operation, count in counts.items()}


def _instructions(sizes: DeepD2VSizes, windows: int, stride: int) -> list[_Instruction]:
    """List the instructions depth first, so that most activations are read just after they are written."""
    first, second, third = sizes.kernels
    # By layer, from LOOK_UP on: where its inputs start, and how many bases it reads.
    offsets = [range(0), range(0, 2 * second, 2), range(0, 4, 2), range(0, 4 * third, 4), range(0, 8, 4)]
    reach = np.cumsum([first + sizes.k, *(layer_offsets[-1] for layer_offsets in offsets[1:])]).tolist()
    instructions: list[_Instruction] = []
    known: dict[tuple[int, ...], int] = {}

    def activation(layer: int, window: int, place: int) -> int:
        segment, offset = divmod(place, WINDOW)
        if offset + reach[layer] > WINDOW:
            key = (layer, -1 - window, place)
        else:
            kind = segment if segment < 4 else 7 - segment  # as given, complement, reverse, reverse complement
            key = (layer, kind, offset + window * (stride if kind < 2 else -stride))
        if key not in known:
            inputs = [activation(layer - 1, window, place + step) for step in offsets[layer]]
            known[key] = len(instructions)
            instructions.append(_Instruction(Operation.LOOK_UP + layer, place, inputs))
        return known[key]

    places = [strand + STEP_BASES * step for strand in (0, COMBINED) for step in range(sizes.steps)]
    for window in range(windows):
        instructions.append(_Instruction(Operation.READ, window, []))
        steps = [activation(len(offsets) - 1, window, place) for place in places]
        instructions.append(_Instruction(Operation.RECUR, window, steps))
    return instructions
