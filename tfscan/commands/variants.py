"""Score the alleles of a VCF or a table, as rows or as INFO fields of the VCF."""

import re
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path

from tfscan.chromatin.checks import place_for, read_for
from tfscan.chromatin.peaks import OpenChromatin
from tfscan.core.arguments import checked
from tfscan.core.errors import UsageError
from tfscan.core.progress import progress_bar
from tfscan.genome.genome import Genome
from tfscan.inputs.files import size_of
from tfscan.inputs.in_memory import File, Input, optional_intervals, variants_input
from tfscan.models.library import require_distinct_factors
from tfscan.models.model import Model
from tfscan.output.files import STDOUT, check_targets, staged
from tfscan.output.rows import Rows
from tfscan.scoring.cost import hardware_for
from tfscan.scoring.scorer import Scorer
from tfscan.variant_effects.alleles import Reader
from tfscan.variant_effects.effects import Effect, ScoredAllele, score_variants
from tfscan.variant_effects.p_values import random_effects
from tfscan.variant_effects.table import open_variants
from tfscan.variant_effects.vcf import InfoField, Variant, VariantReader, annotated_writer

STATUS = "TFSCAN_STATUS"
MEANINGS = {
    "REF": "The probability of binding with the REF allele",
    "ALT": "The probability of binding with this allele",
    "DELTA": "The log-odds of binding with this allele, less those with REF",
    "EFFECT": "Cohen's h of the probability with this allele against that with REF",
    "P": "The share of random single-base changes with an effect as large",
}
WINDOWS_PER_BYTE = 0.5  # of a file without genotypes


class Info:
    def __init__(self, models: Sequence[Model]) -> None:
        self._models = models
        self._stems = {
            model.card.factor: f"TFSCAN_{re.sub(r'[^A-Za-z0-9]', '_', model.card.factor)}" for model in models
        }
        stem, count = Counter(self._stems.values()).most_common(1)[0]
        if count > 1:
            raise UsageError(f"Two models would both write {stem}_DELTA. Run one at a time, each with its own --out.")
        self._forms = {tf: "".join(f";{stem}_{suffix}=%s" for suffix in MEANINGS) for tf, stem in self._stems.items()}

    def fields(self, chromatin: OpenChromatin | None) -> dict[str, InfoField]:
        fields = {STATUS: InfoField("String", "ok, or why tfscan did not score this allele")}
        cells = "" if chromatin is None else f", with the open chromatin whose SHA-256 is {chromatin.sha256}"
        for card in (model.card for model in self._models):
            source = f"{card.architecture} model {card.weights_sha256[:12]}{cells}"
            for suffix, meaning in MEANINGS.items():
                fields[f"{self._stems[card.factor]}_{suffix}"] = InfoField("Float", f"{meaning}, by tfscan's {source}")
        return fields

    def entries(self, alleles: Sequence[ScoredAllele]) -> str:
        """Format a variant's INFO entries: the statuses, and scores for the factors that any allele has a row for."""
        if len(alleles) == 1:  # most variants have one ALT, and this path takes a third of the time
            ((status, rows),) = alleles
            return "".join([STATUS, "=", status, *[self._forms[row.tf] % number_texts(row, ".") for row in rows]])
        texts = dict[str, list[tuple[str, ...]]]()
        for number, allele in enumerate(alleles):
            for row in allele.rows:
                texts.setdefault(row.tf, [(".",) * len(MEANINGS)] * len(alleles))[number] = number_texts(row, ".")
        scores = (
            self._forms[factor] % tuple(map(",".join, zip(*by_allele, strict=True)))
            for factor, by_allele in texts.items()
        )
        return "".join([STATUS, "=", ",".join(allele.status for allele in alleles), *scores])


def number_texts(row: Effect, missing: str) -> tuple[str, ...]:
    if row.status != "ok":
        return (missing,) * len(MEANINGS)
    before, after = f"{row.ref_probability:.6g}", f"{row.alt_probability:.6g}"
    return before, after, f"{row.delta_logit:.5f}", f"{row.effect:.6g}", f"{row.p_value:.4g}"


@checked
def variants(
    vcf: Input,
    models: Sequence[Model],
    genome: File,
    *,
    open_chromatin: Input | None = None,
    max_p: float | None = None,
    threads: int | None = None,
    device: str = "auto",
) -> Rows[Effect]:
    """Return a row for each ALT allele and model, in input order, as `tfscan variants` prints them."""
    _check(models, max_p)
    inputs = variants_input(vcf), Path(genome), optional_intervals(open_chromatin, "open_chromatin")

    def produce(rows: Rows[Effect]) -> Generator[Effect, None, None]:
        with _scoring(*inputs, models, max_p, False, threads, device) as (reader, _, scored):
            if isinstance(reader, VariantReader):
                rows.columns.remove("effect_allele")
            for _, alleles in scored:
                for allele in alleles:
                    rows.statuses[allele.status] += 1
                    yield from allele.rows

    return Rows(Effect, produce)


@checked
def annotate_variants(
    vcf: File,
    models: Sequence[Model],
    genome: File,
    out: File,
    *,
    open_chromatin: Input | None = None,
    max_p: float | None = None,
    force: bool = False,
    threads: int | None = None,
    device: str = "auto",
) -> Counter[str]:
    """Write the scores into the VCF, as `tfscan variants --out` does, and count the alleles by status."""
    _check(models, max_p)
    target, statuses, info = Path(out), Counter[str](), Info(models)
    if target != STDOUT and not target.name.lower().endswith((".vcf", ".vcf.gz", ".vcf.bgz")):
        raise UsageError("--out must end in .vcf.gz or .vcf, or be -. For the table, leave it out and redirect stdout.")
    inputs = Path(vcf), Path(genome), optional_intervals(open_chromatin, "open_chromatin")
    check_targets([target], list(filter(None, inputs)), force)
    # With an older index, bcftools would find the wrong records.
    indexes = [path for path in (Path(f"{target}.csi"), Path(f"{target}.tbi")) if path.exists()]
    with ExitStack() as opened:
        reader, chromatin, scored = opened.enter_context(_scoring(*inputs, models, max_p, True, threads, device))
        assert isinstance(reader, VariantReader)
        with (
            staged([target], force, indexes) as drafts,
            opened,  # closed before the output is kept, since closing raises if the genome has changed
            annotated_writer(
                drafts[target], target.suffix.lower() in (".gz", ".bgz"), reader, info.fields(chromatin)
            ) as write,
            progress_bar("Scoring", None, "variants") as advance,
        ):
            for variant, alleles in scored:
                for allele in alleles:
                    statuses[allele.status] += 1
                write(variant, info.entries(alleles))
                advance(1)
    return statuses


def _check(models: Sequence[Model], max_p: float | None) -> None:
    require_distinct_factors(models)
    if max_p is not None and not 0 < max_p <= 1:
        raise UsageError(f"--max-p must be above 0 and at most 1, not {max_p}.")


@contextmanager
def _scoring(
    source: Path,
    genome: Path,
    open_chromatin: Path | None,
    models: Sequence[Model],
    max_p: float | None,
    is_written_back: bool,
    threads: int | None,
    device: str,
) -> Iterator[tuple[Reader, OpenChromatin | None, Iterator[tuple[Variant, list[ScoredAllele]]]]]:
    hardware = hardware_for(models, WINDOWS_PER_BYTE * size_of(source), device, threads)
    open_peaks = None if open_chromatin is None else read_for(models, open_chromatin)
    with closing(open_variants(source, is_written_back)) as reader, Genome(genome) as reference:
        chromatin = place_for(models, open_peaks, reference, hardware) if open_peaks else None
        scorer = Scorer(models, hardware).with_chromatin(chromatin)
        background = cache(partial(random_effects, models, reference, chromatin, hardware, max_p))
        with closing(score_variants(reader, reference, scorer, background, max_p)) as scored:
            yield reader, chromatin, scored
