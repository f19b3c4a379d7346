"""Train one shared network on many experiments, and make a head for each factor."""
