"""Which chromosome a database's accession stands for."""

import re

ACCESSION = re.compile(r"(ENA\|\w+\|)?(?!NG_)[A-Z]{2}_?[A-Z]*\d{6,}\.\d+")  # NG_ is one gene's stretch

_ONES = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
ROMAN = {"x" * (number // 10) + _ONES[number % 10]: str(number) for number in range(1, 25)}

_HUMAN = [*map(str, range(1, 23)), "X", "Y"]
_MOUSE = [*map(str, range(1, 20)), "X", "Y"]

# RefSeq numbers a species' chromosomes in a row: the first number, and the chromosomes.
_SERIES = {
    1: _HUMAN,
    60925: _HUMAN,  # T2T-CHM13
    12920: ["M"],
    67: _MOUSE,
    5089: ["M"],
    1133: list(ROMAN)[:16],  # budding yeast
    1224: ["M"],
}
_REFSEQ = {f"NC_{first + step:06}": name for first, names in _SERIES.items() for step, name in enumerate(names)}

_WHOLE = re.compile(r"(?<! on) chromosome:? (\w+)(?: sequence)?(?:,|$)| (m)itochondrion(?:, complete|$)")
_PART = re.compile(r"clone|contig|patch|region|scaffold")


def chromosome_of(name: str, description: str = "") -> str | None:
    """By a table of the commonest genomes, or else by a FASTA header's description, as NCBI and ENA word it."""
    if not ACCESSION.fullmatch(name):
        return None
    stated = None if _PART.search(description) else _WHOLE.search(description)
    return _REFSEQ.get(name.partition(".")[0]) or (stated[1] or stated[2] if stated else None)
