"""Which device, and how many threads."""

import ctypes
import logging
import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tfscan.core.errors import TfscanError, UsageError, first_line

LEAST_GPU_MEMORY = 1 << 29
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hardware:
    device: Literal["cpu", "cuda"]
    threads: int


def choose_hardware(
    device: str = "auto", threads: int | None = None, seat: Callable[[], int] | None = None
) -> Hardware:
    """The GPU is torch's current one. Where processes share several, `seat` chooses one for this thread."""
    check_device(device)
    if threads is not None and threads < 1:
        raise UsageError(f"--threads must be 1 or more, not {threads}.")
    threads = threads or _allowed_threads()
    if device == "cpu":
        return Hardware("cpu", threads)
    if not _has_nvidia_driver():
        if device == "cuda":
            raise TfscanError("--device cuda: no NVIDIA driver with a GPU was found. Use --device cpu.")
        return Hardware("cpu", threads)
    if (fault := _gpu_fault(seat)) is None:
        return Hardware("cuda", threads)
    if device == "cuda":
        raise TfscanError(f"--device cuda: {fault} Mend that, or use --device cpu.")
    log.warning(f"There is an NVIDIA GPU, but {fault} Using the CPU.")
    return Hardware("cpu", threads)


def check_device(device: str) -> None:
    if device not in ("auto", "cpu", "cuda"):
        raise UsageError(f"--device must be auto, cpu or cuda, not {device!r}.")


def _has_nvidia_driver() -> bool:
    """Asks the driver itself, because importing torch takes a second."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def _gpu_fault(seat: Callable[[], int] | None) -> str | None:
    """A GPU that is too old, full or another process's alone still counts as available, so a kernel is run on it."""
    import torch

    if not torch.cuda.is_available():
        return f"torch {torch.__version__} cannot use it: that needs a CUDA build that suits the driver."
    gpus = torch.cuda.device_count()
    own = seat() % gpus if seat and gpus > 1 else None
    try:
        if own is not None:
            torch.cuda.set_device(own)
        torch.ones(8, device="cuda").sum().item()
        free = free_gpu_memory()
    except Exception as error:  # torch raises several kinds
        return f"it cannot be used ({first_line(error)})."
    return f"it is full, with {free / 1e6:,.0f} MB free." if free < LEAST_GPU_MEMORY else None


def free_gpu_memory() -> int:
    """In bytes, with what torch holds in reserve."""
    import torch

    return torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()


def _allowed_threads() -> int:
    """Batch systems confine a job by its affinity, which macOS lacks, and containers by a quota of CPU time."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, *_quotas()]
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["OMP_NUM_THREADS"].partition(",")[0]))
    return min(limit for limit in limits if limit > 0)


def _quotas() -> Iterator[int]:
    """In cores, of this process's control groups and those above. Importing joblib for it would slow every start."""
    groups = {Path()}
    with suppress(OSError):
        own = [Path(line.split(":", 2)[2].lstrip("/")) for line in OWN_CGROUPS.read_text().splitlines()]
        groups.update(each for group in own for each in (group, *group.parents))
    for group in groups:
        version_1 = [CGROUPS / "cpu" / group / f"cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in ([CGROUPS / group / "cpu.max"], version_1):
            with suppress(OSError, ValueError):  # no quota is "max", or -1
                quota, period = (int(word) for file in files for word in file.read_text().split())
                yield math.ceil(quota / period)
