"""Explain why a model calls a site: the bases that matter, and the motif that they form."""
