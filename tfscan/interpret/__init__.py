"""What a change of bases does to a score, the motif that this reveals, and flanks for separate sequences."""
