"""Engines: fast CPU and GPU implementations that compute the same scores as a network's definition."""
