"""Decide whether a scoring job is large enough to be worth starting a GPU."""

from collections.abc import Sequence

from tfscan.engines.hardware import Hardware, choose_hardware
from tfscan.models.model import Model

GPU_SECONDS = 10  # 6 s to import torch and Triton and open the device, plus some for the scoring itself
# Rough times on one core. motif-cnn counts as 0: its time goes on finding motif words, which a GPU does not speed up.
MICROSECONDS_PER_WINDOW = {"deepd2v": 16, "kmer-cnn": 0.5, "motif-cnn": 0, "shared": 0.3}
MICROSECONDS_PER_HEAD = 0.02


def hardware_for(models: Sequence[Model], windows: float, device: str, threads: int | None) -> Hardware:
    """Choose the hardware for this many windows. `auto` stays on the CPU if it would finish about as soon as a GPU."""
    cpu = choose_hardware("cpu", threads)
    if device == "auto" and not windows * _microseconds(models) / 1e6 / cpu.threads > GPU_SECONDS:
        return cpu
    return choose_hardware(device, cpu.threads)


def _microseconds(models: Sequence[Model]) -> float:
    shares = {model.networks[0]: 1.0 for model in models}
    shares |= {model.networks[-1]: model.card.gate.share for model in models if model.card.gate}
    networks = sum(share * MICROSECONDS_PER_WINDOW[network.sizes.architecture] for network, share in shares.items())
    return networks + MICROSECONDS_PER_HEAD * sum(model.card.output is not None for model in models)
