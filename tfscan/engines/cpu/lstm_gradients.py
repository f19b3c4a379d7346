"""DeepD2V's LSTM with gradients, for training on the CPU, where torch's is slow for so few units.

Layout, as in `cpu.deepd2v`: a window in each lane, arrays of [block of LANES windows][step][channel][lane], and a
unit's input, forget, cell and output gates side by side.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tfscan.core.arrays import Floats
from tfscan.core.compiled import entry_point
from tfscan.core.simd import LANES, Pointer, Vector, address, ahead, load, multiply_add, splat, step, store
from tfscan.engines.cpu.deepd2v import GROUP, SIGMOID_SCALE, Sums, accumulate, one_plus_exp2, store_group


def last_states(lstm: nn.LSTM, features: Tensor) -> Tensor:
    """Run the LSTM on (batch, steps, filters) features, and return both directions' last states side by side."""
    batch, states = len(features), []
    in_lanes = functional.pad(features, (0, 0, 0, 0, 0, -batch % LANES))
    in_lanes = in_lanes.reshape(-1, LANES, *features.shape[1:]).permute(0, 2, 3, 1).contiguous()
    for suffix, inputs in (("l0", in_lanes), ("l0_reverse", in_lanes.flip(1))):
        state, given, *biases = (
            lstm.get_parameter(f"{name}_{suffix}") for name in ("weight_hh", "weight_ih", "bias_ih", "bias_hh")
        )
        matrix = torch.cat([state, given, torch.add(*biases)[:, None]], dim=1)
        states.append(_Recur.apply(matrix.unflatten(0, (GROUP, -1)).permute(1, 2, 0).contiguous(), inputs))  # type: ignore[no-untyped-call]
    return torch.cat(states, dim=1).transpose(1, 2).flatten(0, 1)[:batch]


class _Recur(torch.autograd.Function):
    """One direction of the LSTM, with its gradient. The matrix is [unit][state, features, bias][gate]."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, features: Tensor) -> Tensor:
        (blocks, steps, _, _), (units, rows, _) = features.shape, matrix.shape
        inputs = torch.ones(blocks, steps + 1, rows, LANES)
        inputs[:, 0, :units], inputs[:, :-1, units:-1] = 0, features
        gates, cells = torch.empty(blocks, steps, units * GROUP, LANES), torch.zeros(blocks, steps + 1, units, LANES)
        _forward(matrix.detach().numpy(), inputs.numpy(), gates.numpy(), cells.numpy())
        context.save_for_backward(matrix, inputs, gates, cells)
        return inputs[:, -1, :units].clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        matrix, inputs, gates, cells = context.saved_tensors
        (blocks, steps, _, _), (units, rows, _) = gates.shape, matrix.shape
        transposed = functional.pad(matrix[:, :-1].transpose(1, 2).flatten(0, 1), (0, -(rows - 1) % GROUP))
        transposed = transposed.view(units * GROUP, -1, GROUP).transpose(0, 1).contiguous()
        of_inputs = torch.empty(blocks, steps + 1, len(transposed) * GROUP, LANES)
        of_inputs[:, -1, :units] = gradient
        of_matrix = torch.zeros(1, units, rows * GROUP, LANES)
        _backward(*(tensor.numpy() for tensor in (transposed, inputs, gates, cells, of_inputs, of_matrix)))
        return of_matrix.sum(dim=3).view(matrix.shape), of_inputs[:, :-1, units : rows - 1]


@step
def _sigmoid(x: Vector) -> Vector:
    return splat(1.0) / one_plus_exp2(x * splat(SIGMOID_SCALE))


@step
def _tanh(x: Vector) -> Vector:
    return splat(2.0) * _sigmoid(x + x) - splat(1.0)


@step
def _at(array: Floats, block: int, time: int) -> Pointer:
    return address(array, (block * array.shape[1] + time) * array.shape[2] * LANES)


@step
def _multiply(matrix: Floats, inputs: Pointer, out: Pointer) -> None:
    groups, rows, _ = matrix.shape
    zero = splat(0.0)
    for group in range(groups):
        store_group(
            out, group, accumulate((zero, zero, zero, zero), address(matrix, group * rows * GROUP), inputs, rows)
        )


@step
def _add_products(totals: Pointer, factors: Sums, inputs: Pointer, rows: int) -> None:
    for row in range(rows):
        for gate in range(GROUP):
            at = row * GROUP + gate
            store(totals, at, multiply_add(factors[gate], load(inputs, row), load(totals, at)))


@entry_point
def _forward(matrix: Floats, inputs: Floats, gates: Floats, cells: Floats) -> None:
    """Run the forward pass: fill `gates`, and each next step's cells and state."""
    for block in range(len(gates)):
        for time in range(gates.shape[1]):
            _multiply(matrix, _at(inputs, block, time), _at(gates, block, time))
            for unit in range(len(matrix)):
                values = ahead(_at(gates, block, time), unit * GROUP * LANES)
                added, kept = _sigmoid(load(values, 0)), _sigmoid(load(values, 1))
                new, shown = _tanh(load(values, 2)), _sigmoid(load(values, 3))
                store_group(values, 0, (added, kept, new, shown))
                cell = kept * load(_at(cells, block, time), unit) + added * new
                store(_at(cells, block, time + 1), unit, cell)
                store(_at(inputs, block, time + 1), unit, shown * _tanh(cell))


@entry_point
def _backward(
    transposed: Floats, inputs: Floats, gates: Floats, cells: Floats, of_inputs: Floats, of_matrix: Floats
) -> None:
    """Backpropagate from the last state: fill the gradients of each step's inputs and, lane by lane, of the matrix."""
    units, one = cells.shape[2], splat(1.0)
    of_cells = np.zeros((len(gates), 1, units, LANES), np.float32)
    of_gates = np.empty((1, 1, units * GROUP, LANES), np.float32)
    for block in range(len(gates)):
        for time in range(gates.shape[1] - 1, -1, -1):
            for unit in range(units):
                values = ahead(_at(gates, block, time), unit * GROUP * LANES)
                added, kept, new, shown = load(values, 0), load(values, 1), load(values, 2), load(values, 3)
                squashed = _tanh(load(_at(cells, block, time + 1), unit))
                of_state = load(_at(of_inputs, block, time + 1), unit)
                of_cell = load(_at(of_cells, block, 0), unit) + of_state * shown * (one - squashed * squashed)
                store(_at(of_cells, block, 0), unit, of_cell * kept)
                by_gate = (
                    of_cell * new * added * (one - added),
                    of_cell * load(_at(cells, block, time), unit) * kept * (one - kept),
                    of_cell * added * (one - new * new),
                    of_state * squashed * shown * (one - shown),
                )
                store_group(_at(of_gates, 0, 0), unit, by_gate)
                _add_products(_at(of_matrix, 0, unit), by_gate, _at(inputs, block, time), inputs.shape[2])
            _multiply(transposed, _at(of_gates, 0, 0), _at(of_inputs, block, time))
