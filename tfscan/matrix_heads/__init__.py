"""`--matrix`: make a model of a factor from its motif matrix. The matrices themselves are in `pwm`."""
