"""A model from peaks or sequences."""
