"""Bound and unbound windows, to learn from and to be judged on."""
