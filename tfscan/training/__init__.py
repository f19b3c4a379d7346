"""From peaks or sequences to a calibrated model."""
