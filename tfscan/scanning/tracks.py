"""Write the tracks of a scan, for any number of models, and check that they fit on the disk."""

import shutil
import struct
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from tfscan.core import spans
from tfscan.core.arrays import Floats, Ints
from tfscan.core.errors import TfscanError
from tfscan.core.progress import progress_bar
from tfscan.genome.genome import Genome
from tfscan.output.tracks import WriteBins, bedgraph_writer, bigwig_writer
from tfscan.scanning.selection import Selection

ScoredBins = tuple[str, Ints, Floats]  # a chromosome, some of its bins, and their (models, bins) probabilities

_HEAD = struct.Struct("=qqq")  # a chunk's header: the length of the chromosome's name, and counts of bins and models
# An open track holds files, threads, and over a kilobyte per contig, so only a few tracks are written at once.
MOST_OPEN_TRACKS = 12
MOST_OPEN_RECORDS = 100_000
BYTES_PER_BIN = {"bw": 9, "bedgraph": 36}
SPOOLED_BYTES = 4

AddBins = Callable[[str, Ints, Floats], None]  # takes a chromosome, some bins, and their (models, bins) probabilities


class Spool:
    """A temporary file of scores. Each chunk has a header, its chromosome's name, its bins, and each model's scores."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def add(self, record: str, bins: Ints, scores: Floats) -> None:
        name = record.encode()
        head = _HEAD.pack(len(name), len(bins), len(scores))
        self._file.write(b"".join([head, name, bins.tobytes(), scores.tobytes()]))

    def replay(self, models: range) -> Generator[ScoredBins, None, None]:
        """Yield the chunks in order, with the scores of the given models only."""
        file = self._file
        file.seek(0)
        while head := file.read(_HEAD.size):
            letters, count, every = _HEAD.unpack(head)
            record, bins = file.read(letters).decode(), np.frombuffer(file.read(8 * count), np.int64)
            file.seek(4 * count * models.start, 1)
            yield record, bins, np.frombuffer(file.read(4 * count * len(models)), np.float32).reshape(-1, count)
            file.seek(4 * count * (every - models.stop), 1)


@contextmanager
def tracks_writer(
    files: Sequence[Mapping[str, Path]], lengths: Mapping[str, int], stride: int, threads: int
) -> Iterator[AddBins]:
    """Yield a function that adds bins to the tracks. `files` holds each model's output paths by extension.

    The first models' tracks are written as the bins arrive. The others are spooled, and written after the block.
    """
    if not files[0].keys() & BYTES_PER_BIN.keys():
        yield lambda *_: None
        return
    at_once = _tracks_at_once(len(lengths))
    with tempfile.TemporaryFile(dir=files[0]["json"].parent) as spool_file:
        spool = Spool(spool_file)
        with _open_tracks(files[:at_once], lengths, stride, threads) as write:

            def add(record: str, bins: Ints, probabilities: Floats) -> None:
                write(record, bins, probabilities[:at_once])
                if len(probabilities) > at_once:
                    spool.add(record, bins, probabilities[at_once:])

            yield add
        for first in range(at_once, len(files), at_once):
            group = files[first : first + at_once]
            with (
                progress_bar(f"Writing track {first + 1} of {len(files)}", None, ""),
                _open_tracks(group, lengths, stride, threads) as write,
            ):
                for chunk in spool.replay(range(first - at_once, first - at_once + len(group))):
                    write(*chunk)


@contextmanager
def _open_tracks(
    files: Sequence[Mapping[str, Path]], lengths: Mapping[str, int], stride: int, threads: int
) -> Iterator[AddBins]:
    with ExitStack() as stack:
        writers: list[list[WriteBins]] = [[] for _ in files]
        for model_writers, by_kind in zip(writers, files, strict=True):
            if "bw" in by_kind:
                model_writers.append(
                    stack.enter_context(bigwig_writer(by_kind["bw"], lengths, max(threads // len(files), 1)))
                )
            if "bedgraph" in by_kind:
                model_writers.append(stack.enter_context(bedgraph_writer(by_kind["bedgraph"])))

        def add(record: str, bins: Ints, probabilities: Floats) -> None:
            for model_writers, values in zip(writers, probabilities, strict=True):
                for write in model_writers:
                    write(record, bins * stride, stride, values)

        yield add


def _tracks_at_once(records: int) -> int:
    return min(max(MOST_OPEN_RECORDS // records, 1), MOST_OPEN_TRACKS)


def require_room(files: Sequence[Mapping[str, Path]], selections: Mapping[Path, Selection], stride: int) -> None:
    """Stop unless the disk has room for these `files` for every genome.

    Unknown bases take no room, but they are counted only if the tracks would not fit otherwise.
    """
    per_bin = sum(BYTES_PER_BIN.get(kind, 0) for by_kind in files for kind in by_kind)
    folder = next(parent for parent in files[0]["json"].absolute().parents if parent.exists())
    free = shutil.disk_usage(folder).free

    def needed(bins: Sequence[int]) -> int:
        at_once = _tracks_at_once(max(selection.genome_records for selection in selections.values()))
        waiting = max(len(files) - at_once, 0) if per_bin else 0
        return per_bin * sum(bins) + SPOOLED_BYTES * waiting * max(bins)

    if needed([selection.bins for selection in selections.values()]) <= free:
        return
    if (size := needed([_known_bins(path, selection, stride) for path, selection in selections.items()])) > free:
        raise TfscanError(
            f"These tracks need about {size / 1e9:,.1f} GB while they are written, and {folder} has "
            f"{free / 1e9:,.1f} GB free. Choose another --out, fewer factors or --regions, or add --no-tracks."
        )


def _known_bins(path: Path, selection: Selection, stride: int) -> int:
    with Genome(path) as genome:
        return sum(
            spans.total(spans.subtract(bin_spans, spans.coarsen(genome.unknown_spans(record), stride)))
            for record, bin_spans in selection.bin_spans.items()
        )
