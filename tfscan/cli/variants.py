import sys
from collections import Counter
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import tfscan
from tfscan.cli.choice import choose_models
from tfscan.cli.messages import say, say_time_and_memory
from tfscan.cli.options import (
    Architecture,
    Device,
    Factors,
    Force,
    Heads,
    Matrices,
    MatrixScore,
    ModelFiles,
    OpenChromatin,
    Quiet,
    Threads,
)
from tfscan.core.progress import progress_bar
from tfscan.core.text import printable

if TYPE_CHECKING:
    from tfscan.output.rows import Rows
    from tfscan.variant_effects.effects import Effect


def variants(
    vcf: Annotated[Path, Argument(metavar="VARIANTS", help="VCF, BCF, or a GWAS or QTL table. - is stdin.")],
    genome: Annotated[Path, Option(metavar="FASTA", help="The assembly that the variants are on.")],
    tf: Factors = None,
    model: ModelFiles = None,
    head: Heads = None,
    arch: Architecture = "cascade",
    matrix: Matrices = None,
    matrix_score: MatrixScore = "alone",
    open_chromatin: OpenChromatin = None,
    max_p: Annotated[float | None, Option(metavar="P", help="Keep only the rows with a p_value of P or less.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.vcf.gz", help="Instead, the VCF with the scores as INFO fields. - is stdout.")
    ] = None,
    force: Force = False,
    threads: Threads = None,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Score what each ALT allele does to binding, as a table on stdout."""
    models = choose_models(tf, model, head, arch, matrix, matrix_score)
    common: dict[str, Any] = {"open_chromatin": open_chromatin, "max_p": max_p, "threads": threads, "device": device}
    if out:
        statuses = tfscan.annotate_variants(vcf, models, genome, out, force=force, **common)
        say(f"Wrote {out}")
    else:
        statuses = _print_table(tfscan.variants(vcf, models, genome, **common))
    say(f"Alleles: {', '.join(f'{count:,} {status}' for status, count in statuses.most_common()) or 'none'}.")
    say_time_and_memory()


def _print_table(rows: "Rows[Effect]") -> Counter[str]:
    from tfscan.commands.variants import number_texts

    with progress_bar("Scoring", None, "rows", hidden=sys.stdout.isatty()) as advance:
        first = list(islice(rows, 1))  # before the header, so that a refused file prints nothing
        print(*rows.columns, sep="\t")
        for row in chain(first, rows):
            before, after, delta, effect, p_value = number_texts(row, "NA")
            place = [row.chrom, "NA" if row.pos is None else str(row.pos), row.id, row.ref, row.alt, row.tf]
            texts = [*place, before, after, delta, row.status, effect, p_value]
            texts += [] if row.effect_allele is None else [row.effect_allele]
            sys.stdout.write("\t".join(texts if "".join(texts).isprintable() else map(printable, texts)) + "\n")
            advance(1)
    sys.stdout.flush()
    return rows.statuses
