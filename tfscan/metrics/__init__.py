"""How good scores are, and what they have to beat."""
