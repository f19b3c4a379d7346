"""Train the bundled library again, from a genome and a folder of peaks."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from tfscan.errors import TfscanError, UsageError
from tfscan.formats.outputs import check_targets
from tfscan.models.file import Model, load_model
from tfscan.models.library import FACTORS, bundled_factor, check_architecture, file_name, symbol_of
from tfscan.models.sizes import ARCHITECTURES
from tfscan.text import a_few
from tfscan.training.dataset import describe_files
from tfscan.training.train import train

VALIDATION, TEST = "chr20", "chr21"
PEAK_SUFFIXES = (".narrowpeak", ".broadpeak", ".bed")

log = logging.getLogger(__name__)


def rebuild(
    genome: str | PathLike[str],
    peaks: str | PathLike[str],
    out: str | PathLike[str],
    *,
    tf: Sequence[str] = (),
    arch: str | None = None,
    cell_type: str | None = None,
    assembly: str | None = None,
    steps: int | None = None,
    force: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> list[Model]:
    """Train the models that `out` still lacks. The options are those of `tfscan rebuild`."""
    if isinstance(tf, str):
        raise UsageError("Give tf as a list.")
    if arch is not None:
        check_architecture(arch)
    peak_files = {factor: _peak_file(Path(peaks), factor) for factor in list(map(bundled_factor, tf)) or FACTORS}
    jobs = {
        Path(out, file_name(factor, kind)): (factor, kind)
        for factor in peak_files
        for kind in ([arch] if arch else ARCHITECTURES)
    }
    finished = {target: load_model(target) for target in jobs if target.is_file() and not force}
    if finished:
        _require_same_inputs(list(finished.values()), Path(genome), peak_files, steps)
        log.info(f"Keeping {a_few([target.name for target in finished])}, already made from these inputs.")
    check_targets([target for target in jobs if target not in finished], [Path(genome)], force)

    for number, (target, (factor, kind)) in enumerate(jobs.items(), 1):
        if target not in finished:
            log.info(f"Model {number} of {len(jobs)}: {target}.")
            finished[target] = train(
                factor,
                target,
                genome=genome,
                peaks=peak_files[factor],
                valid_chrom=[VALIDATION],
                test_chrom=[TEST],
                cell_type=cell_type,
                assembly=assembly,
                arch=kind,
                steps=steps,
                force=force,
                threads=threads,
                device=device,
            )
    return [finished[target] for target in jobs]


def _peak_file(folder: Path, factor: str) -> Path:
    found = []
    for path in sorted(folder.iterdir()):
        name = Path(path.name.lower().removesuffix(".gz"))
        if name.suffix in PEAK_SUFFIXES and symbol_of(name.stem) == factor:
            found.append(path)
    if not found:
        raise TfscanError(
            f"{folder} has no peaks for {factor}. Name them {factor}.narrowPeak or {factor}.bed, gzipped or not, "
            "or choose the factors with --tf."
        )
    if len(found) > 1:
        raise TfscanError(f"{folder} has several peak files for {factor}: {a_few([each.name for each in found])}.")
    return found[0]


def _require_same_inputs(models: Sequence[Model], genome: Path, peak_files: dict[str, Path], steps: int | None) -> None:
    checksums = {name: file.sha256 for name, file in describe_files(genome=genome, **peak_files).items()}
    for model in models:
        card = model.card
        used = {option: file.sha256 for option, file in card.data.files.items()}
        is_as_long = steps in (None, card.training.history[-1].step)
        if used != {"genome": checksums["genome"], "peaks": checksums.get(card.factor)} or not is_as_long:
            raise TfscanError(
                f"{model.path} was made from another genome, other peaks or with other --steps. "
                "Choose another --out, or use --force to train all the models anew."
            )
