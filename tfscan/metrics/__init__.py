"""Measure how good a model's scores are, and compute the baselines that it has to beat."""
