"""Genetic variants: read them, set them into the genome, score their effects and give those p-values."""
