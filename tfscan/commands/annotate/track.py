"""A region's track, without a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfscan import spans
from tfscan.arguments import checked
from tfscan.arrays import Floats, Ints
from tfscan.formats import File
from tfscan.formats.genome import Genome
from tfscan.formats.in_memory import Input, intervals_input
from tfscan.models.library import require_distinct_factors
from tfscan.models.match_rules import with_match_rules
from tfscan.models.model import Model
from tfscan.scanning.selection import parse_region
from tfscan.scoring import grid
from tfscan.scoring.cells import place_for, read_for
from tfscan.scoring.cost import hardware_for
from tfscan.scoring.scorer import Scorer, probabilities

if TYPE_CHECKING:
    import pandas as pd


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
    """The probabilities that `tfscan scan --region` gives its bins."""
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
        scorer = Scorer(models, hardware).in_cells(chromatin)
        for done in grid.score_bins(reference, scorer.threads(), {record: bin_spans}, stride, "Scoring"):
            values[done.bins - bins[:1]] = probabilities(done.scores).T
        if chromatin is not None:
            chromatin.say_unknown([record], reference.lengths)
    factors = [model.card.factor for model in models]
    return Track(record, bins * stride, np.minimum((bins + 1) * stride, length), factors, values)
