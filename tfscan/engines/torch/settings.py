"""torch's settings are global. tfscan sets its own for a block, and then puts its caller's back."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def full_precision(device: str) -> Iterator[None]:
    """Make torch use full float32 precision and deterministic algorithms within a block.

    TF32 and bfloat16 are too coarse for logits within 1e-3, and cuDNN's fastest algorithms vary their order of sums.
    """
    backends: Any = torch.backends
    with ExitStack() as restore:

        def change(holder: object, name: str, value: object) -> None:
            restore.callback(setattr, holder, name, getattr(holder, name))
            setattr(holder, name, value)

        if device == "cuda":
            change(backends.cudnn, "benchmark", False)
            change(backends.cudnn, "deterministic", True)
            levels = [backends.cudnn, backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
        else:
            levels = [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
        # The older flags raise once a caller has used `fp32_precision`. Levels are set from the top down, so that
        # a level which inherits the setting is left alone, and goes on inheriting.
        for level in (backends, *levels):
            if level.fp32_precision != "ieee":
                change(level, "fp32_precision", "ieee")
        restore.enter_context(torch.autocast(device, enabled=False))
        yield


@contextmanager
def own_threads(threads: int) -> Iterator[None]:
    callers = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(callers)
