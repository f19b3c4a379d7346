"""Users' text in messages and tables."""

from collections.abc import Collection
from itertools import islice


def a_few(names: Collection[str], most: int = 5) -> str:
    return ", ".join(islice(names, most)) + f" and {len(names) - most:,} more" * (len(names) > most)


def printable(text: str) -> str:
    """With tabs, line breaks and terminal escapes spelled out, so that it stays one field of one line."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
