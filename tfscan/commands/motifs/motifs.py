"""Turn peaks and their shuffles into sentences of motif matches, relate the motifs, and write tables and figures."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tfscan import __version__
from tfscan.commands.motifs import plots
from tfscan.commands.motifs.relations import Enrichment, Neighbour, Pair, Presence, Relations
from tfscan.commands.motifs.sites import (
    distinct_windows,
    name_factors,
    own_pattern,
    read_sites,
    shuffled,
)
from tfscan.core.arguments import checked
from tfscan.core.errors import refuse_first
from tfscan.core.progress import progress_bar
from tfscan.core.text import a_few, printable
from tfscan.datasets.dataset import describe_files
from tfscan.datasets.positives import HALF, Positives, check_sampling
from tfscan.engines.hardware import choose_hardware
from tfscan.genome.genome import Genome
from tfscan.inputs.in_memory import File
from tfscan.motif_words.library import MotifLibrary, load_library
from tfscan.motif_words.sentences import Matcher
from tfscan.output.figures import figure_bytes
from tfscan.output.files import check_figure_format, check_targets, earlier_figures, json_bytes, left_over, staged

TABLES = ("sentences.tsv", "vectors.txt", "neighbours.tsv", "pairs.tsv", "enrichment.tsv")
FIGURES = {"heatmap": plots.heat_map, "map": plots.motif_map}
SHUFFLES_PER_FACTOR = 4000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MotifReport:
    peaks: dict[str, int]  # the number of peaks used, by factor
    windows: int  # the number of windows that the vectors and pairs come from
    neighbours: list[Neighbour]
    pairs: list[Pair]
    files: dict[str, Path]  # by name


@checked
def motifs(
    peaks: Sequence[File],
    genome: File,
    *,
    motifs: File | None = None,
    pvalue: float | None = None,
    top_peaks: int | None = None,
    seed: int = 0,
    out: File = "tfscan-out/motifs",
    figure_format: str = "png",
    force: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> MotifReport:
    """Find which motifs occur together in peaks. The options are those of `tfscan motifs`."""
    faults = {
        "Give at least one peak file.": not peaks,
        "motifs runs on the CPU alone. Leave out --device.": device not in ("auto", "cpu"),
    }
    refuse_first(faults)
    check_sampling(top_peaks, seed)
    paths, motifs_path = name_factors([Path(file) for file in peaks]), Path(motifs) if motifs else None
    check_figure_format(figure_format)
    names = [*TABLES, *(f"{stem}.{figure_format}" for stem in FIGURES), "motifs.json"]
    hardware, files = choose_hardware("cpu", threads), {name: Path(out, name) for name in names}
    inputs = [Path(genome), *paths.values(), *filter(None, [motifs_path])]
    check_targets(list(files.values()), inputs, force)
    outdated = left_over(earlier_figures(files["motifs.json"], FIGURES, files.values()), inputs, force)
    library, random = load_library(motifs_path, pvalue), np.random.default_rng(seed)
    with Genome(Path(genome)) as reference:
        factors = {factor: read_sites(reference, path, top_peaks, random) for factor, path in paths.items()}
    if unnamed := [factor for factor in factors if own_pattern(factor, library.patterns) is None]:
        log.info(f"No motif of the library has the name of {a_few(unnamed)}.")
    windows, matcher = distinct_windows(factors, random), Matcher(library.matrices, hardware.threads)

    with threadpool_limits(hardware.threads):
        with progress_bar("Learning vectors", None, ""):
            relations = Relations.learn(windows, library, matcher, hardware.threads, random)
        counts = {factor: len(sites) for factor, sites in factors.items()}
        report = MotifReport(counts, len(windows), list(relations.neighbours()), list(relations.pairs()), files)
        record = {
            "tfscan_version": __version__,
            "inputs": describe_files(genome=Path(genome), motifs=motifs_path),
            "peak_files": describe_files(**paths),
            "library": library.source,
            "options": {"pvalue": library.pvalue, "top_peaks": top_peaks, "seed": seed},
            "matrices_skipped": library.skipped,
            "peaks": counts,
            "windows": len(windows),
        }
        with staged(list(files.values()), force, outdated) as staging, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # measuring the labels warns of glyphs that the font lacks
            drafts = {name: staging[target] for name, target in files.items()}
            enrichment = _write_sentences(drafts["sentences.tsv"], factors, library, matcher, random)
            _write_rows(drafts["vectors.txt"], _vector_rows(relations), " ")
            _write_rows(drafts["neighbours.tsv"], [Neighbour._fields, *report.neighbours])
            _write_rows(drafts["pairs.tsv"], [Pair._fields, *report.pairs])
            _write_rows(drafts["enrichment.tsv"], _enrichment_rows(library, enrichment))
            for stem, draw in FIGURES.items():
                drafts[f"{stem}.{figure_format}"].write_bytes(figure_bytes(draw(enrichment, relations), figure_format))
            drafts["motifs.json"].write_bytes(json_bytes(record))
    return report


def _write_sentences(
    path: Path, factors: Mapping[str, Positives], library: MotifLibrary, matcher: Matcher, random: np.random.Generator
) -> Enrichment:
    """Write the sentences and count their motifs in one pass, so that only one factor's sentences are in memory."""
    real, control, patterns = [], [], len(library.patterns)
    _write_rows(path, [("factor", "chrom", "start", "end", "words")])
    with progress_bar("Making sentences", sum(map(len, factors.values())), "peaks") as advance:
        for factor, sites in factors.items():
            windows = sites.windows.rows()
            sentences = matcher.of_rows(windows)
            rows = (
                (factor, printable(str(record)), summit - HALF, summit + HALF, " ".join(library.word_names(words)))
                for record, summit, words in zip(sites.records, sites.summits, sentences.lists(), strict=True)
            )
            _write_rows(path, rows)
            real.append(Presence.count(sentences, patterns))
            control.append(Presence.count(matcher.of_rows(shuffled(windows, SHUFFLES_PER_FACTOR, random)), patterns))
            advance(len(sites))
    return Enrichment(list(factors), Presence.side_by_side(real), Presence.side_by_side(control))


def _vector_rows(relations: Relations) -> Iterator[Sequence[object]]:
    yield relations.vectors[relations.common].shape
    for motif in relations.common:
        yield relations.names[motif], *relations.vectors[motif]


def _enrichment_rows(library: MotifLibrary, enrichment: Enrichment) -> Iterator[Sequence[object]]:
    yield "factor", "motif", "peaks", "share", "shuffled_share", "log2_fold", "q_value"
    shares = (enrichment.real.shares().round(4), enrichment.control.shares().round(4))
    columns, evidence = (enrichment.real.having, *shares, enrichment.log2_folds().round(2)), enrichment.evidence()
    q_values = enrichment.q_values()
    for number, factor in enumerate(enrichment.factors):
        for motif in np.argsort(-evidence[:, number], kind="stable"):
            figures = (column[motif, number] for column in columns)
            yield factor, library.patterns[motif], *figures, f"{q_values[motif, number]:.2g}"


def _write_rows(path: Path, rows: Iterable[Sequence[object]], separator: str = "\t") -> None:
    """Append rows to a file."""
    with path.open("a", encoding="utf-8") as file:
        file.writelines(separator.join(map(str, row)) + "\n" for row in rows)
