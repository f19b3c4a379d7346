"""The fused GPU engine: a DeepD2V's weights laid out for the Triton kernel."""

from collections.abc import Mapping

import numpy as np
import torch
import triton
from torch import Tensor

from tfscan.core.arrays import Floats
from tfscan.engines.torch import deepd2v_triton as kernel
from tfscan.engines.torch.batched import BatchedEngine
from tfscan.networks.config import COMBINED, DeepD2VSizes
from tfscan.networks.tables import Folding

NARROWEST_PRODUCT = 16
FEWEST_WINDOWS = 256
# Triton would prefetch a loop's operands into shared memory, which is better spent on more resident programs.
LAUNCH_OPTIONS = {"num_warps": 4, "num_stages": 1, "enable_fp_fusion": True}


class DeepD2VEngine(BatchedEngine):
    name = "triton"

    def __init__(self, sizes: DeepD2VSizes, weights: Mapping[str, Floats], device: str, threads: int) -> None:
        folding = Folding(sizes)
        first_positions, second_positions, steps = sizes.block_positions
        channels, units, dense = (
            max(triton.next_power_of_2(width), NARROWEST_PRODUCT)
            for width in (max(sizes.filters), sizes.lstm, sizes.dense)
        )
        self._constants = {
            "WORD_LENGTH": folding.word_length,
            "TABLES": len(folding.offsets),
            "SECOND_TAPS": sizes.kernels[1],
            "THIRD_TAPS": sizes.kernels[2],
            "FIRST_POSITIONS": first_positions,
            "SECOND_POSITIONS": second_positions,
            "STEPS": steps,
            "CHANNELS": channels,
            "UNITS": units,
            "DENSE": dense,
        }
        self._row_floats = (first_positions + second_positions) * channels
        super().__init__(device, 2 * (4 * self._row_floats + 2 * COMBINED), threads)
        # The kernel's rows are independent, so the few windows that pass a gate need not be padded to a whole batch.
        self._multiple = min(self._batch, FEWEST_WINDOWS)
        laid_out = _lay_out(folding, weights, channels, units, dense)
        self._weights = {name: torch.tensor(values, device=device) for name, values in laid_out.items()}
        self._weights["table_offsets"] = torch.tensor(folding.offsets, dtype=torch.int32, device=device)

    def arguments(self, bases: Tensor, starts: Tensor) -> dict[str, Tensor | int]:
        """Return all of the kernel's arguments, with newly allocated buffers."""
        rows = _programs(starts) * kernel.ROWS.value
        buffers = {
            "words": bases.new_empty(rows * COMBINED, dtype=torch.int16),
            "scratch": bases.new_empty(rows * self._row_floats, dtype=torch.float32),
            "logits": bases.new_empty(rows, dtype=torch.float32),
        }
        inputs: dict[str, Tensor | int] = {"bases": bases, "starts": starts, "last_window": len(starts) - 1}
        return inputs | self._weights | buffers | self._constants

    def score_batch(self, bases: Tensor, starts: Tensor) -> Tensor:
        arguments = self.arguments(bases, starts)
        kernel.strand_logits[(_programs(starts),)](**arguments, **LAUNCH_OPTIONS)
        return torch.as_tensor(arguments["logits"]).view(-1, 2)[: len(starts)].mean(dim=1)


def _programs(starts: Tensor) -> int:
    return int(triton.cdiv(2 * len(starts), kernel.ROWS.value))


def _lay_out(
    folding: Folding, weights: Mapping[str, Floats], channels: int, units: int, dense: int
) -> dict[str, Floats]:
    def convolution(block: int) -> Floats:
        by_tap, bias = weights[f"convolutions.{block}.weight"].T, weights[f"convolutions.{block}.bias"]
        return np.vstack([*_pad(by_tap, channels, channels), _pad(bias, channels)])

    def gates(direction: str) -> list[Floats]:
        names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        by_gate = zip(*(np.split(weights[f"lstm.{name}_{direction}"], 4) for name in names), strict=True)
        return [
            np.vstack([_pad(features.T, channels, units), _pad(state.T, units, units), _pad(bias + other_bias, units)])
            for features, state, bias, other_bias in by_gate
        ]

    by_direction = np.stack(np.split(weights["dense.weight"].T, 2))
    return {
        "tables": _pad(folding.stacked_tables(weights), channels),
        "second": convolution(1),
        "third": convolution(2),
        "lstm": np.vstack(gates("l0") + gates("l0_reverse")),
        "dense": np.vstack([*_pad(by_direction, units, dense), _pad(weights["dense.bias"], dense)]),
        "output": np.append(_pad(weights["output.weight"][0], dense), weights["output.bias"]),
    }


def _pad(values: Floats, *shape: int) -> Floats:
    """Pad the last axes with zeros up to `shape`. The result is in C order, as the kernel expects."""
    padded = np.zeros(values.shape[: -len(shape)] + shape, np.float32)
    padded[tuple(map(slice, values.shape))] = values
    return padded
