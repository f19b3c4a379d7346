"""Motif matrices: their scores and p-values, their matches in DNA, JASPAR, and families of like motifs."""
