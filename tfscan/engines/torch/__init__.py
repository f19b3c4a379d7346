"""PyTorch on any device, and Triton on a GPU."""
