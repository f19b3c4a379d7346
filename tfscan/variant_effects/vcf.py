"""Read VCF and BCF through pysam, looser kinds of VCF too, and write the records back with more INFO fields."""

import codecs
import os
import re
import shutil
import socket
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain
from pathlib import Path
from threading import Thread
from typing import NamedTuple

import pysam
from Bio.bgzf import BgzfWriter

from tfscan.core.errors import TfscanError
from tfscan.inputs.files import LONGEST_VCF_LINE, split_lines

COLUMNS = [b"CHROM", b"POS", b"ID", b"REF", b"ALT", b"QUAL", b"FILTER", b"INFO"]
NEEDED = {b"CHROM", b"POS", b"REF", b"ALT"}

_RECORD = re.compile(rb"[^\t]+\t\d[\d.eE+]*\t[^\t]*\t[ACGTNacgtn]+\t[^\t]")
# Positions as R and pandas write them: 1e+05, 100000.0. Not Excel's 1.23E+08, which is rounded.
_DECIMAL_POSITION = re.compile(rb"([^\t]*+\t)(\d++(?:(?:\.\d+e|[eE])\+?0?\d|\.0+))(?=\t)")
_QUOTED_CELL = re.compile(rb'(?<![^\t])"((?:[^"\t]|"")*+)"(?![^\t])')

Lines = list[tuple[int, bytes]]  # numbered from 1
STAND_IN = b"tfscan\t"  # replaces every CHROM for pysam, which takes quadratic time over many undeclared contigs
LEVEL = 3  # compression level; the usual 6 takes twice as long


class Variant(NamedTuple):
    chrom: str
    pos: int | None  # 1-based, as written; a table may lack it
    id: str
    ref: str
    alts: tuple[str, ...]
    text: bytes  # the whole record, if it is to be written back
    effect_allele: str | None = None  # set only for a table, where `ref` may turn out to be ALT
    is_ref_named: bool = True


class VcfText:
    def __init__(self, path: Path, blocks: Iterator[bytes], keep_columns: bool) -> None:
        """`keep_columns` refuses a file with columns that VCF has no place for."""
        self._blocks = _numbered(path, blocks)
        meta, (number, line), self._first_records = _split_header(path, self._blocks)
        if line.startswith((b"#CHROM", b"CHROM")):
            titles = line.removeprefix(b"#").split(b"\t")
        elif _RECORD.match(line):
            if _is_bed(line):
                raise TfscanError(f"{path} looks like BED, whose positions count from 0. Give VCF, with its header.")
            self._first_records.insert(0, (number, line))
            titles = _usual_titles(line.count(b"\t") + 1)
        else:
            raise not_vcf(path)
        if not set(titles) >= NEEDED:
            raise not_vcf(path)

        self._places: list[int | None] = []  # where the file has each VCF column; empty if they are in order
        if titles[: len(COLUMNS) + 1] not in (COLUMNS, [*COLUMNS, b"FORMAT"]):
            self._places = [titles.index(title) if title in titles else None for title in COLUMNS]
            if keep_columns and (other := next((title for title in titles if title not in COLUMNS), None)):
                raise TfscanError(
                    f"{path}: a VCF has no place for its {other.decode(errors='replace')[:30]}, so --out would lose "
                    "it. Leave out --out for the table, or give a VCF with a whole header."
                )
            titles = COLUMNS
        for sample, count in Counter(titles[len(COLUMNS) + 1 :]).most_common(1):
            if count > 1:
                raise TfscanError(
                    f"{path}, line {number}: duplicate sample name {sample.decode(errors='replace')[:50]!r}. Give each "
                    "sample its own, or keep only the first eight columns, since tfscan uses no genotypes."
                )
        versions = [entry for entry in meta if entry.startswith(b"##fileformat=VCF")] or [b"##fileformat=VCFv4.2"]
        self.header = [versions[0], *(entry for entry in meta if entry not in versions), b"#" + b"\t".join(titles)]

    def records(self) -> Iterator[Lines]:
        for lines in chain([self._first_records], self._blocks):
            ordered = [(number, self._in_order(line)) for number, line in lines] if self._places else lines
            yield [(number, _with_whole_position(line)) for number, line in ordered]

    def _in_order(self, line: bytes) -> bytes:
        cells = line.split(b"\t")
        try:
            return b"\t".join(b"." if place is None else cells[place] for place in self._places)
        except IndexError:
            return cells[0] + b"\tcut short"  # the parser will refuse this line when it gets there


def not_vcf(path: Path) -> TfscanError:
    return TfscanError(
        f"{path} is empty, or neither VCF nor BCF, nor a table of variants. A VCF needs the columns CHROM, POS, ID, "
        "REF and ALT, with tabs between. A table needs a header with chrom, pos, and either effect_allele and "
        "other_allele or ref and alt."
    )


def _numbered(path: Path, blocks: Iterator[bytes]) -> Iterator[Lines]:
    """Yield the non-blank lines of each block, with their line numbers."""
    done = 0
    for lines in split_lines(chain([next(blocks).removeprefix(codecs.BOM_UTF8)], blocks), path, LONGEST_VCF_LINE):
        yield [numbered for numbered in enumerate(map(_bare, lines), done + 1) if numbered[1]]
        done += len(lines)


def _bare(line: bytes) -> bytes:
    if b'"' in line:
        line = _QUOTED_CELL.sub(lambda cell: cell[1].replace(b'""', b'"'), line.rstrip())
    return line.rstrip()


def _split_header(path: Path, blocks: Iterator[Lines]) -> tuple[list[bytes], tuple[int, bytes], Lines]:
    """Return the ## lines, the line after them, and the rest of that line's block."""
    meta: list[bytes] = []
    for lines in blocks:
        for place, (_, line) in enumerate(lines):
            if not line.startswith(b"##"):
                return meta, lines[place], lines[place + 1 :]
            meta.append(line)
    raise not_vcf(path)


def _is_bed(line: bytes) -> bool:
    _, start, end, ref, _ = line.split(b"\t", 4)
    return start.isdigit() and end.isdigit() and int(end) - int(start) == len(ref)


def _usual_titles(width: int) -> list[bytes]:
    known = COLUMNS if width >= len(COLUMNS) else COLUMNS[:5]
    return [*known, *(b"column %d" % column for column in range(len(known) + 1, width + 1))]


def _with_whole_position(line: bytes) -> bytes:
    if (match := _DECIMAL_POSITION.match(line)) and (position := float(match[2])).is_integer():
        return b"%s%d%s" % (match[1], position, line[match.end() :])
    return line


pysam.set_verbosity(0)  # htslib's own messages would only repeat ours


class InfoField(NamedTuple):
    """An INFO field with one value for each ALT allele."""

    type: str
    description: str


class VariantReader:
    """Reads VCF or BCF. pysam gets a stream that we fill, since it refuses plain gzip and all that `VcfText` mends.

    A VCF's own lines are kept for writing back. pysam's would differ: to it, a p-value of 1e-60 is 0.
    """

    def __init__(self, path: Path, keep_text: bool, blocks: Iterator[bytes]) -> None:
        self.path, self._keep_text, self._blocks = path, keep_text, blocks
        self._failure: Exception | None = None
        self._header: list[bytes] = []
        self._records = deque[tuple[int, bytes]]()  # numbered lines sent to pysam; empty for BCF, as is `_header`
        self._chroms: dict[bytes, str] = {}
        source, sink = socket.socketpair()  # a pipe would never end if the caller forked: the child keeps it open
        for end in (source, sink):
            end.setblocking(True)  # whatever the caller's default timeout
        Thread(target=self._fill, args=(sink,), daemon=True).start()
        with os.fdopen(source.detach(), "rb") as stream:
            try:
                self._file = pysam.VariantFile(stream, drop_samples=not keep_text)
            except (ValueError, OSError) as error:
                raise self._failure or not_vcf(path) from error
        self._declarations = len(self._file.header.records)
        # PLINK knows no lengths, and writes the last position + 1.
        is_plink = any(line.startswith(b"##source=PLINK") for line in self._header or self.header_lines())
        self.declared_records: dict[str, int | None] = {
            contig.name: None if is_plink else contig.length for contig in self._file.header.contigs.values()
        }  # contig names and their lengths

    def close(self) -> None:
        with suppress(OSError):  # an error on closing only repeats a fault in the file
            self._file.close()

    def __iter__(self) -> Iterator[Variant]:
        count = 0
        try:
            for record in self._file:
                ref, *alts = record.alleles or (".",)
                if self._header:
                    text = self._records[0][1]
                    if self._keep_text and text.count(b"\t") < len(COLUMNS) - 1:  # htslib may let a line end early
                        raise ValueError
                    name = text[: text.index(b"\t")]
                    if name not in self._chroms:
                        self._chroms[name] = name.decode()
                    chrom, text = self._chroms[name], text if self._keep_text else b""
                else:
                    chrom, text = record.chrom, str(record).encode() if self._keep_text else b""
                variant = Variant(chrom, record.pos, record.id or ".", ref, tuple(alts), text)
                count += 1
                if self._header:
                    self._records.popleft()
                yield variant
        except (ValueError, OSError) as error:
            where = f"line {self._records[0][0]}" if self._records else f"record {count + 1:,}"
            raise self._failure or TfscanError(
                f"{self.path}, {where}: not a VCF record. It needs UTF-8 text, a whole number as POS, "
                "and every column of the #CHROM line, with tabs between. Is the file cut short, or several joined?"
            ) from error
        if self._failure:
            raise self._failure

    def header_lines(self) -> list[bytes]:
        """Return the header lines. After the last record, they also declare the contigs and tags the file left out."""
        header = self._file.header
        if not self._header:
            return str(header).encode().splitlines()
        tags = [str(entry).rstrip() for entry in list(header.records)[self._declarations :] if entry.key != "contig"]
        contigs = [f"##contig=<ID={name}>" for name in self._chroms.values() if name not in self.declared_records]
        return [*self._header[:-1], *map(str.encode, contigs + tags), self._header[-1]]

    def _fill(self, sink: socket.socket) -> None:
        with suppress(OSError), sink:  # the reader may have stopped
            try:
                for block in self._tidy_blocks():
                    sink.sendall(block)
            except ConnectionError:  # the reader stopped at a fault, and will report it
                return
            except Exception as error:  # recorded before the stream ends, so the reader finds it
                self._failure = error
            sink.shutdown(socket.SHUT_WR)

    def _tidy_blocks(self) -> Iterator[bytes]:
        blocks = self._blocks
        first = next(blocks, b"")
        if first.startswith(b"BCF"):
            yield from chain([first], blocks)
            return
        text = VcfText(self.path, chain([first], blocks), self._keep_text)
        self._header += text.header
        yield b"\n".join([*text.header, b""])
        for numbered in text.records():
            self._records += numbered
            yield b"".join([STAND_IN + line.partition(b"\t")[2] + b"\n" for _, line in numbered])


@contextmanager
def annotated_writer(
    path: Path, compressed: bool, reader: VariantReader, fields: Mapping[str, InfoField]
) -> Iterator[Callable[[Variant, str], None]]:
    """Yields a function that writes a record with INFO entries for some of the fields, in place of any earlier ones.

    The header is complete only at the end, so the records wait in a file beside `path`, which is a draft.
    """
    names = {name.encode() for name in fields}
    with path.with_suffix(".records").open("w+b") as body:

        def write(variant: Variant, entries: str) -> None:
            columns = variant.text.rstrip(b"\n").split(b"\t", 8)
            kept = [
                entry for entry in columns[7].split(b";") if entry != b"." and entry.partition(b"=")[0] not in names
            ]
            columns[7] = b";".join([*kept, entries.encode()] if variant.alts else kept) or b"."
            body.write(b"\t".join(columns) + b"\n")

        yield write

        *meta, titles = reader.header_lines()
        meta = [line for line in meta if line.removeprefix(b"##INFO=<ID=").partition(b",")[0] not in names]
        for name, field in fields.items():
            meta.append(f'##INFO=<ID={name},Number=A,Type={field.type},Description="{field.description}">'.encode())
        body.seek(0)
        # Biopython's bgzip, since pysam's does not say why a write failed.
        with path.open("wb") as file, BgzfWriter(None, "w", file, LEVEL) if compressed else nullcontext(file) as writer:
            writer.write(b"\n".join([*meta, titles, b""]))
            shutil.copyfileobj(body, writer)
