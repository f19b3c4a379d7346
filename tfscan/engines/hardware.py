"""Which device, and how many threads."""

import ctypes
import logging
import os
from dataclasses import dataclass
from typing import Literal

from tfscan.errors import TfscanError, UsageError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hardware:
    device: Literal["cpu", "cuda"]
    threads: int


def choose_hardware(device: str = "auto", threads: int | None = None) -> Hardware:
    check_device(device)
    if threads is not None and threads < 1:
        raise UsageError(f"--threads must be 1 or more, not {threads}.")
    threads = threads or _allowed_cores()
    if device == "cpu":
        return Hardware("cpu", threads)
    if not _has_nvidia_driver():
        if device == "cuda":
            raise TfscanError("--device cuda: no NVIDIA driver with a GPU was found. Use --device cpu.")
        return Hardware("cpu", threads)

    import torch

    if torch.cuda.is_available():
        return Hardware("cuda", threads)
    cause = f"There is an NVIDIA GPU, but torch {torch.__version__} cannot use it."
    if device == "cuda":
        raise TfscanError(f"{cause} Install a CUDA build of torch that suits the driver, or use --device cpu.")
    log.info(f"{cause} Using the CPU.")
    return Hardware("cpu", threads)


def check_device(device: str) -> None:
    if device not in ("auto", "cpu", "cuda"):
        raise UsageError(f"--device must be auto, cpu or cuda, not {device!r}.")


def _allowed_cores() -> int:
    """Batch systems confine a job by its affinity, which Linux reports and macOS lacks."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _has_nvidia_driver() -> bool:
    """Asks the driver itself, because importing torch takes a second."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False
