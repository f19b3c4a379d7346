"""Tracks and sites for whole genomes, on this machine or a cluster."""
