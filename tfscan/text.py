"""Users' text in messages and tables."""

from collections.abc import Iterable
from itertools import islice


def a_few(names: Iterable[str], most: int = 5) -> str:
    shown = list(islice(names, most + 1))
    return ", ".join(shown[:most]) + ", ..." * (len(shown) > most)


def printable(text: str) -> str:
    """With tabs, line breaks and terminal escapes spelled out, so that it stays one field of one line."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
