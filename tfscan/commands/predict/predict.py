"""Score separate sequences: each record gets its best window, at stride 1."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from tfscan import dna, spans
from tfscan.arguments import checked
from tfscan.arrays import Floats, first_maxima
from tfscan.engines.hardware import choose_hardware
from tfscan.formats import File
from tfscan.formats.fasta import Header, read_parts
from tfscan.models.library import require_distinct_factors
from tfscan.models.model import Model
from tfscan.parallel import batched, ordered_map
from tfscan.scoring.scorer import Scorer, probabilities

LONG_RECORD = 100_000

log = logging.getLogger(__name__)


class Prediction(NamedTuple):
    name: str
    tf: str
    start: int | None  # 0-based; the first, if several windows tie
    probability: float | None
    logit: float | None
    status: Literal["ok", "too_short", "unknown_bases"]


@dataclass(frozen=True)
class _Piece:
    """A record, or part of a long one. Parts overlap so that each window lies in exactly one."""

    header: Header
    offset: int
    letters: bytes


class _Best(NamedTuple):
    logit: float
    start: int
    probability: float


_UNSCORED = _Best(-np.inf, 0, 0)


@checked
def predict(
    sequences: File,
    models: Sequence[Model],
    *,
    threads: int | None = None,
    device: str = "auto",
) -> Iterator[Prediction]:
    """Yield a row for each FASTA record and model, in the order of the file, as `tfscan predict` prints them."""
    require_distinct_factors(models)
    scorer = Scorer(models, choose_hardware(device, threads))
    size = scorer.windows_per_call
    least = len(models)  # a record's rows take memory, however few its windows
    batches = batched(
        _pieces(Path(sequences), size), lambda piece: max(least, len(piece.letters) - dna.WINDOW + 1), size
    )
    scored = ordered_map(partial(_score, scorer), batches, scorer.workers)
    for header, group in groupby((item for batch in scored for item in batch), lambda item: item[0].header):
        length, bests = 0, [_UNSCORED] * len(models)
        for piece, own_bests in group:
            length = piece.offset + len(piece.letters)
            bests = [new if new.logit > old.logit else old for old, new in zip(bests, own_bests, strict=True)]
        yield from map(partial(_row, header.name, length), models, bests)


def _row(name: str, length: int, model: Model, best: _Best) -> Prediction:
    factor = model.card.factor
    if best is _UNSCORED:
        return Prediction(name, factor, None, None, None, "too_short" if length < dna.WINDOW else "unknown_bases")
    return Prediction(name, factor, best.start, best.probability, best.logit, "ok")


def _pieces(path: Path, windows: int) -> Iterator[_Piece]:
    header, offset, letters = None, 0, bytearray()
    for part in read_parts(path):
        if isinstance(part, Header):
            if header:
                yield _Piece(header, offset, bytes(letters))
            header, offset, letters = part, 0, bytearray()
            continue
        assert header
        letters += part.letters
        while len(letters) >= windows + dna.WINDOW:
            yield _Piece(header, offset, bytes(letters[: windows + dna.WINDOW - 1]))
            if offset < LONG_RECORD <= offset + windows:
                log.info(f"{header.name} is long, and predict tries a window at every base. `tfscan scan` is faster.")
            offset += windows
            del letters[:windows]
    assert header
    yield _Piece(header, offset, bytes(letters))


def _score(scorer: Scorer, batch: list[_Piece]) -> list[tuple[_Piece, tuple[_Best, ...]]]:
    bases = dna.encode(b"N".join(piece.letters for piece in batch))  # the N keeps windows inside their piece
    known = dna.known_spans(bases)
    starts = spans.positions(spans.merge(known - np.array([0, dna.WINDOW - 1])))
    origins = np.cumsum([0, *(len(piece.letters) + 1 for piece in batch)])
    owners = np.searchsorted(origins, starts, "right") - 1
    scored, firsts = np.unique(owners, return_index=True)
    in_record = starts + (np.array([piece.offset for piece in batch]) - origins[:-1])[owners]

    def bests(logits: Floats) -> list[_Best]:
        _, tops = first_maxima(logits, firsts)
        columns = (logits[tops], in_record[tops], probabilities(logits[tops]))
        found = dict(zip(scored.tolist(), map(_Best, *(column.tolist() for column in columns)), strict=True))
        return [found.get(index, _UNSCORED) for index in range(len(batch))]

    return list(zip(batch, zip(*map(bests, scorer.logits(bases, starts)), strict=True), strict=True))
