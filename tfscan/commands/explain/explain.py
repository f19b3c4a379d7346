"""Explain a model's scores on some DNA, and write the table, the pictures and the motif."""

import csv
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from io import StringIO
from itertools import chain, count, takewhile
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from tfscan.commands.explain import targets
from tfscan.commands.explain.pictures import Change, read_changes, region_picture, variant_picture
from tfscan.commands.explain.targets import COLUMNS, Profile, SiteRow
from tfscan.core.arguments import checked
from tfscan.core.errors import TfscanError, refuse_first
from tfscan.core.progress import progress_bar
from tfscan.core.text import a_few
from tfscan.engines.engine import score_rows
from tfscan.genome.genome import Genome
from tfscan.inputs.in_memory import File, Input, optional_intervals, sequences_input, variants_input
from tfscan.interpret import logos
from tfscan.interpret.flanks import SHORTEST, flanks_input, read_flanks
from tfscan.interpret.learned_motif import FEWEST_SITES, MOST_SITES, learn_motif
from tfscan.interpret.mutations import PLACEMENTS
from tfscan.models.card import LearnedMotif
from tfscan.models.model import Model
from tfscan.output.figures import figure_bytes
from tfscan.output.files import check_figure_format, check_targets, earlier_figures, file_stem, left_over, staged
from tfscan.pwm.formats import meme_text
from tfscan.pwm.matrix import Pwm
from tfscan.scanning.sites import strands
from tfscan.scoring.cost import hardware_for
from tfscan.scoring.scorer import Scorer, probabilities
from tfscan.variant_effects.effects import OTHER_BASES

TABLE = "importance.tsv"
OPTIONAL_FILES = ("meme", "stranded.bed")
WINDOWS_PER_BASE = OTHER_BASES * PLACEMENTS

log = logging.getLogger(__name__)


class Folder:
    def __init__(self, path: Path, stem: str, inputs: Sequence[Path], force: bool) -> None:
        self._path, self.stem, self._inputs, self._force = path, stem, inputs, force
        self.check([TABLE])
        self._earlier = left_over(self._earlier_results(), inputs, force)

    def check(self, kinds: Iterable[str]) -> None:
        check_targets(list(map(self._file, kinds)), self._inputs, self._force)

    def write(self, contents: Mapping[str, bytes], table: Iterable[str]) -> dict[str, Path]:
        files = {kind: self._file(kind) for kind in [*contents, TABLE]}
        outdated = [path for path in self._earlier if path not in files.values()]
        with staged(list(files.values()), self._force, outdated) as drafts:
            for kind, content in contents.items():
                drafts[files[kind]].write_bytes(content)
            with drafts[files[TABLE]].open("w", encoding="utf-8") as file:
                file.writelines(table)
        return files

    def _file(self, kind: str) -> Path:
        return self._path / f"{self.stem}.{kind}"

    def _earlier_results(self) -> list[Path]:
        """List an earlier run's files. If its table is missing, files with these names are not tfscan's."""
        table = self._file(TABLE)
        figures = (earlier_figures(table, [f"{self.stem}.{name}"]) for name in count(1))
        others = [*earlier_figures(table, [f"{self.stem}.motif"]), *map(self._file, OPTIONAL_FILES)]
        return [*chain.from_iterable(takewhile(bool, figures)), *others] if table.exists() else []


@dataclass(frozen=True)
class Explanation:
    explained: int  # the number of regions, sites, sequences or variants
    motif: LearnedMotif | None
    files: dict[str, Path]  # by the part of the file name after the factor
    figures: list[Figure] = field(repr=False)  # the numbered pictures, without the motif's
    _profiles: list[Profile] = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        """Return the table of per-base importance."""
        table = StringIO("".join(_lines(self._profiles)))
        names = dict.fromkeys(COLUMNS[:2], str)
        return pd.read_table(
            table,
            converters=names,
            quoting=csv.QUOTE_NONE,
            keep_default_na=False,
            na_values=dict.fromkeys(COLUMNS[4:], "NA"),
        )


@checked
def explain(
    model: Model,
    *,
    genome: File | None = None,
    region: Sequence[str] = (),
    regions: Input | None = None,
    sites: Input | None = None,
    sequences: Input | None = None,
    flanks: Input | None = None,
    variant: Input | None = None,
    top: int | None = None,
    pictures: int = 10,
    figure_format: str = "png",
    out: File | None = "tfscan-out/explain",
    force: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> Explanation:
    """Find the bases that a model's scores depend on. The options are those of `tfscan explain`."""
    regions, sites = optional_intervals(regions, "regions"), optional_intervals(sites, "sites")
    sequences = None if sequences is None else sequences_input(sequences)
    vector = flanks_input(flanks)
    variant = None if variant is None else variants_input(variant)
    faults = {
        "Give --region or --regions, or else --sites, or else --sequences, or else --variant.": (
            sum(map(bool, (region or regions, sites, sequences, variant))) != 1
        ),
        "Regions, sites and variants need --genome, and --sequences takes none.": bool(genome) == bool(sequences),
        "--flanks goes with --sequences.": vector and not sequences,
        "--top goes with --sites, and must be 1 or more.": top is not None and (not sites or top < 1),
        "--pictures must be 0 or more.": pictures < 0,
    }
    refuse_first(faults)
    check_figure_format(figure_format)
    card = model.card
    sources = (Path(genome) if genome else None, regions, sites, sequences, vector, variant)
    inputs = [source for source in sources if isinstance(source, Path)]
    folder = None if out is None else Folder(Path(out), file_stem(card.factor), inputs, force)

    with ExitStack() as stack:
        site_rows, changes = list[SiteRow](), list[Change]()
        if sequences:
            found = targets.from_sequences(sequences, read_flanks(vector))
        else:
            assert genome
            reference = stack.enter_context(Genome(Path(genome)))
            if variant:
                changes = list(read_changes(reference, variant))
                found = (target for change in changes for target in change.targets)
            elif sites:
                site_rows = targets.read_sites(reference, sites)
                found = targets.top_sites(reference, site_rows, top or MOST_SITES)
            else:
                found = chain(
                    targets.from_texts(reference, region), targets.from_bed(reference, regions) if regions else ()
                )
        chosen = _scorable(targets.check_lengths(found))
        explained = len(changes or chosen)
        numbered = [f"{number}.{figure_format}" for number in range(1, min(pictures, explained) + 1)]
        if folder:
            folder.check([*numbered, f"motif.{figure_format}", *OPTIONAL_FILES])

        length = sum(target.length for target in chosen)
        hardware = hardware_for([model], length * WINDOWS_PER_BASE, device, threads)
        stack.enter_context(threadpool_limits(hardware.threads))
        scorer, profiles = Scorer([model], hardware), []
        with progress_bar("Mutating", length, "bases") as advance:
            for target in chosen:
                profiles.append(Profile.measure(target, scorer.alone()))
                advance(target.length)
        if changes:
            figures = [
                variant_picture(change, profiles[2 * at :][:2], scorer, card)
                for at, change in enumerate(changes[:pictures])
            ]
        else:
            figures = [region_picture(profile, card) for profile in profiles[:pictures]]
        # Bases shared by the flanks, or by a variant's two alleles, would be mistaken for a motif.
        unpadded = [profile for profile in profiles if not changes and len(profile.target.unpadded_starts())]
        motif = _shared_motif(unpadded, scorer, model)
        guide = model.own_motif or motif
        stranded = _stranded(reference, site_rows, guide.pwm) if site_rows and guide else None

    if folder is None:
        return Explanation(explained, motif, {}, figures, profiles)
    contents = {kind: figure_bytes(figure, figure_format) for kind, figure in zip(numbered, figures, strict=True)}
    if motif:
        contents[f"motif.{figure_format}"] = figure_bytes(logos.motif_picture(motif), figure_format)
        contents["meme"] = meme_text(folder.stem, np.array(motif.counts)).encode()
    if stranded:
        contents["stranded.bed"] = stranded.encode()
    return Explanation(explained, motif, folder.write(contents, _lines(profiles)), figures, profiles)


def _lines(profiles: Sequence[Profile]) -> Iterator[str]:
    return chain(["\t".join(COLUMNS) + "\n"], *(profile.lines() for profile in profiles))


def _scorable(chosen: list[targets.Target]) -> list[targets.Target]:
    kept, skipped = [], []
    for target in chosen:
        if len(target.window_starts()):
            kept.append(target)
        else:
            skipped.append(target.name)
    cause = "no window of 200 known bases (A, C, G and T) overlaps"
    hint = f"Without `--flanks none`, a shorter sequence can be explained if it has {SHORTEST} or more, all known."
    if not kept:
        raise TfscanError(f"Nothing can be explained: {cause} {a_few(skipped)}. {hint}")
    if skipped:
        log.info(f"Skipped {len(skipped):,}, since {cause} {a_few(skipped)}. {hint}")
    return kept


def _shared_motif(profiles: Sequence[Profile], scorer: Scorer, model: Model) -> LearnedMotif | None:
    if len(profiles) < FEWEST_SITES:
        return None
    # Even in unbound DNA the most important bases resemble the motif, so only windows called as sites may count.
    windows = np.unique([profile.best_window() for profile in profiles], axis=0)
    windows = windows[probabilities(score_rows(scorer.alone(), windows)) >= model.card.thresholds.sites]
    motif = learn_motif(scorer.uncalibrated(), windows, model.card.factor, model.own_motif)
    if motif is None:
        log.info(f"No motif is written, since fewer than {FEWEST_SITES} of these are distinct sites that share one.")
    return motif


def _stranded(genome: Genome, sites: Sequence[SiteRow], pwm: Pwm) -> str:
    records, summits = np.array([(genome.numbers[site.record], site.summit) for site in sites]).T
    found = strands(genome, records, summits, pwm)
    rows = ([site.record, *site.bed[:4], strand, *site.bed[5:]] for site, strand in zip(sites, found, strict=True))
    return "".join("\t".join(row).rstrip("\t") + "\n" for row in rows)
