from pathlib import Path
from typing import Annotated

from typer import Option

import tfscan
from tfscan.cli.choice import choose_models, only_one
from tfscan.cli.messages import say, say_time_and_memory
from tfscan.cli.options import (
    STDIN,
    Architecture,
    Device,
    FigureFormat,
    Flanks,
    Force,
    Matrices,
    MatrixScore,
    OneFactor,
    OneHead,
    OneModelFile,
    Quiet,
    Threads,
)
from tfscan.core.errors import UsageError
from tfscan.core.text import a_few


def explain(
    tf: OneFactor = None,
    model: OneModelFile = None,
    head: OneHead = None,
    arch: Architecture = "cascade",
    matrix: Matrices = None,
    matrix_score: MatrixScore = "alone",
    genome: Annotated[
        Path | None, Option(metavar="FASTA", help="The assembly of the regions, sites or variants.")
    ] = None,
    region: Annotated[
        list[str] | None, Option(metavar="NAME:START-END", help="Explain this. 1-based and inclusive. Repeatable.")
    ] = None,
    regions: Annotated[Path | None, Option(metavar="BED", help="Explain each row.")] = None,
    sites: Annotated[Path | None, Option(metavar="BED", help="A scan's sites. The top ones are explained.")] = None,
    sequences: Annotated[Path | None, Option(metavar="FASTA", help="Explain each record of 20 bp or more.")] = None,
    flanks: Flanks = None,
    variant: Annotated[
        list[str] | None,
        Option(metavar="NAME:POS:REF:ALT", help="Draw REF above ALT. Repeatable, or one file of variants."),
    ] = None,
    top: Annotated[int | None, Option(metavar="N", help="How many of the sites.", show_default="200")] = None,
    pictures: Annotated[int, Option(metavar="N", help="How many get a picture, from the first on.")] = 10,
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path("tfscan-out/explain"),
    figure_format: FigureFormat = "png",
    force: Force = False,
    threads: Threads = None,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Show which bases make a site, and the motif that a model has learned."""
    if variant and len(variant) > 1 and str(STDIN) in map(str, variant):
        raise UsageError("Give --variant one file or -, or else variants as NAME:POS:REF:ALT, but not both.")
    explanation = tfscan.explain(
        only_one(choose_models(tf, model, head, arch, matrix, matrix_score)),
        genome=genome,
        region=region or [],
        regions=regions,
        sites=sites,
        sequences=sequences,
        flanks=flanks,
        variant=variant[0] if variant and len(variant) == 1 else variant,
        top=top,
        pictures=pictures,
        out=out,
        figure_format=figure_format,
        force=force,
        threads=threads,
        device=device,
    )
    say(f"Explained {explanation.explained:,}.")
    if motif := explanation.motif:
        say(f"The motif of {motif.sites:,} of them: {motif.describe()}.")
    say(f"Wrote to {out}: {a_few([path.name for path in reversed(explanation.files.values())])}")
    say_time_and_memory()
