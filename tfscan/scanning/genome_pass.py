"""One pass over one genome, for any number of models."""

import tempfile
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from tfscan import dna, spans
from tfscan.formats.genome import Genome
from tfscan.formats.inputs import changed_meanwhile
from tfscan.formats.outputs import left_over, staged
from tfscan.models.model import Model
from tfscan.progress import progress_bar
from tfscan.scanning.results import Counts, ResultWriter, ScanOptions, ScanResult, earlier_bedgraphs
from tfscan.scanning.selection import Selection, nothing_to_score
from tfscan.scanning.spool import ScoredBins, Spool
from tfscan.scoring import grid

# An open track holds files, threads, and over a kilobyte for each record. So only so many are written at once.
MOST_OPEN_TRACKS = 12
MOST_OPEN_RECORDS = 100_000


def scan_selection(
    path: Path,
    selection: Selection,
    models: Sequence[Model],
    workers: grid.Workers,
    engine_names: Sequence[str],
    files: Sequence[dict[str, Path]],
    options: ScanOptions,
    force: bool,
) -> list[ScanResult]:
    """`files` are by model and extension."""
    targets = [target for by_kind in files for target in by_kind.values()]
    inputs = [path, *filter(None, [options.regions, options.blacklist])]
    with (
        staged(targets, force, left_over(earlier_bedgraphs(files), inputs, force)) as drafts,
        Genome(path) as genome,
        tempfile.TemporaryFile(dir=drafts[targets[0]].parent) as spool_file,
    ):
        if genome.version != selection.genome_version:
            raise changed_meanwhile(path)
        at_once = min(max(MOST_OPEN_RECORDS // len(genome.lengths), 1), MOST_OPEN_TRACKS)
        spool, scored, results = Spool(spool_file), Counter[str](), []
        for first in range(0, len(models), at_once):
            group = range(len(models))[first : first + at_once]
            with ExitStack() as stack:
                writers = [
                    ResultWriter(stack, models[number], files[number], drafts, genome, options) for number in group
                ]
                if first:
                    stack.enter_context(progress_bar(f"Writing track {first + 1} of {len(models)}", None, ""))
                    chunks = spool.replay(range(group.start - at_once, group.stop - at_once))
                else:
                    chunks = _scan(genome, selection, options.stride, workers, at_once, spool, scored)
                for record, bins, logits in stack.enter_context(closing(chunks)):
                    for writer, own in zip(writers, logits, strict=True):
                        writer.add(record, bins, own)
                counts = _count(genome, selection, scored)
                for number, writer in zip(group, writers, strict=True):
                    results.append(writer.finish(engine_names[number], counts))
        return results


def _scan(
    genome: Genome,
    selection: Selection,
    stride: int,
    workers: grid.Workers,
    at_once: int,
    spool: Spool,
    scored: Counter[str],
) -> Generator[ScoredBins, None, None]:
    """The logits of the first models. The others' go to the spool, and each record's windows are counted."""
    with closing(grid.score_bins(genome, workers, selection.bin_spans, stride, "Scanning")) as finished:
        for done in finished:
            if len(done.bins):
                scored[done.chunk.record] += len(done.bins)
                if len(waiting := done.scores[at_once:]):
                    spool.add(done.chunk.record, done.bins, waiting)
                yield done.chunk.record, done.bins, done.scores[:at_once]


def _count(genome: Genome, selection: Selection, scored: Counter[str]) -> Counts:
    if not scored:
        raise nothing_to_score(genome, "every selected window holds an unknown base or leaves its record")
    too_short = sum(genome.lengths[record] < dna.WINDOW for record in selection.bin_spans)
    return Counts(
        windows_scored=scored.total(),
        windows_skipped=spans.total(np.concatenate(list(selection.bin_spans.values()))) - scored.total(),
        bins_blacklisted=selection.blacklisted,
        records=len(selection.bin_spans),
        records_too_short=too_short,
        records_unscored=len(selection.bin_spans) - too_short - len(scored),
    )
