"""Make users' text fit for messages, tables and plots."""

from collections.abc import Collection
from itertools import islice

LONGEST_LABEL = 40


def a_few(names: Collection[str], most: int = 5) -> str:
    return ", ".join(islice(names, most)) + f" and {len(names) - most:,} more" * (len(names) > most)


def plot_label(text: str) -> str:
    """Shorten a label to leave room for the plot, and escape dollar signs, which Matplotlib takes for a formula."""
    text = printable(text)
    if len(text) > LONGEST_LABEL:
        text = f"{text[: LONGEST_LABEL // 2]}…{text[1 - LONGEST_LABEL // 2 :]}"
    return text.replace("$", r"\$")


def printable(text: str) -> str:
    """Spell out tabs, line breaks and terminal escapes, so that the text stays one field of one line."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
