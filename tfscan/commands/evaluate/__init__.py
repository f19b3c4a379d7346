"""Judge a model on held-out chromosomes, beside its baselines."""
