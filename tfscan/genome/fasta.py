"""Stream FASTA or 2bit in blocks, so that memory grows with neither the longest line nor a chromosome."""

import codecs
import re
import struct
from collections.abc import Iterator
from itertools import accumulate, product
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from tfscan.core import spans
from tfscan.core.arrays import Flags, Ints
from tfscan.core.errors import TfscanError
from tfscan.inputs.files import BLOCK, LONGEST_LINE, LONGEST_NAME, MOST_RECORDS, TWOBIT_ORDERS, read_blocks
from tfscan.inputs.in_memory import InMemory

# A byte holds four bases, the first in its highest bits.
_LETTERS = np.frombuffer(b"".join(map(bytes, product(b"TCAG", repeat=4))), np.uint32)
_WHITESPACE = b" \t\r\n"
_NUCLEOTIDES = b"ACGTNRYKMSWBDHVXacgtnrykmswbdhvx-."
_AMINO_ACIDS = b"EFILPQJOZefilpqjoz*"
_LINE_END = re.compile(rb"\r\n|\r|\n")


def is_twobit(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) in TWOBIT_ORDERS


def read_twobit(path: Path) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Yield each chromosome's name and its letters in blocks, with N and lower case as in the original FASTA."""
    with path.open("rb") as file:
        reader = _Reader(file, path)
        version, count, _ = reader.numbers(3).tolist()
        if version > 1:
            raise TfscanError(f"{path} is 2bit of the unknown version {version}. Convert it with twoBitToFa.")
        offset = struct.Struct(reader.order + "IQ"[version])
        index = []
        for _ in range(count):
            name = reader.exactly(reader.exactly(1)[0])
            index.append((name, offset.unpack(reader.exactly(offset.size))[0]))
        for name, start in index:
            if len(name.split()) != 1 or start > reader.size:
                raise reader.damaged()
            file.seek(start)
            yield name.strip().decode("utf-8", "backslashreplace"), reader.letters()


class _Reader:
    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file, self._path = file, path
        self.size, self.order = path.stat().st_size, TWOBIT_ORDERS[file.read(4)]

    def damaged(self) -> TfscanError:
        return TfscanError(f"{self._path} is truncated or corrupt: its 2bit data is broken. Fetch it again.")

    def exactly(self, size: int) -> bytes:
        if size > self.size or len(data := self._file.read(size)) < size:
            raise self.damaged()
        return data

    def numbers(self, count: int) -> Ints:
        return np.frombuffer(self.exactly(4 * count), f"{self.order}u4").astype(np.int64)

    def letters(self) -> Iterator[bytes]:
        length, unknown, masked, _ = int(self.numbers(1)[0]), self._spans(), self._spans(), self.numbers(1)
        for start in range(0, length, 4 * BLOCK):
            end = min(start + 4 * BLOCK, length)
            packed = np.frombuffer(self.exactly(-((start - end) // 4)), np.uint8)
            letters = _LETTERS.take(packed).view(np.uint8)[: end - start]
            letters[_covered(unknown, start, end)] = ord("N")
            letters |= _covered(masked, start, end).view(np.uint8) * np.uint8(ord("a") - ord("A"))
            yield letters.tobytes()

    def _spans(self) -> Ints:
        starts, sizes = self.numbers(2 * int(self.numbers(1)[0])).reshape(2, -1)
        return spans.merge(np.column_stack([starts, starts + sizes]))


def _covered(own: Ints, start: int, end: int) -> Flags:
    lengths = np.diff(spans.clip(own, start, end).ravel(), prepend=start, append=end)
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)


class Header(NamedTuple):
    name: str
    line: int  # in 2bit, the number of the record
    end: int = 0  # the offset of the first byte after this line
    description: str = ""


class Stretch(NamedTuple):
    """A piece of the sequence that follows the most recent header."""

    raw: bytes
    letters: bytes  # without whitespace


def read_records(path: Path, longest: int, remedy: str) -> Iterator[tuple[str, bytes]]:
    """Yield each record's name and whole sequence. `remedy` ends the error for one of over `longest` bases."""
    header, letters = None, bytearray()
    for part in read_limited_parts(path):
        if isinstance(part, Header):
            if header:
                yield header.name, bytes(letters)
            header, letters = part, bytearray()
            continue
        assert header
        letters += part.letters
        if len(letters) > longest:
            raise TfscanError(f"{path}, line {header.line}: {header.name} has over {longest:,} bases. {remedy}")
    assert header
    yield header.name, bytes(letters)


def read_limited_parts(path: Path) -> Iterator[Header | Stretch]:
    """Like `read_parts`, but limit the number of records, for readers that keep something of every one.

    A file that starts with many records is counted whole at that point, so that it fails early.
    """
    records = 0
    for part in read_parts(path):
        if isinstance(part, Header):
            records += 1
            is_suspect = records == MOST_RECORDS // 100 and path.is_file() and not is_twobit(path)
            if records > MOST_RECORDS or (is_suspect and _has_too_many_records(path)):
                raise TfscanError(
                    f"{path} has over {MOST_RECORDS:,} records. Split it, or leave out the shortest. "
                    "`tfscan predict` takes any number."
                )
        yield part


def _has_too_many_records(path: Path) -> bool:
    counts = (block.count(b"\n>") for block in read_blocks(path))
    return any(total > MOST_RECORDS for total in accumulate(counts))


def read_parts(path: Path) -> Iterator[Header | Stretch]:
    """Yield each header, then its sequence in any number of pieces. Raise on anything but DNA."""
    if isinstance(path, InMemory):
        yield from _given_parts(path)
        return
    is_empty = True
    for part in _twobit_parts(path) if is_twobit(path) else _fasta_parts(path):
        is_empty = False
        yield part
    if is_empty:
        raise TfscanError(f"{path} is empty. Give a FASTA file with at least one record.")


def _given_parts(source: InMemory) -> Iterator[Header | Stretch]:
    if not source.records:
        raise TfscanError(f"{source} is empty. Give at least one sequence.")
    for number, (name, text) in enumerate(source.records, 1):
        letters = text.translate(None, _WHITESPACE)
        if strangers := letters.translate(None, _NUCLEOTIDES):
            raise _not_dna(f"{source}, {name!r}", strangers[0])
        yield from (Header(name, number), Stretch(text, letters))


def _twobit_parts(path: Path) -> Iterator[Header | Stretch]:
    for number, (name, blocks) in enumerate(read_twobit(path), 1):
        yield Header(name, number)
        yield from (Stretch(letters, letters) for letters in blocks)


def _fasta_parts(path: Path) -> Iterator[Header | Stretch]:
    line, offset, in_record, line_has_bases = 1, 0, False, False
    for raw in _split_at_headers(path):
        text = raw.removeprefix(codecs.BOM_UTF8) if offset == 0 else raw
        offset += len(raw)
        if text.startswith(b">"):
            if line_has_bases:
                raise TfscanError(
                    f"{path}, line {line}: '>' in the middle of a line. "
                    "If files were joined here, put a line break between them."
                )
            yield _header(text, path, line, offset)
            in_record = True
        elif in_record:
            letters, text_without_bases = text, text.translate(None, _NUCLEOTIDES)
            if strangers := text_without_bases.translate(None, _WHITESPACE):
                line += text.count(b"\n", 0, text.index(strangers[0]))
                raise _not_dna(f"{path}, line {line}", strangers[0])
            for space in set(text_without_bases):  # several times as fast as another `translate`
                letters = letters.replace(bytes([space]), b"")
            yield Stretch(text, letters)
            line_has_bases, text = text.rstrip(b" \t")[-1:] not in b"\r\n", text_without_bases
        elif content := text.lstrip():
            raise _not_fasta(path, line + text.count(b"\n", 0, len(text) - len(content)), content)
        line += text.count(b"\n")


def _split_at_headers(path: Path) -> Iterator[bytes]:
    """Yield the whole file in pieces, cut so that each header line is a piece of its own."""
    unfinished = b""
    for block in read_blocks(path):
        block, unfinished, done = unfinished + block, b"", 0
        while (start := block.find(b">", done)) >= 0:
            if start > done:
                yield block[done:start]
            line_end = _LINE_END.search(block, start)
            if line_end is None:
                unfinished, done = block[start:], len(block)
            else:
                done = line_end.end()
                yield block[start:done]
        if len(unfinished) > LONGEST_LINE:
            break  # `_header` refuses it, with its line number
        if done < len(block):
            yield block[done:]
    if unfinished:
        yield unfinished


def _header(header: bytes, path: Path, line: int, end: int) -> Header:
    if len(header) > LONGEST_LINE:
        raise TfscanError(f"{path}, line {line}: a header of over {LONGEST_LINE:,} bytes. Is it FASTA?")
    words = header[1:].split(maxsplit=1)
    if not words or b"\0" in words[0]:
        raise TfscanError(f"{path}, line {line}: a header without a usable name. Put one after the '>'.")
    if len(words[0]) > LONGEST_NAME:
        raise TfscanError(f"{path}, line {line}: a name of over {LONGEST_NAME:,} bytes. Put a space after a short one.")
    description = words[1].rstrip(b"\r\n").decode(errors="backslashreplace") if len(words) > 1 else ""
    return Header(words[0].decode(errors="backslashreplace"), line, end, description)


def _not_dna(place: str, byte: int) -> TfscanError:
    if byte in b"Uu":
        return TfscanError(f"{place}: it has U, so it looks like RNA. Give DNA, with T for each U.")
    remedy = "It looks like protein: give DNA." if byte in _AMINO_ACIDS else "Remove it, or fetch the file again."
    return TfscanError(f"{place}: {chr(byte)!a} is not a nucleotide code. {remedy}")


def _not_fasta(path: Path, line: int, content: bytes) -> TfscanError:
    if content.startswith(b"@"):
        kind = "It looks like FASTQ or SAM."
    elif re.match(rb"track|browser|\S+\s+\d+\s+\d+", content):
        kind = "It looks like BED."
    elif b"\0" in content[:100] or not content[:30].isascii():
        kind = "It is binary, or UTF-16."
    else:
        kind = f"It starts with {content.splitlines()[0][:30].decode('utf-8', 'replace')!r}."
    return TfscanError(f"{path}, line {line}: not FASTA. {kind} Give FASTA, which starts with '>name'.")
