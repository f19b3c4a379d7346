import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import tfscan
from tfscan.cli.choice import choose_models
from tfscan.cli.messages import say, say_time_and_memory
from tfscan.cli.options import Architecture, Device, Factors, Force, Heads, ModelFiles, OpenChromatin, Quiet, Threads
from tfscan.progress import progress_bar
from tfscan.text import printable


def variants(
    vcf: Annotated[Path, Argument(metavar="VCF", help="VCF, plain or gzipped, or BCF. - is stdin.")],
    genome: Annotated[Path, Option(metavar="FASTA", help="The assembly that the variants are on.")],
    tf: Factors = None,
    model: ModelFiles = None,
    head: Heads = None,
    arch: Architecture = "cascade",
    open_chromatin: OpenChromatin = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.vcf.gz", help="Instead, the VCF with the scores as INFO fields. - is stdout.")
    ] = None,
    force: Force = False,
    threads: Threads = None,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Score what each ALT allele does to binding, as a table on stdout."""
    from tfscan.commands.variants.scoring import Effect
    from tfscan.commands.variants.variants import number_texts

    models = choose_models(tf or [], model or [], head or [], arch)
    common: dict[str, Any] = {"open_chromatin": open_chromatin, "threads": threads, "device": device}
    if out:
        statuses = tfscan.annotate_variants(vcf, models, genome, out, force=force, **common)
        say(f"Wrote {out}")
    else:
        statuses, header = Counter[str](), "\t".join(Effect._fields) + "\n"
        with progress_bar("Scoring", None, "rows", hidden=sys.stdout.isatty()) as advance:
            for row in tfscan.variants(vcf, models, genome, **common):
                texts = [row.chrom, str(row.pos), row.id, row.ref, row.alt, row.tf]
                texts = texts if "".join(texts).isprintable() else list(map(printable, texts))
                sys.stdout.write(header + "\t".join([*texts, *number_texts(row, "NA"), row.status]) + "\n")
                header = ""  # it waits for the first row, so that a refused file prints nothing
                statuses[row.status] += row.tf == models[0].card.factor
                advance(1)
        print(header, end="", flush=True)
    say(f"Alleles: {', '.join(f'{count:,} {status}' for status, count in statuses.most_common()) or 'none'}.")
    say_time_and_memory()
