"""Find which motifs occur in the peaks of factors, and which of them occur together."""
