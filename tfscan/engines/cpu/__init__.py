"""CPU engines: numba kernels, which need no torch to score."""
