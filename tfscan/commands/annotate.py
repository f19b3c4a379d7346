"""Give each row of a peak file, or each bin of a region, a probability for each factor."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfscan.chromatin.checks import place_for, read_for
from tfscan.core import spans
from tfscan.core.arguments import checked
from tfscan.core.arrays import Floats, Ints
from tfscan.core.errors import TfscanError, UsageError
from tfscan.engines.hardware import check_device
from tfscan.genome.genome import Genome
from tfscan.inputs.in_memory import File, Input, intervals_input, optional_intervals
from tfscan.models.library import require_distinct_factors
from tfscan.models.model import Model
from tfscan.output.annotation import Annotation, name_files, write
from tfscan.output.files import check_targets, staged
from tfscan.scanning.intervals import STRIDE, best_in_intervals
from tfscan.scanning.selection import parse_region
from tfscan.scanning.threshold import Scale, SiteThreshold, models_that_reach
from tfscan.scoring import grid
from tfscan.scoring.cost import hardware_for
from tfscan.scoring.match_rules import with_match_rules
from tfscan.scoring.scorer import Scorer, probabilities
from tfscan.tables.intervals import Intervals, describe_counts, read_intervals

if TYPE_CHECKING:
    import pandas as pd

ROWS_AT_ONCE = 1000

log = logging.getLogger(__name__)


@checked
def annotate(
    peaks: Input,
    models: Sequence[Model],
    genome: File,
    *,
    open_chromatin: Input | None = None,
    direct: bool = False,
    match_p: float | None = None,
    calls: bool = False,
    min_probability: float | None = None,
    precision: float | None = None,
    out: File | None = None,
    force: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> Annotation:
    """Give each factor's highest probability, or call, in each peak. The options are those of `tfscan annotate`."""
    require_distinct_factors(models)
    if not calls and (min_probability, precision) != (None, None):
        raise UsageError(
            "--min-probability and --precision set the threshold for --calls. Add that, or leave them out."
        )
    models = with_match_rules(models, direct, match_p)
    if match_p is not None and not any(model.needs_match or (calls and model.matrix) for model in models):
        raise UsageError(
            "--match-p goes with --direct, a joined matrix, or a matrix's --calls. Add one, or leave it out."
        )
    check_device(device)
    peaks, open_chromatin = intervals_input(peaks, "peaks"), optional_intervals(open_chromatin, "open_chromatin")
    files = {} if out is None else name_files(Path(out))
    check_targets(list(files.values()), [peaks, Path(genome), *filter(None, [open_chromatin])], force)
    open_peaks = None if open_chromatin is None else read_for(models, open_chromatin)
    models = models_that_reach([Scale.of(model, open_peaks) for model in models], min_probability, precision)

    with Genome(Path(genome)) as reference:
        intervals = read_intervals(peaks, reference)
        if not intervals:
            raise TfscanError(f"{peaks} holds no peaks. Give a BED or narrowPeak file with at least one row.")
        log.info(f"{intervals.describe('rows')}.")
        rows, misplaced = intervals.place(reference)
        windows = ((intervals.ends - intervals.starts) // STRIDE + 1).sum()
        hardware = hardware_for(models, windows, device, threads)
        chromatin = place_for(models, open_peaks, reference, hardware) if open_peaks else None
        scorer = Scorer(models, hardware).with_chromatin(chromatin)
        values = best_in_intervals(reference, scorer, np.column_stack([intervals.starts, intervals.ends]), rows)
    _say_unscored(intervals, values, misplaced)
    for first in range(0, len(values), ROWS_AT_ONCE):
        values[first : first + ROWS_AT_ONCE] = probabilities(values[first : first + ROWS_AT_ONCE])
    thresholds = [SiteThreshold(model, chromatin, min_probability, precision) for model in models]
    if calls:
        for record, record_rows in rows.items():
            values[record_rows] = np.heaviside(
                values[record_rows] - np.array([threshold.on(record) for threshold in thresholds], np.float32), 1
            )

    chrom = intervals.reading.records.copy()
    for record, record_rows in rows.items():
        chrom[record_rows] = record
    names = [None if name in ("", ".") else name for name in intervals.names().tolist()]
    factors, usual = (
        [model.card.factor for model in models],
        np.array([threshold.usual for threshold in thresholds], np.float32),
    )
    annotation = Annotation(
        chrom.tolist(), intervals.starts, intervals.ends, names, factors, values, calls, usual, files
    )
    if files:
        with staged(list(files.values()), force) as drafts:
            write(annotation, {kind: drafts[file] for kind, file in files.items()})
    return annotation


def _say_unscored(intervals: Intervals, values: Floats, misplaced: Counter[str]) -> None:
    unscored = int(np.isnan(values[:, 0]).sum())
    causes = describe_counts(misplaced + Counter({"on or near N, or at a record's end": unscored - misplaced.total()}))
    if unscored == len(intervals):
        raise TfscanError(f"No row of {intervals.path} can be scored: {causes}. Is the genome the peaks' assembly?")
    if unscored:
        log.warning(f"{intervals.path}: of {len(intervals):,} rows, these have no values: {causes}.")


@dataclass(frozen=True)
class Track:
    chrom: str
    start: Ints  # of each bin
    end: Ints
    factors: list[str]
    values: Floats  # (bins, factors), NaN in a gap

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype, copy=copy)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        places = pd.DataFrame({"chrom": self.chrom, "start": self.start, "end": self.end})
        return pd.concat([places, pd.DataFrame(self.values, columns=self.factors)], axis=1)


@checked
def track(
    region: str,
    models: Sequence[Model],
    genome: File,
    *,
    open_chromatin: Input | None = None,
    direct: bool = False,
    match_p: float | None = None,
    stride: int = grid.DEFAULT_STRIDE,
    threads: int | None = None,
    device: str = "auto",
) -> Track:
    """Return the probabilities that `tfscan scan --region` gives the bins of a region."""
    require_distinct_factors(models)
    grid.check_stride(stride)
    models = with_match_rules(models, direct, match_p)
    open_peaks = None if open_chromatin is None else read_for(models, intervals_input(open_chromatin, "open_chromatin"))
    with Genome(Path(genome)) as reference:
        record, span = parse_region(region, reference)
        bin_spans, length = spans.coarsen(span, stride), reference.lengths[record]
        bins = spans.positions(bin_spans)
        hardware = hardware_for(models, len(bins), device, threads)
        values = np.full((len(bins), len(models)), np.nan, np.float32)
        chromatin = place_for(models, open_peaks, reference, hardware) if open_peaks else None
        scorer = Scorer(models, hardware).with_chromatin(chromatin)
        for done in grid.score_bins(reference, scorer.threads(), {record: bin_spans}, stride, "Scoring"):
            values[done.bins - bins[:1]] = probabilities(done.scores).T
        if chromatin is not None:
            chromatin.say_unknown([record], reference.lengths)
    factors = [model.card.factor for model in models]
    return Track(record, bins * stride, np.minimum((bins + 1) * stride, length), factors, values)
