"""Score separate sequences: each gets its best window, at stride 1 or with flanks beyond its ends."""

import logging
import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfscan.core import dna, spans
from tfscan.core.arguments import checked
from tfscan.core.arrays import Bases, Floats, Ints, first_maxima
from tfscan.core.parallel import batched, ordered_map
from tfscan.genome.fasta import Header, read_parts
from tfscan.inputs.files import size_of
from tfscan.inputs.in_memory import Input, sequences_input
from tfscan.interpret.flanks import FLANK, SHORTEST, flanks_input, in_flanks, padded_ends, read_flanks
from tfscan.interpret.mutations import PLACEMENTS, spread
from tfscan.models.library import require_distinct_factors
from tfscan.models.model import Model
from tfscan.output.rows import Rows
from tfscan.scoring.cost import hardware_for
from tfscan.scoring.scorer import Scorer, probabilities

LONG_RECORD = 100_000
LEAST_COST = 8  # the least that a sequence counts towards a batch, in windows
# Unpadded windows see sites 50 bp or more from an end. Padded windows centred 12 and 37 bp inside see the rest.
# These are also a short sequence's first two windows, so that the score does not jump at a length of 200 bp.
END_STARTS = spread(np.array([dna.WINDOW]))[0, :2]

Status = Literal["ok", "padded", "too_short", "unknown_bases"]
_STATUSES = np.array(["ok", "padded"], object)

log = logging.getLogger(__name__)


class Prediction(NamedTuple):
    name: str
    tf: str
    start: int | None  # 0-based; the first, if several windows tie. Negative in the left flank
    probability: float | None
    logit: float | None
    status: Status


@dataclass(frozen=True)
class _Piece:
    """A sequence, or part of a long one. Parts overlap so that each window lies in exactly one."""

    header: Header
    offset: int
    letters: bytes
    is_last: bool


# A (pieces, models) array of these holds the best windows. Where a piece has no window, the logit is -inf.
_WINDOW = np.dtype([("start", np.int64), ("logit", np.float32), ("is_padded", bool)])
_Bests = NDArray[np.void]


def _bests(starts: Ints, logits: Floats, is_padded: bool) -> _Bests:
    bests = np.empty(logits.shape, _WINDOW)
    bests["start"], bests["logit"], bests["is_padded"] = starts, logits, is_padded
    return bests


def _better(earlier: _Bests, later: _Bests) -> _Bests:
    """Keep the window with the higher logit. In a tie, a window without flanks wins, and otherwise the earlier one."""
    wins_tie = (later["logit"] == earlier["logit"]) & earlier["is_padded"] & ~later["is_padded"]
    return np.where((later["logit"] > earlier["logit"]) | wins_tie, later, earlier)


@checked
def predict(
    sequences: Input,
    models: Sequence[Model],
    *,
    flanks: Input | None = None,
    threads: int | None = None,
    device: str = "auto",
) -> Rows[Prediction]:
    """Return a row for each sequence and model, in input order, as `tfscan predict` prints them."""
    require_distinct_factors(models)
    source, vector = sequences_input(sequences), flanks_input(flanks)

    def produce(rows: Rows[Prediction]) -> Generator[Prediction, None, None]:
        around, scorer = read_flanks(vector), Scorer(models, hardware_for(models, size_of(source), device, threads))

        def cost(piece: _Piece) -> int:
            unpadded = len(piece.letters) - dna.WINDOW + 1
            windows = unpadded + 2 * len(END_STARTS) * len(around) if unpadded > 0 else PLACEMENTS * len(around)
            return max(windows, len(models), LEAST_COST)  # a sequence's rows take memory, however few its windows

        batches = batched(_pieces(source, scorer.windows_per_call), cost, scorer.windows_per_call)
        scored = ordered_map(lambda batch: (batch, _score(scorer, around, batch)), batches, scorer.workers)
        factors, shortest = [model.card.factor for model in models], SHORTEST if len(around) else dna.WINDOW
        for piece, starts, chances, logits, statuses in _by_record(scored):
            if logits[0] == -math.inf:
                status = "too_short" if piece.offset + len(piece.letters) < shortest else "unknown_bases"
                starts = chances = logits = [None] * len(factors)
                statuses = [status] * len(factors)
            rows.statuses.update(statuses)
            yield from map(Prediction, repeat(piece.header.name), factors, starts, chances, logits, statuses)

    return Rows(Prediction, produce)


def _by_record(scored: Iterable[tuple[list[_Piece], _Bests]]) -> Iterator[tuple[Any, ...]]:
    """Yield each sequence's last piece, followed by lists by model of starts, probabilities, logits and statuses."""
    so_far = None  # the best windows of a long sequence's earlier pieces
    for batch, bests in scored:
        for number, piece in enumerate(batch):
            if so_far is not None:
                bests[number] = _better(so_far, bests[number])
            so_far = None if piece.is_last else bests[number]
        statuses = _STATUSES[bests["is_padded"].astype(int)]
        columns = (bests["start"], probabilities(bests["logit"]), bests["logit"], statuses)
        yield from (row for row in zip(batch, *(column.tolist() for column in columns), strict=True) if row[0].is_last)


def _pieces(path: Path, windows: int) -> Iterator[_Piece]:
    header, offset, letters = None, 0, bytearray()
    for part in read_parts(path):
        if isinstance(part, Header):
            if header:
                yield _Piece(header, offset, bytes(letters), is_last=True)
            header, offset, letters = part, 0, bytearray()
            continue
        assert header
        letters += part.letters
        while len(letters) >= windows + dna.WINDOW:
            yield _Piece(header, offset, bytes(letters[: windows + dna.WINDOW - 1]), is_last=False)
            if offset < LONG_RECORD <= offset + windows:
                log.info(f"{header.name} is long, and predict tries a window at every base. `tfscan scan` is faster.")
            offset += windows
            del letters[:windows]
    assert header
    yield _Piece(header, offset, bytes(letters), is_last=True)


def _score(scorer: Scorer, flanks: Bases, batch: list[_Piece]) -> _Bests:
    bests = np.zeros((len(batch), len(scorer.heads)), _WINDOW)
    bests["logit"] = -np.inf
    padded = _best_in_flanks(scorer, flanks, batch) if len(flanks) else ()
    for pieces, found in (_best_own_windows(scorer, batch), *padded):
        bests[pieces] = _better(bests[pieces], found)
    return bests


def _best_own_windows(scorer: Scorer, batch: list[_Piece]) -> tuple[Ints, _Bests]:
    """Return the indices of the pieces that have a scorable window without flanks, and their best such windows."""
    bases = dna.encode(b"N".join(piece.letters for piece in batch))  # the N keeps windows inside their piece
    known = dna.known_spans(bases)
    starts = spans.positions(spans.merge(known - np.array([0, dna.WINDOW - 1])))
    origins = np.cumsum([0, *(len(piece.letters) + 1 for piece in batch)])
    owners = np.searchsorted(origins, starts, "right") - 1
    scored, firsts = np.unique(owners, return_index=True)
    in_record = starts + (np.array([piece.offset for piece in batch]) - origins[:-1])[owners]
    logits = scorer.logits(bases, starts)
    tops = np.array([first_maxima(head_logits, firsts)[1] for head_logits in logits])
    return scored, _bests(in_record[tops].T, np.take_along_axis(logits, tops, 1).T, is_padded=False)


def _best_in_flanks(scorer: Scorer, flanks: Bases, batch: list[_Piece]) -> Iterator[tuple[Ints, _Bests]]:
    """Yield the best padded windows of the short sequences, then of the long ones' left ends, then right ends."""
    lengths = np.array([len(piece.letters) for piece in batch])
    offsets, are_last = np.array([(piece.offset, piece.is_last) for piece in batch]).T
    has_left, has_right = np.array([padded_ends(piece.letters) for piece in batch]).T
    is_long = lengths >= dna.WINDOW
    if len(short := np.flatnonzero(has_left & ~is_long)):
        yield short, _best_mean(scorer, flanks, [batch[number].letters for number in short], spread(lengths[short]))
    if len(left := np.flatnonzero(has_left & is_long & (offsets == 0))):
        yield left, _best_mean(scorer, flanks, [batch[number].letters[: dna.WINDOW] for number in left], END_STARTS)
    if len(right := np.flatnonzero(has_right & is_long & (are_last == 1))):
        ends = [batch[number].letters[-dna.WINDOW :] for number in right]
        bests = _best_mean(scorer, flanks, ends, -END_STARTS[::-1])
        bests["start"] += (offsets + lengths - dna.WINDOW)[right, None]
        yield right, bests


def _best_mean(scorer: Scorer, flanks: Bases, sequences: list[bytes], starts: Ints) -> _Bests:
    """Among each sequence's windows at `starts`, find the one with the highest mean logit over the flanks."""
    bases = in_flanks(sequences, flanks)
    rows = np.repeat([len(sequence) + 2 * FLANK for sequence in sequences], len(flanks))
    origins = (rows.cumsum() - rows + FLANK).reshape(len(sequences), len(flanks), 1)
    starts = np.broadcast_to(starts, (len(sequences), starts.shape[-1]))
    windows = origins + starts[:, None]
    logits = scorer.logits(bases, windows.ravel()).reshape(-1, *windows.shape)
    means = logits.mean(axis=2, dtype=float).astype(np.float32).swapaxes(0, 1)
    return _bests(np.take_along_axis(starts, means.argmax(axis=2), 1), means.max(axis=2), is_padded=True)
