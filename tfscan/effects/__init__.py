"""What a change of bases does to a score."""
