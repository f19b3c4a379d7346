"""Engines that use PyTorch on any device, or Triton on a GPU."""
