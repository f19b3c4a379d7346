"""Which motifs lie in the peaks of factors, and which of them go together."""
