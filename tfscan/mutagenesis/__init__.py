"""What a change of bases does to a score, and the motif that this reveals."""
