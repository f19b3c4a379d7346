"""Find which factors distinguish a set of peaks from a background."""
