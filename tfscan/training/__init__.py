"""Train networks on a dataset, and turn them into calibrated models."""
