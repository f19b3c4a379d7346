"""One network for many experiments: fit it, give each factor a screen, and make and compare the heads."""
