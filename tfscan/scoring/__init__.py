"""Score windows with models, and give the commands calibrated logits."""
