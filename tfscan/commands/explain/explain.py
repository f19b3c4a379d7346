"""Explain a model's scores on some DNA, and write the table, the pictures and the motif."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, count, takewhile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tfscan.arguments import checked
from tfscan.commands.explain import picture, targets
from tfscan.commands.explain.profile import COLUMNS, Profile
from tfscan.commands.explain.targets import SiteRow
from tfscan.engines.engine import score_rows
from tfscan.engines.hardware import choose_hardware
from tfscan.errors import TfscanError, refuse_first
from tfscan.formats import File
from tfscan.formats.genome import Genome
from tfscan.formats.motifs import meme_text
from tfscan.formats.outputs import check_targets, file_stem, left_over, staged
from tfscan.models.card import Card, LearnedMotif
from tfscan.models.model import Model
from tfscan.mutagenesis import logos
from tfscan.mutagenesis.alignment import FEWEST_SITES, MOST_SITES
from tfscan.mutagenesis.motif import learn_motif
from tfscan.pictures import png_bytes
from tfscan.progress import progress_bar
from tfscan.scanning.matches import strands
from tfscan.scoring.scorer import Scorer, probabilities
from tfscan.text import a_few

OPTIONAL_FILES = ("motif.png", "meme", "stranded.bed")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Explanation:
    explained: int  # regions, sites or sequences
    motif: LearnedMotif | None
    files: dict[str, Path]  # by what follows the factor in their names


@checked
def explain(
    model: Model,
    *,
    genome: File | None = None,
    region: Sequence[str] = (),
    regions: File | None = None,
    sites: File | None = None,
    sequences: File | None = None,
    top: int | None = None,
    pictures: int = 10,
    out: File = "tfscan-out/explain",
    force: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> Explanation:
    """Find the bases that a model's scores rest on. The options are those of `tfscan explain`."""
    faults = {
        "Give --region or --regions, or else --sites, or else --sequences.": (
            sum(map(bool, (region or regions, sites, sequences))) != 1
        ),
        "Regions and sites need --genome, and --sequences takes none.": bool(genome) == bool(sequences),
        "--top goes with --sites, and must be 1 or more.": top is not None and (not sites or top < 1),
        "--pictures must be 0 or more.": pictures < 0,
    }
    refuse_first(faults)
    card, hardware = model.card, choose_hardware(device, threads)
    inputs = [Path(file) for file in (genome, regions, sites, sequences) if file]
    stem = file_stem(card.factor)
    check_targets([Path(out, f"{stem}.importance.tsv")], inputs, force)

    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(hardware.threads))
        site_rows: list[SiteRow] = []
        if sequences:
            chosen = targets.check_lengths(targets.from_sequences(Path(sequences)))
        else:
            assert genome
            reference = stack.enter_context(Genome(Path(genome)))
            if sites:
                site_rows = targets.read_sites(reference, Path(sites))
                chosen = targets.check_lengths(targets.top_sites(reference, site_rows, top or MOST_SITES))
            else:
                from_bed = targets.from_bed(reference, Path(regions)) if regions else ()
                chosen = targets.check_lengths(chain(targets.from_texts(reference, region), from_bed))
        chosen = _scorable(chosen)

        kinds = [f"{number}.png" for number in range(1, min(pictures, len(chosen)) + 1)]
        kinds += [*OPTIONAL_FILES, "importance.tsv"]
        files = {kind: Path(out, f"{stem}.{kind}") for kind in kinds}
        check_targets(list(files.values()), inputs, force)
        earlier = left_over(_earlier_results(Path(out), stem), inputs, force)

        scorer = Scorer([model], hardware)
        profiles = []
        with progress_bar("Mutating", sum(target.length for target in chosen), "bases") as advance:
            for target in chosen:
                profiles.append(Profile.measure(target, scorer.alone()))
                advance(target.length)
        motif = _shared_motif(profiles, scorer, card)
        contents = {
            f"{number}.png": png_bytes(picture.region_picture(profile, card))
            for number, profile in enumerate(profiles[:pictures], 1)
        }
        if motif:
            contents["motif.png"] = png_bytes(logos.motif_picture(motif))
            contents["meme"] = meme_text(stem, np.array(motif.counts)).encode()
        if site_rows and (guide := card.learned_motif or motif):
            contents["stranded.bed"] = _stranded(reference, site_rows, guide).encode()

    written = {kind: files[kind] for kind in [*contents, "importance.tsv"]}
    outdated = [path for path in earlier if path not in written.values()]
    with staged(list(written.values()), force, outdated) as drafts:
        for kind, content in contents.items():
            drafts[files[kind]].write_bytes(content)
        with drafts[files["importance.tsv"]].open("w", encoding="utf-8") as table:
            table.writelines(chain(["\t".join(COLUMNS) + "\n"], *(profile.lines() for profile in profiles)))
    return Explanation(len(profiles), motif, written)


def _earlier_results(out: Path, stem: str) -> list[Path]:
    """Without the table, files of these names are someone else's."""
    if not (out / f"{stem}.importance.tsv").exists():
        return []
    pictures = takewhile(Path.exists, (out / f"{stem}.{number}.png" for number in count(1)))
    return [*pictures, *(out / f"{stem}.{kind}" for kind in OPTIONAL_FILES)]


def _scorable(chosen: list[targets.Target]) -> list[targets.Target]:
    kept, skipped = [], []
    for target in chosen:
        if len(target.window_starts()):
            kept.append(target)
        else:
            skipped.append(target.name)
    cause = "no window of 200 known bases (A, C, G and T) overlaps"
    if not kept:
        raise TfscanError(f"Nothing can be explained: {cause} {a_few(skipped)}.")
    if skipped:
        log.info(f"Skipped {len(skipped):,}, since {cause} {a_few(skipped)}.")
    return kept


def _shared_motif(profiles: Sequence[Profile], scorer: Scorer, card: Card) -> LearnedMotif | None:
    if len(profiles) < FEWEST_SITES:
        return None
    # In any DNA, the bases that matter are the best likenesses of the motif, so only real sites may count.
    windows = np.unique([profile.best_window() for profile in profiles], axis=0)
    windows = windows[probabilities(score_rows(scorer.alone(), windows)) >= card.thresholds.sites]
    motif = learn_motif(scorer.uncalibrated(), windows, card.factor, card.learned_motif)
    if motif is None:
        log.info(f"No motif is written, since fewer than {FEWEST_SITES} of these are distinct sites that share one.")
    return motif


def _stranded(genome: Genome, sites: Sequence[SiteRow], motif: LearnedMotif) -> str:
    records, summits = np.array([(genome.numbers[site.record], site.summit) for site in sites]).T
    found = strands(genome, records, summits, motif)
    rows = ([site.record, *site.bed[:4], strand, *site.bed[5:]] for site, strand in zip(sites, found, strict=True))
    return "".join("\t".join(row).rstrip("\t") + "\n" for row in rows)
