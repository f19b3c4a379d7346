"""Evaluate a model and its baselines on held-out chromosomes."""
