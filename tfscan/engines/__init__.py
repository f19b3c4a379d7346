"""Fast ways to compute what a model defines."""
