"""Scan one genome in a single pass, with any number of models."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from tfscan.chromatin.peaks import OpenChromatin
from tfscan.core import dna, spans
from tfscan.genome.genome import Genome
from tfscan.inputs.files import changed_meanwhile
from tfscan.models.model import Model
from tfscan.output.files import left_over, staged
from tfscan.scanning.results import Counts, ResultWriter, ScanOptions, ScanResult, earlier_results
from tfscan.scanning.search import Hits, Search, Workers
from tfscan.scanning.selection import Selection, nothing_to_score
from tfscan.scanning.tracks import tracks_writer
from tfscan.scoring import grid
from tfscan.scoring.scorer import probabilities

HITS_PER_WRITE = 100_000  # over all models; batched, as one write costs a model as much as a hundred sites
TASKS_PER_WRITE = 1000


def scan_selection(
    path: Path,
    selection: Selection,
    models: Sequence[Model],
    workers: Workers,
    files: Sequence[dict[str, Path]],
    options: ScanOptions,
    force: bool,
    left_out: Sequence[Path] = (),
    chromatin: OpenChromatin | None = None,
) -> list[ScanResult]:
    """Scan the selected bins of one genome, and write each model's results.

    `files` holds each model's output paths by extension. `left_out` holds the JSON paths of the models that were left
    out, so that their earlier results can be found.
    """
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
            ResultWriter(model, model_files, drafts, genome, options, chromatin)
            for model, model_files in zip(models, files, strict=True)
        ]
        model_drafts, scored = (
            [{kind: drafts[file] for kind, file in by_kind.items()} for by_kind in files],
            Counter[str](),
        )
        search = Search.of([writer.threshold for writer in writers], options.tracks)
        tasks = grid.tasks(selection.bin_spans, options.stride, workers.windows_per_task)
        waiting, held, highest = list[Hits](), 0, np.full(len(models), -np.inf, np.float32)
        with (
            tracks_writer(model_drafts, genome.lengths, options.stride, options.threads) as add_to_tracks,
            grid.progress("Scanning", selection.bin_spans, options.stride) as advance,
            closing(workers.run(search, genome, tasks)) as finished,
        ):
            for found in finished:
                for chunk, windows in zip(found.chunks, found.windows, strict=True):
                    scored[chunk.record] += windows
                    advance(chunk)
                for track in (track for track in found.tracks if len(track.bins)):
                    add_to_tracks(track.chunk.record, track.bins, track.scores)
                highest, held = np.maximum(highest, found.highest), held + len(found.hits.bins)
                waiting.append(found.hits)
                if held >= HITS_PER_WRITE or len(waiting) >= TASKS_PER_WRITE:
                    _hand_out(waiting, writers)
                    waiting, held = [], 0
            _hand_out(waiting, writers)
            scored = +scored
            counts = _count(genome, selection, scored)
        unknown = [] if chromatin is None else chromatin.say_unknown(scored, genome.lengths)
        return [
            writer.finish(engine, counts, unknown, top)
            for writer, engine, top in zip(writers, workers.engine_names, probabilities(highest).tolist(), strict=True)
        ]


def _hand_out(waiting: Sequence[Hits], writers: Sequence[ResultWriter]) -> None:
    if waiting:
        heads, records, bins, found = map(np.concatenate, zip(*waiting, strict=True))
        by_head = np.split(np.argsort(heads, kind="stable"), np.bincount(heads, minlength=len(writers)).cumsum()[:-1])
        for writer, rows in zip(writers, by_head, strict=True):
            writer.add(records[rows], bins[rows], found[rows])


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
