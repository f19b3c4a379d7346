"""Choose the engine that runs a network. Engines are imported only once chosen, so a CPU scan never loads torch."""

import logging
import timeit
from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np

from tfscan.core.arrays import Floats
from tfscan.core.dna import WINDOW
from tfscan.core.errors import first_line
from tfscan.engines.engine import Engine
from tfscan.engines.hardware import Hardware
from tfscan.networks.config import DeepD2VSizes, KmerCnnSizes, KmerSizes, MotifCnnSizes, SharedSizes, Sizes

# At these widths the fused kernel already takes all of a GPU thread's registers.
WIDEST_FUSED_LAYER = 32
WIDEST_FUSED_DENSE = 128
PROBE_WINDOWS = 64
PROBE_TOLERANCE = 2e-4  # well inside the 1e-3 within which all engines' logits must agree
TIMED_WINDOWS = 4096
CLEARLY_SLOWER = 1.5  # a ratio of times; a close race must not change the engine, and so the scores, between runs

_ARE_SLOWER: dict[tuple[Sizes, str], bool] = {}  # cached, because training opens an engine in every round

log = logging.getLogger(__name__)


def open_engine(sizes: Sizes, weights: Mapping[str, Floats], hardware: Hardware) -> Engine:
    """Open the fastest engine for this network on this hardware."""
    if hardware.device == "cpu" and isinstance(sizes, KmerCnnSizes):
        from tfscan.engines.cpu.kmer_cnn import KmerCnnCpuEngine

        return KmerCnnCpuEngine(sizes, weights, hardware.threads)

    if hardware.device == "cpu" and isinstance(sizes, SharedSizes):
        from tfscan.engines.cpu.shared import SharedCpuEngine

        return SharedCpuEngine(sizes, weights, hardware.threads)

    if isinstance(sizes, MotifCnnSizes) or misses_kernel(sizes, hardware.device):
        return open_torch_engine(sizes, weights, hardware)

    if hardware.device == "cpu" and isinstance(sizes, DeepD2VSizes):
        from tfscan.engines.cpu.deepd2v import DeepD2VCpuEngine

        return DeepD2VCpuEngine(sizes, weights, hardware.threads)

    return open_fused_engine(sizes, weights, hardware)


def open_torch_engine(sizes: Sizes, weights: Mapping[str, Floats], hardware: Hardware) -> Engine:
    from tfscan.engines.torch.batched import MotifEngine, TorchEngine

    kind = MotifEngine if isinstance(sizes, MotifCnnSizes) else TorchEngine
    return kind(sizes, weights, hardware.device, hardware.threads)


def open_fused_engine(sizes: KmerSizes, weights: Mapping[str, Floats], hardware: Hardware) -> Engine:
    """Open the Triton engine if, on this device, it agrees with PyTorch on the CPU and is not slow; else PyTorch's."""
    bases = np.random.default_rng(0).integers(4, size=PROBE_WINDOWS * WINDOW, dtype=np.uint8)
    starts = np.arange(PROBE_WINDOWS) * WINDOW
    expected = open_torch_engine(sizes, weights, Hardware("cpu", hardware.threads)).scores(bases, starts)
    try:
        fused = fused_engine(sizes, weights, hardware)
        error = np.abs(fused.scores(bases, starts) - expected).max()
    except Exception as failure:  # Triton may be missing, lack a C compiler, or not know this GPU
        cause = f"cannot run here ({first_line(failure)})"
    else:
        if not error <= PROBE_TOLERANCE:
            cause = f"differs from PyTorch by {error:.2g} here"
        elif _is_slower(fused, sizes, weights, hardware):
            cause = "is slower than PyTorch at these sizes"
        else:
            return fused
    _report_fallback(cause)
    return open_torch_engine(sizes, weights, hardware)


def _is_slower(fused: Engine, sizes: KmerSizes, weights: Mapping[str, Floats], hardware: Hardware) -> bool:
    """Whether the Triton kernel is clearly slower than PyTorch, as a wide DeepD2V's is when it runs out of registers.

    The kernel of kmer-cnn and the shared network is not timed: it does less work than PyTorch at any size.
    """
    if isinstance(sizes, DeepD2VSizes) and (sizes, hardware.device) not in _ARE_SLOWER:
        plain = open_torch_engine(sizes, weights, hardware)
        _ARE_SLOWER[sizes, hardware.device] = _seconds(fused) > CLEARLY_SLOWER * _seconds(plain)
    return _ARE_SLOWER.get((sizes, hardware.device), False)


def _seconds(engine: Engine) -> float:
    bases = np.random.default_rng(0).integers(4, size=TIMED_WINDOWS * WINDOW, dtype=np.uint8)
    return min(timeit.repeat(partial(engine.scores, bases, np.arange(TIMED_WINDOWS) * WINDOW), number=1, repeat=3))


def fused_engine(sizes: KmerSizes, weights: Mapping[str, Floats], hardware: Hardware) -> Engine:
    from tfscan.engines.torch.deepd2v_fused import DeepD2VEngine
    from tfscan.engines.torch.tables_fused import KmerCnnEngine, SharedEngine

    kinds: dict[str, Callable[..., Engine]] = {
        "deepd2v": DeepD2VEngine,
        "kmer-cnn": KmerCnnEngine,
        "shared": SharedEngine,
    }
    return kinds[sizes.architecture](sizes, weights, hardware.device, hardware.threads)


@cache  # report once, because training opens an engine in every round
def _report_fallback(cause: str) -> None:
    log.info(f"The fused GPU kernel {cause}, so the torch engine is used.")


def misses_kernel(sizes: Sizes, device: str) -> bool:
    return isinstance(sizes, DeepD2VSizes) and not _fits_kernel(sizes, device)


def _fits_kernel(sizes: DeepD2VSizes, device: str) -> bool:
    if (sizes.k, sizes.kmer_stride, len(sizes.filters), sizes.pool) != (3, 1, 3, 2):
        return False
    if device == "cuda":
        return max(*sizes.filters, sizes.lstm) <= WIDEST_FUSED_LAYER and sizes.dense <= WIDEST_FUSED_DENSE
    return all(width % 8 == 0 for width in (*sizes.filters, sizes.lstm, sizes.dense))
