"""The errors that a user can mend. Each message names the cause and the remedy."""


class TfscanError(Exception):
    """Bad input, or work that gave no usable result."""


class UsageError(TfscanError):
    """Options that are impossible or contradict each other."""
