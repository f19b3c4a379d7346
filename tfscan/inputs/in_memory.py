"""Strings, dicts and DataFrames in place of files. They go through the same readers, and behave as a pipe does."""

import os
import re
from collections.abc import Mapping, Sequence
from io import BufferedReader, BytesIO
from os import PathLike
from pathlib import Path, PosixPath
from typing import Any, Self

from tfscan.core.arguments import Frame, Series
from tfscan.core.errors import UsageError

File = str | PathLike[str]
Input = File | Sequence[str] | Mapping[Any, Any] | Frame

SEQUENCE_TITLES, NAME_TITLES = ("sequence", "seq", "dna"), ("name", "id")

_DNA = re.compile(r"[ACGTNU\s]+|[ACGTNURYKMSWBDHV\s]{20,}|[A-Z\s]{100,}", re.IGNORECASE)
_REGION = re.compile(r"(.+):(\d[\d,]*)-(\d[\d,]*)")
_VARIANT = re.compile(r".+[:_-]\d+[:_-][A-Za-z]+[:_/>-][A-Za-z]+(_b\d+)?")


class InMemory(PosixPath):
    """Data in memory that stands in for a file. Its path is only a name for messages."""

    text = b""
    records: Sequence[tuple[str, bytes]] = ()  # (name, sequence) pairs, in place of `text` if it holds sequences

    def open(self, *_: Any, **__: Any) -> Any:
        return BufferedReader(BytesIO(self.text))

    def is_file(self, **_: Any) -> bool:
        return False

    def absolute(self) -> Self:
        return self


def sequences_input(given: Input, name: str = "sequences") -> Path:
    """Turn sequences in any accepted form into a path to read. Sequences without names are numbered from 0."""
    if _is_file(given, _DNA):
        return Path(given)  # type: ignore[arg-type]
    if isinstance(given, Mapping) and all(isinstance(value, str) for value in given.values()):
        records = list(given.items())
    elif isinstance(given, Mapping | Frame):
        records = _named_sequences(_frame(given, name), name)
    elif isinstance(given, Series):
        records = _named_sequences(given.to_frame().set_axis(["sequence"], axis=1), name)
    else:
        records = list(enumerate(_strings(given)))
    source = InMemory(f"<{name}>")
    source.records = [(str(label), sequence.encode()) for label, sequence in records]
    return source


def intervals_input(given: Input, name: str) -> Path:
    """Turn intervals in any accepted form into a path to read. Strings are 1-based, like --region; tables 0-based."""
    if _is_file(given, _REGION):
        return Path(given)  # type: ignore[arg-type]
    if (strings := _named_strings(given, _REGION)) is None:
        return _table(given, name)
    rows = []
    for label, text in strings:
        if not (match := _REGION.fullmatch(text)) or not int(match[2].replace(",", "")):
            raise UsageError(f"{name}: write {text[:60]!r} as NAME:START-END, in whole numbers from 1.")
        rows.append((match[1], int(match[2].replace(",", "")) - 1, int(match[3].replace(",", "")), label))
    return _table(
        dict(zip(("chrom", "start", "end", "name"), list(zip(*rows, strict=True)) or [()] * 4, strict=True)), name
    )


def optional_intervals(given: Input | None, name: str) -> Path | None:
    return None if given is None else intervals_input(given, name)


def variants_input(given: Input) -> Path:
    if _is_file(given, _VARIANT):
        return Path(given)  # type: ignore[arg-type]
    if (strings := _named_strings(given, _VARIANT)) is not None:
        given = {"id": [label for label, _ in strings], "variant": [text for _, text in strings]}
    return _table(given, "variants")


def _is_file(given: Input, literal: re.Pattern[str]) -> bool:
    if isinstance(given, str):
        return not literal.fullmatch(given) or os.path.lexists(given)
    return isinstance(given, PathLike)


def _named_strings(given: Any, literal: re.Pattern[str]) -> list[tuple[Any, str]] | None:
    """Name each string by its dict key or Series index, or else by itself. Return None for a table."""
    if isinstance(given, Mapping):
        are_literal = all(isinstance(value, str) and literal.fullmatch(value) for value in given.values())
        return list(given.items()) if are_literal else None
    if isinstance(given, Series):
        return list(zip(given.index, _strings(given), strict=True))
    return None if isinstance(given, Frame) else [(text, text) for text in _strings(given)]


def _strings(given: Any) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, given))


def _frame(given: Any, name: str) -> Any:
    import pandas as pd

    if not isinstance(given, Mapping | pd.DataFrame):  # PyRanges holds a DataFrame, and Polars has only columns
        given = given.df if hasattr(given, "df") else {title: list(given[title]) for title in given.columns}
    try:
        is_one_row = isinstance(given, Mapping) and all(map(pd.api.types.is_scalar, given.values()))
        return pd.DataFrame([given] if is_one_row else given)
    except ValueError as error:
        raise UsageError(f"{name} is no table: {error}.") from error


def _table(given: Any, name: str) -> InMemory:
    frame, source = _frame(given, name), InMemory(f"<{name}>")
    source.text = frame.to_csv(sep="\t", na_rep="NA", index=any(frame.index.names)).encode()
    return source


def _named_sequences(frame: Any, name: str) -> list[tuple[Any, str]]:
    titles = {str(title).lower(): title for title in frame.columns}
    column, label = (
        next((titles[title] for title in choices if title in titles), None)
        for choices in (SEQUENCE_TITLES, NAME_TITLES)
    )
    if column is None:
        raise UsageError(f"{name} needs a column named sequence. It has {', '.join(titles) or 'none'}.")
    return list(zip(frame.index if label is None else frame[label], frame[column].fillna("").astype(str), strict=True))
