"""The output files of a scan: each model's tracks, sites and JSON record of the run."""

import csv
import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from tfscan import __version__
from tfscan.chromatin.peaks import OpenChromatin
from tfscan.core.arrays import Floats, Ints
from tfscan.core.errors import UsageError
from tfscan.genome.genome import Genome
from tfscan.models.model import Model
from tfscan.output.files import file_stem, json_bytes
from tfscan.output.tracks import Sites, SitesWriter
from tfscan.scanning.sites import SiteCaller, site_matches, strands
from tfscan.scanning.threshold import SiteThreshold

if TYPE_CHECKING:
    import pandas as pd

MATCHES = "motifs.bed"
MOST_RECORDS_LISTED = 1000

log = logging.getLogger(__name__)


class ScanOptions(msgspec.Struct, frozen=True, kw_only=True):
    stride: int
    region: list[str] = []
    regions: Path | None = None
    blacklist: Path | None = None
    min_probability: float | None = None
    bedgraph: bool = False
    device: str
    threads: int
    precision: float | None = None
    scheduler: str | None = None
    tracks: bool = True
    open_chromatin: Path | None = None
    motif_sites: bool = False
    direct: bool = False
    match_p: float | None = None


class Counts(msgspec.Struct, frozen=True):
    windows_scored: int
    windows_skipped: int  # windows that hold an unknown base or run off the chromosome
    bins_blacklisted: int
    records: int
    records_too_short: int
    records_unscored: int  # long enough, but no selected window could be scored


@dataclass(frozen=True)
class ScanResult:
    """The outcome for one genome and one model."""

    genome: Path
    factor: str
    architecture: str
    threshold: float
    sites: int
    sites_without_motif: int | None  # None unless `motif_sites` is set
    counts: Counts
    files: dict[str, Path]  # by extension

    def to_frame(self) -> "pd.DataFrame":
        """Read the sites from their BED file."""
        import pandas as pd

        titles = ["chrom", "start", "end", "name", "score", "strand", "summit", "thick_end"]
        texts = dict.fromkeys(("chrom", "name", "strand"), str)
        sites = pd.read_table(self.files["bed"], names=titles, dtype=texts, na_filter=False, quoting=csv.QUOTE_NONE)
        return sites.drop(columns="thick_end")


def name_results(
    out: Path, genomes: Sequence[Path], models: Sequence[Model], tracks: bool, bedgraph: bool, motif_sites: bool = False
) -> list[list[dict[str, Path]]]:
    """Name the output files, by genome, model and extension. The JSON is last: once it exists, so do the others."""
    stems = [file_stem(model.card.factor) for model in models]
    sources = [f"{model.path} ({model.card.architecture})" for model in models]
    matches = [f"{stem}.motifs" for stem in stems if motif_sites]
    _refuse_twins(stems + matches, sources * (1 + motif_sites), "Scan with one at a time, each with its own --out.")
    folders = [""]
    if len(genomes) > 1:
        folders = [file_stem(re.sub(r"(?i)(?<=.)(\.(fa|fasta|fna|fas))?(\.b?gz)?$", "", path.name)) for path in genomes]
        _refuse_twins(folders, genomes, "Rename one, or scan them into different --out folders.")
    extensions = [*["bw"] * tracks, "bed", *[MATCHES] * motif_sites, *["bedgraph"] * bedgraph, "json"]
    return [[{kind: out / folder / f"{stem}.{kind}" for kind in extensions} for stem in stems] for folder in folders]


def earlier_results(records: Sequence[Path], targets: Collection[Path]) -> Iterator[Path]:
    """Yield the files of earlier scans that the targets would not replace.

    Only files listed in a scan's JSON record count, since a user's own file may have the same name.
    """
    for record in records:
        others = [record.with_suffix(f".{kind}") for kind in ("json", "bw", "bed", MATCHES, "bedgraph")]
        with suppress(OSError, msgspec.DecodeError):
            listed = msgspec.json.decode(record.read_bytes(), type=_Listing).files
            yield from (path for path in others if path.name in listed and path not in targets)


class _Listing(msgspec.Struct):
    files: list[str]


def _refuse_twins(names: Sequence[str], sources: Sequence[Path | str], remedy: str) -> None:
    seen: dict[str, Path | str] = {}
    for name, source in zip(names, sources, strict=True):
        if name.casefold() in seen:  # macOS would take them for one name
            raise UsageError(
                f"The results of {seen[name.casefold()]} and {source} would both be named {name}. {remedy}"
            )
        seen[name.casefold()] = source


class ResultWriter:
    """Turns the bins that reach one model's threshold into its sites file and its JSON record of the run."""

    def __init__(
        self,
        model: Model,
        files: dict[str, Path],
        drafts: Mapping[Path, Path],
        genome: Genome,
        options: ScanOptions,
        chromatin: OpenChromatin | None,
    ) -> None:
        self._model, self._files, self._options, self._genome = model, files, options, genome
        self._record_draft, self._chromatin = drafts[files["json"]], chromatin
        self.threshold = SiteThreshold(model, chromatin, options.min_probability, options.precision)
        self._caller, matches = SiteCaller(options.stride), drafts[files[MATCHES]] if options.motif_sites else None
        self._sites = SitesWriter(drafts[files["bed"]], matches, model.card.factor, genome.records)

    def add(self, records: Ints, bins: Ints, probabilities: Floats) -> None:
        """Take the next bins that reach the threshold, and write the sites that are complete."""
        self._write(self._caller.add(records, bins, probabilities))

    def _write(self, sites: Sites) -> None:
        genome, model, options = self._genome, self._model, self._options
        if len(sites):
            pwm = model.own_motif.pwm if model.own_motif else None
            signs = strands(genome, sites["record"], sites["summit"], pwm, model.match_p)
            matches = site_matches(genome, sites, options.stride, model) if options.motif_sites else ()
            self._sites.add(sites, signs, matches)

    def finish(self, engine: str, counts: Counts, unknown: Sequence[str], highest: float) -> ScanResult:
        """Write the last site and the JSON. `unknown` lists the scored chromosomes without open-chromatin peaks."""
        self._write(self._caller.finish())
        genome, files, card, sites = self._genome.path, self._files, self._model.card, self._sites.count
        threshold = self.threshold.usual
        if not sites and not self._model.is_one_of_all:
            log.warning(
                f"{card.factor} has no site in {genome}: its highest probability there is {highest:.3g}, "
                f"and the threshold {threshold:.3g}."
            )
        without_motif = sites - self._sites.with_match if self._options.motif_sites else None
        motif = self._model.own_motif
        record = {
            "tfscan_version": __version__,
            "model": {
                "path": self._model.path,
                "factor": card.factor,
                "architecture": card.architecture,
                "weights_sha256": card.weights_sha256,
                "gate": card.gate,
                "calibration": card.calibration,
                "specificity": card.specificity,
                "matrix": card.matrix,
                "own_motif": motif and motif.summary(),
            },
            "genome": {"path": genome, "bytes": genome.stat().st_size},
            "open_chromatin": self._describe_chromatin(unknown),
            "options": self._options,
            "engine": engine,
            "threshold": threshold,
            "counts": msgspec.structs.asdict(counts) | {"sites": sites, "sites_without_motif": without_motif},
            "files": [path.name for path in files.values()],
        }
        self._record_draft.write_bytes(json_bytes(record))
        return ScanResult(genome, card.factor, card.architecture, threshold, sites, without_motif, counts, files)

    def _describe_chromatin(self, unknown: Sequence[str]) -> dict[str, object] | None:
        if (chromatin := self._chromatin) is None:
            return None
        card = self._model.card
        return {
            "path": chromatin.path,
            "sha256": chromatin.sha256,
            "peaks": len(chromatin),
            "ranked": chromatin.is_ranked and card.reads_ranks,
            "calibration": card.chromatin_fit(chromatin.is_ranked).calibration,
            "without_peaks": {
                "count": len(unknown),
                "records": unknown[:MOST_RECORDS_LISTED],
                "threshold": self.threshold.plain,
            },
        }
