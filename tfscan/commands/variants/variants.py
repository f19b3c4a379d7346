"""Score the alleles of a VCF, as rows or as INFO fields of its records."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tfscan.arguments import checked
from tfscan.commands.variants.scoring import Effect, score_variants
from tfscan.engines.hardware import choose_hardware
from tfscan.errors import UsageError
from tfscan.formats import File
from tfscan.formats.genome import Genome
from tfscan.formats.open_chromatin import OpenChromatin
from tfscan.formats.outputs import STDOUT, check_targets, staged
from tfscan.formats.vcf import InfoField, Variant, VariantReader, annotated_writer
from tfscan.models.library import require_distinct_factors
from tfscan.models.model import Model
from tfscan.progress import progress_bar
from tfscan.scoring.cells import place_for, read_for
from tfscan.scoring.scorer import Scorer

MEANINGS = {
    "REF": "The probability of binding with the REF allele",
    "ALT": "The probability of binding with this allele",
    "DELTA": "The log-odds of binding with this allele, less those with REF",
}


@checked
def variants(
    vcf: File,
    models: Sequence[Model],
    genome: File,
    *,
    open_chromatin: File | None = None,
    threads: int | None = None,
    device: str = "auto",
) -> Iterator[Effect]:
    """Yield a row for each ALT allele and model, in the order of the file, as `tfscan variants` prints them."""
    require_distinct_factors(models)
    with _scoring(Path(vcf), models, Path(genome), open_chromatin, False, threads, device) as (_, _, scored):
        for _, rows in scored:
            yield from rows


@checked
def annotate_variants(
    vcf: File,
    models: Sequence[Model],
    genome: File,
    out: File,
    *,
    open_chromatin: File | None = None,
    force: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> Counter[str]:
    """Write the scores into the VCF, as `tfscan variants --out` does, and count the alleles by status."""
    require_distinct_factors(models)
    _require_distinct_fields(models)
    target, statuses = Path(out), Counter[str]()
    if target != STDOUT and not target.name.lower().endswith((".vcf", ".vcf.gz", ".vcf.bgz")):
        raise UsageError("--out must end in .vcf.gz or .vcf, or be -. For the table, leave it out and redirect stdout.")
    check_targets([target], [Path(file) for file in (vcf, genome, open_chromatin) if file], force)
    # With an older index, bcftools would find the wrong records.
    indexes = [path for path in (Path(f"{target}.csi"), Path(f"{target}.tbi")) if path.exists()]
    with ExitStack() as inputs:
        scoring = _scoring(Path(vcf), models, Path(genome), open_chromatin, True, threads, device)
        reader, chromatin, scored = inputs.enter_context(scoring)
        fields = _fields(models, chromatin)
        with (
            staged([target], force, indexes) as drafts,
            inputs,  # closed first, since a genome that has changed raises then
            annotated_writer(drafts[target], target.suffix.lower() in (".gz", ".bgz"), reader, fields) as write,
            progress_bar("Scoring", None, "variants") as advance,
        ):
            for variant, rows in scored:
                for row in rows[:: len(models)]:
                    statuses[row.status] += 1
                write(variant, _info_values(rows, len(models)))
                advance(1)
    return statuses


def _info_values(rows: Sequence[Effect], models: int) -> Iterator[str]:
    by_allele = []
    for first in range(0, len(rows), models):
        texts: list[str] = [rows[first].status]
        for row in rows[first : first + models]:
            texts += number_texts(row, ".")
        by_allele.append(texts)
    return map(",".join, zip(*by_allele, strict=True))


def number_texts(row: Effect, missing: str) -> tuple[str, str, str]:
    if row.status != "ok":
        return missing, missing, missing
    return f"{row.ref_probability:.6g}", f"{row.alt_probability:.6g}", f"{row.delta_logit:.5f}"


@contextmanager
def _scoring(
    vcf: Path,
    models: Sequence[Model],
    genome: Path,
    open_chromatin: File | None,
    keep_text: bool,
    threads: int | None,
    device: str,
) -> Iterator[tuple[VariantReader, OpenChromatin | None, Iterator[tuple[Variant, list[Effect]]]]]:
    hardware = choose_hardware(device, threads)
    open_peaks = None if open_chromatin is None else read_for(models, Path(open_chromatin))
    with closing(VariantReader(vcf, keep_text)) as reader, Genome(genome) as reference:
        chromatin = place_for(models, open_peaks, reference, hardware) if open_peaks else None
        with closing(score_variants(reader, reference, Scorer(models, hardware).in_cells(chromatin))) as scored:
            yield reader, chromatin, scored


def _stem(model: Model) -> str:
    return f"TFSCAN_{re.sub(r'[^A-Za-z0-9]', '_', model.card.factor)}"


def _require_distinct_fields(models: Sequence[Model]) -> None:
    stem, count = Counter(map(_stem, models)).most_common(1)[0]
    if count > 1:
        raise UsageError(f"Two models would both write {stem}_DELTA. Run one at a time, each with its own --out.")


def _fields(models: Sequence[Model], chromatin: OpenChromatin | None) -> dict[str, InfoField]:
    fields = {"TFSCAN_STATUS": InfoField("String", "ok, or why tfscan did not score this allele")}
    cells = "" if chromatin is None else f", with the open chromatin whose SHA-256 is {chromatin.sha256}"
    for model in models:
        source = f"{model.card.architecture} model {model.card.weights_sha256[:12]}{cells}"
        for suffix, meaning in MEANINGS.items():
            fields[f"{_stem(model)}_{suffix}"] = InfoField("Float", f"{meaning}, by tfscan's {source}")
    return fields
