"""Choose the device and the number of threads."""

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
    """Resolve --device and --threads.

    The GPU is torch's current one. Where processes share several GPUs, `seat` returns the GPU index for this thread.
    """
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
    """Ask the NVIDIA driver directly whether there is a GPU, because importing torch takes a second."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def _gpu_fault(seat: Callable[[], int] | None) -> str | None:
    """Return why the GPU cannot be used, or None if it can.

    torch calls a GPU available even if it is too old, full or reserved by another process, so a kernel is run on it.
    """
    import torch

    if not torch.cuda.is_available():
        return f"torch {torch.__version__} cannot use it: that needs a CUDA build that suits the driver."
    gpus = torch.cuda.device_count()
    gpu_index = seat() % gpus if seat and gpus > 1 else None
    try:
        if gpu_index is not None:
            torch.cuda.set_device(gpu_index)
        torch.ones(8, device="cuda").sum().item()
        free = free_gpu_memory()
    except Exception as error:  # torch raises several kinds
        return f"it cannot be used ({first_line(error)})."
    return f"it is full, with {free / 1e6:,.0f} MB free." if free < LEAST_GPU_MEMORY else None


def free_gpu_memory() -> int:
    """Return the free GPU memory in bytes, including what torch has reserved but is not using."""
    import torch

    return torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()


def _allowed_threads() -> int:
    """Count the threads that this process may use.

    Batch systems limit a job by CPU affinity, which macOS lacks, and containers limit it by a quota of CPU time.
    """
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, *_quotas()]
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["OMP_NUM_THREADS"].partition(",")[0]))
    return min(limit for limit in limits if limit > 0)


def _quotas() -> Iterator[int]:
    """Yield the CPU quotas, in cores, of this process's control groups and their ancestors.

    joblib can read them too, but importing it would slow every start.
    """
    groups = {Path()}
    with suppress(OSError):
        process_groups = [Path(line.split(":", 2)[2].lstrip("/")) for line in OWN_CGROUPS.read_text().splitlines()]
        groups.update(ancestor for group in process_groups for ancestor in (group, *group.parents))
    for group in groups:
        version_1 = [CGROUPS / "cpu" / group / f"cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in ([CGROUPS / group / "cpu.max"], version_1):
            with suppress(OSError, ValueError):  # a group without a quota has "max" or -1
                quota, period = (int(word) for file in files for word in file.read_text().split())
                yield math.ceil(quota / period)
