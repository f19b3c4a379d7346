"""Scan a genome, and turn its scores into tracks and binding sites."""
