"""What a scan leaves behind: each model's tracks, sites and record of the run."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tfscan import __version__
from tfscan.arrays import Floats, Ints
from tfscan.errors import UsageError
from tfscan.formats.genome import Genome
from tfscan.formats.outputs import file_stem, json_bytes
from tfscan.formats.tracks import Site, bedgraph_writer, bigwig_writer, sites_writer
from tfscan.models.model import Model
from tfscan.scanning.sites import SiteCaller
from tfscan.scanning.strands import strands
from tfscan.scanning.threshold import site_threshold
from tfscan.scoring.scorer import probabilities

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


class Counts(msgspec.Struct, frozen=True):
    windows_scored: int
    windows_skipped: int  # they hold an unknown base or leave the record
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
    counts: Counts
    files: dict[str, Path]  # by extension


def name_results(
    out: Path, genomes: Sequence[Path], models: Sequence[Model], bedgraph: bool
) -> list[list[dict[str, Path]]]:
    """The files by genome, model and extension. The JSON is last: once it is there, so are the others."""
    stems = [file_stem(model.card.factor) for model in models]
    _refuse_twins(stems, [model.path for model in models], "Scan with one at a time, each with its own --out.")
    folders = [""]
    if len(genomes) > 1:
        folders = [file_stem(re.sub(r"(?i)(?<=.)(\.(fa|fasta|fna|fas))?(\.b?gz)?$", "", path.name)) for path in genomes]
        _refuse_twins(folders, genomes, "Rename one, or scan them into different --out folders.")
    extensions = ["bw", "bed", *["bedgraph"] * bedgraph, "json"]
    return [[{kind: out / folder / f"{stem}.{kind}" for kind in extensions} for stem in stems] for folder in folders]


def earlier_bedgraphs(files: Sequence[Mapping[str, Path]]) -> Iterator[Path]:
    """That these results would not replace. Only a scan's own record tells them from a user's file of that name."""
    for by_kind in files:
        bedgraph = by_kind["json"].with_suffix(".bedgraph")
        with suppress(OSError, msgspec.DecodeError):
            record = msgspec.json.decode(by_kind["json"].read_bytes(), type=_Listing)
            if "bedgraph" not in by_kind and bedgraph.name in record.files:
                yield bedgraph


class _Listing(msgspec.Struct):
    files: list[str]


def _refuse_twins(names: Sequence[str], sources: Sequence[Path], remedy: str) -> None:
    seen: dict[str, Path] = {}
    for name, source in zip(names, sources, strict=True):
        if name.casefold() in seen:  # macOS would take them for one name
            raise UsageError(
                f"The results of {seen[name.casefold()]} and {source} would both be named {name}. {remedy}"
            )
        seen[name.casefold()] = source


class ResultWriter:
    """Turns one model's logits into its files, which `stack` closes."""

    def __init__(
        self,
        stack: ExitStack,
        model: Model,
        files: dict[str, Path],
        drafts: Mapping[Path, Path],
        genome: Genome,
        options: ScanOptions,
    ) -> None:
        self._model, self._files, self._options, self._genome = model, files, options, genome
        self._drafts = {kind: drafts[path] for kind, path in files.items()}
        self._threshold = site_threshold(model, options.min_probability, options.precision)
        self._highest = 0.0
        self._caller = SiteCaller(self._threshold, options.stride)
        self._write_sites = stack.enter_context(sites_writer(self._drafts["bed"], model.card.factor))
        self._tracks = [stack.enter_context(bigwig_writer(self._drafts["bw"], genome.lengths, options.threads))]
        if options.bedgraph:
            self._tracks.append(stack.enter_context(bedgraph_writer(self._drafts["bedgraph"])))

    def add(self, record: str, bins: Ints, logits: Floats) -> None:
        values = probabilities(logits)
        self._highest = max(self._highest, float(values.max()))
        for write in self._tracks:
            write(record, bins * self._options.stride, self._options.stride, values)
        self._add_sites(self._caller.add(record, bins, values))

    def _add_sites(self, sites: Sequence[Site]) -> int:
        summits = [(site.record, site.summit) for site in sites]
        return self._write_sites(sites, strands(self._genome, summits, self._model.card.learned_motif))

    def finish(self, engine: str, counts: Counts) -> ScanResult:
        genome, files = self._genome.path, self._files
        card, sites = self._model.card, self._add_sites(self._caller.finish())
        if not sites:
            log.warning(
                f"{card.factor} has no site in {genome}: its highest probability there is {self._highest:.3g}, "
                f"and the threshold {self._threshold:.3g}."
            )
        record = {
            "tfscan_version": __version__,
            "model": {
                "path": self._model.path,
                "factor": card.factor,
                "architecture": card.architecture,
                "weights_sha256": card.weights_sha256,
                "gate": card.gate,
                "calibration": card.calibration,
            },
            "genome": {"path": genome, "bytes": genome.stat().st_size},
            "options": self._options,
            "engine": engine,
            "threshold": self._threshold,
            "counts": msgspec.structs.asdict(counts) | {"sites": sites},
            "files": [path.name for path in files.values()],
        }
        self._drafts["json"].write_bytes(json_bytes(record))
        return ScanResult(genome, card.factor, card.architecture, self._threshold, sites, counts, files)
