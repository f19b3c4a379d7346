"""Save the state of training between rounds, so that a run that was killed can resume."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import nn

from tfscan.core.arrays import Ints
from tfscan.core.errors import TfscanError
from tfscan.engines.hardware import Hardware
from tfscan.models.card import Checkpoint
from tfscan.output.files import staged

KEY = "tfscan-progress"

Fingerprint = dict[str, str]  # everything that a run's weights depend on, keyed by the name a user would know


class _Notes(msgspec.Struct):
    fingerprint: Fingerprint
    history: list[Checkpoint]
    hardware: Hardware


def _none() -> Ints:
    return np.empty(0, np.int64)


@dataclass
class SavedState:
    path: Path
    fingerprint: Fingerprint
    hardware: Hardware  # the hardware that took the last step
    history: list[Checkpoint] = field(default_factory=list)
    suspects: Ints = field(default_factory=_none)  # hard-negative candidates: indices of background windows to rescore
    hard: Ints = field(default_factory=_none)  # indices of the hard negatives that the next round draws from

    def __post_init__(self) -> None:
        if not self.path.exists():
            return
        remedy = "Delete it to start anew, or choose another --out."
        try:
            with safe_open(self.path, "numpy") as file:
                notes = msgspec.json.decode((file.metadata() or {}).get(KEY, ""), type=_Notes)
                self.history, self.hardware = notes.history, notes.hardware
                self.suspects, self.hard = map(file.get_tensor, ("suspects", "hard"))
        except (SafetensorError, msgspec.DecodeError, OSError) as error:
            raise TfscanError(f"{self.path} is not the saved state of a training, or is damaged. {remedy}") from error
        if changed := [name for name, value in self.fingerprint.items() if notes.fingerprint.get(name) != value]:
            raise TfscanError(f"{self.path} is of a training that differs in its {', '.join(changed)}. {remedy}")

    def restore(self, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        tensors, state = safetensors.torch.load_file(self.path), optimiser.state_dict()
        network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
        for key, tensor in tensors.items():
            if key.startswith("optimiser/"):
                _, number, name = key.split("/")
                state["state"].setdefault(int(number), {"step": torch.zeros(())})[name] = tensor  # Muon saves no step
        optimiser.load_state_dict(state)

    def save(self, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
        for number, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{number}/{name}": tensor for name, tensor in state.items()}
        tensors |= {"suspects": torch.from_numpy(self.suspects), "hard": torch.from_numpy(self.hard)}
        notes = msgspec.json.encode(_Notes(self.fingerprint, self.history, self.hardware)).decode()
        with staged([self.path], force=True) as drafts:
            drafts[self.path].write_bytes(safetensors.torch.save(tensors, {KEY: notes}))
