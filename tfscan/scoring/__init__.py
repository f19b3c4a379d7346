"""From models to calibrated logits: all that a command sees of them."""
