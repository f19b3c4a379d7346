"""One pass over one genome, for any number of models."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from tfscan import dna, spans
from tfscan.formats.genome import Genome
from tfscan.formats.inputs import changed_meanwhile
from tfscan.formats.open_chromatin import OpenChromatin
from tfscan.formats.outputs import left_over, staged
from tfscan.models.model import Model
from tfscan.scanning.results import Counts, ResultWriter, ScanOptions, ScanResult, earlier_results
from tfscan.scanning.selection import Selection, nothing_to_score
from tfscan.scanning.tracks import tracks_writer
from tfscan.scoring import grid


def scan_selection(
    path: Path,
    selection: Selection,
    models: Sequence[Model],
    workers: grid.Workers,
    engine_names: Sequence[str],
    files: Sequence[dict[str, Path]],
    options: ScanOptions,
    force: bool,
    left_out: Sequence[Path] = (),
    chromatin: OpenChromatin | None = None,
) -> list[ScanResult]:
    """`files` are by model and extension. The models that were `left_out` would have had these JSON files."""
    records = [*(by_kind["json"] for by_kind in files), *left_out]
    targets = [target for by_kind in files for target in by_kind.values()]
    inputs = [path, *filter(None, [options.regions, options.blacklist, options.open_chromatin])]
    with (
        staged(targets, force, left_over(earlier_results(records, set(targets)), inputs, force)) as drafts,
        Genome(path) as genome,
    ):
        if genome.version != selection.genome_version:
            raise changed_meanwhile(path)
        writers = [
            ResultWriter(model, own, drafts, genome, options, chromatin)
            for model, own in zip(models, files, strict=True)
        ]
        own_drafts, scored = [{kind: drafts[file] for kind, file in own.items()} for own in files], Counter[str]()
        with (
            tracks_writer(own_drafts, genome.lengths, options.stride, options.threads) as add_to_tracks,
            closing(grid.score_bins(genome, workers, selection.bin_spans, options.stride, "Scanning")) as finished,
        ):
            for done in finished:
                if len(done.bins):
                    record = done.chunk.record
                    scored[record] += len(done.bins)
                    add_to_tracks(record, done.bins, done.scores)
                    for writer, logits, highest in zip(writers, done.scores, done.scores.max(axis=1), strict=True):
                        writer.add(record, done.bins, logits, highest)
            counts = _count(genome, selection, scored)
        unknown = [] if chromatin is None else chromatin.say_unknown(scored, genome.lengths)
        return [writer.finish(engine, counts, unknown) for writer, engine in zip(writers, engine_names, strict=True)]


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
