"""Kernels in numba, which need no torch to score."""
