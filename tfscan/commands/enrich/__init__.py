"""Which factors set a set of peaks apart from a background."""
