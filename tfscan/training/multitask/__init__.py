"""Train one shared network on many experiments, and make a head of each factor."""
