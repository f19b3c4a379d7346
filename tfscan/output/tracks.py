"""Writers of bigWig, bedGraph and sites BED. Each takes its rows in order, a chunk at a time."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tfscan.core.arrays import Floats, Ints
from tfscan.core.compiled import kernel_cache
from tfscan.core.text import printable

with kernel_cache():
    import figwig

LONGEST_RECORD = (1 << 32) - 1  # bigWig's limit
MOST_COMPRESSING_THREADS = 16
DROPPED_BITS = 13  # of a float32's 23, which leaves three significant digits
COMPRESSION_LEVEL = 1  # rounded values get no smaller at a higher one

# `record` is the chromosome's index in the genome.
SITE = np.dtype([*((name, np.int64) for name in ("record", "start", "end", "summit")), ("probability", np.float32)])
Sites = NDArray[np.void]


class Match(NamedTuple):
    site: int  # an index into the sites that are written with it
    start: int
    strand: str
    p_value: float
    bases: str  # as read on its strand


class WriteBins(Protocol):
    def __call__(self, record: str, starts: Ints, width: int, values: Floats) -> None: ...


def track_order(lengths: Mapping[str, int]) -> dict[str, int]:
    """Sort chromosomes by name, as `LC_ALL=C sort` does. Look-up in a bigWig of many chromosomes needs this order."""
    return {record: lengths[record] for record in sorted(lengths)}


def rounded(values: Floats) -> Floats:
    """Round values to about three significant digits, as they are written to a bigWig."""
    bits = values.astype(np.float32).view(np.uint32) + np.uint32(1 << DROPPED_BITS - 1)
    return (bits >> DROPPED_BITS << DROPPED_BITS).view(np.float32)


@contextmanager
def bigwig_writer(path: Path, lengths: Mapping[str, int], threads: int) -> Iterator[WriteBins]:
    sizes = {record: length for record, length in track_order(lengths).items() if length}
    with figwig.BigWigWriter(
        path, sizes, level=COMPRESSION_LEVEL, n_jobs=min(threads, MOST_COMPRESSING_THREADS)
    ) as track:

        def write(record: str, starts: Ints, width: int, values: Floats) -> None:
            # Without `missing`, figwig would drop zeros.
            track.write(record, starts, rounded(values), ends=starts + width, missing=math.nan)

        yield write


@contextmanager
def bedgraph_writer(path: Path) -> Iterator[WriteBins]:
    with path.open("w", encoding="utf-8") as file:

        def write(record: str, starts: Ints, width: int, values: Floats) -> None:
            rows = zip(starts.tolist(), values.tolist(), strict=True)
            file.writelines(f"{record}\t{start}\t{start + width}\t{value:.6g}\n" for start, value in rows)

        yield write


class SitesWriter:
    """Writes one factor's sites and motif matches. Files are open only while rows are added: a scan may have many."""

    def __init__(self, path: Path, matches_path: Path | None, factor: str, records: Sequence[str]) -> None:
        self._records = records
        self._path, self._matches_path, self.count, self.with_match = path, matches_path, 0, 0
        self._name = printable(factor).replace(" ", "_")  # genome browsers split BED at spaces too
        self._last_match = ("", 0, "")
        for output in filter(None, [path, matches_path]):
            output.write_bytes(b"")

    def add(self, sites: Sites, strands: Sequence[str], matches: Iterable[Match]) -> None:
        """Append sites as BED8, with the summit as the thick part, and their matches if there is a file for them."""
        scores = (1000 * sites["probability"].astype(float)).round().astype(int).tolist()
        labels = [f"{self._name}_{number}\t{score}" for number, score in enumerate(scores, self.count + 1)]
        records = [self._records[number] for number in sites["record"].tolist()]
        self.count += len(sites)
        rows = zip(
            records, *(sites[name].tolist() for name in ("start", "end", "summit")), labels, strands, strict=True
        )
        with self._path.open("a", encoding="utf-8") as file:
            file.write(
                "".join(
                    f"{record}\t{start}\t{end}\t{label}\t{strand}\t{summit}\t{summit + 1}\n"
                    for record, start, end, summit, label, strand in rows
                )
            )
        if self._matches_path:
            with self._matches_path.open("a", encoding="utf-8") as file:
                file.writelines(self._match_rows(matches, records, labels))

    def _match_rows(self, matches: Iterable[Match], records: Sequence[str], labels: Sequence[str]) -> Iterator[str]:
        """Format matches as BED6 with their site's name and score, followed by the p-value and the bases."""
        last_site = None
        for site, start, strand, p_value, bases in matches:
            self.with_match += site != last_site
            last_site, place = site, (records[site], start, strand)
            # A match within reach of two sites is listed with the first.
            if records[site] != self._last_match[0] or place > self._last_match:
                self._last_match = place
                end = start + len(bases)
                yield f"{records[site]}\t{start}\t{end}\t{labels[site]}\t{strand}\t{p_value:.3g}\t{bases}\n"
