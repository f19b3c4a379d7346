"""Build the bound and unbound windows that models are trained and evaluated on."""
