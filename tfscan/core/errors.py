"""The errors that a user can mend. Each message names the cause and the remedy."""

from collections.abc import Mapping


class TfscanError(Exception):
    """Bad input, or work that gave no usable result."""


class UsageError(TfscanError):
    """Options that are impossible or contradict each other."""


def refuse_first(faults: Mapping[str, object]) -> None:
    """Raise a UsageError with the first message in `faults` whose value is true."""
    for message, applies in faults.items():
        if applies:
            raise UsageError(message)


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip()}".splitlines()[0]
