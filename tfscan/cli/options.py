"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Factors = Annotated[
    list[str] | None,
    Option("--tf", metavar="NAME", help="A bundled model (see `tfscan models`). Repeatable."),
]
ModelFiles = Annotated[
    list[Path] | None,
    Option("--model", metavar="FILE", help="A model that `tfscan train` wrote. Repeatable."),
]
OneFactor = Annotated[list[str] | None, Option("--tf", metavar="NAME", help="A bundled model (see `tfscan models`).")]
OneModelFile = Annotated[
    list[Path] | None, Option("--model", metavar="FILE", help="A model that `tfscan train` wrote.")
]
Architecture = Annotated[
    str, Option("--arch", metavar="deepd2v|kmer-cnn", help="The one network that --tf means. kmer-cnn is far faster.")
]
AnyArchitecture = Annotated[
    str | None, Option("--arch", metavar="deepd2v|kmer-cnn", help="Only the bundled models with this network.")
]
Stride = Annotated[int, Option(metavar="BP", help="The width of a bin, from 1 to 100.")]
Force = Annotated[bool, Option("--force", help="Replace results that exist.")]
Threads = Annotated[int | None, Option(metavar="N", help="CPU threads.", show_default="all allowed")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="auto takes a GPU if there is one.")]
Motifs = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Matrices in JASPAR's, MEME's or ENCODE's format.",
        show_default="JASPAR 2020 vertebrates",
        rich_help_panel="Motif words",
    ),
]
PValue = Annotated[
    float | None,
    Option(metavar="P", help="The largest that a match may have.", show_default="1e-4", rich_help_panel="Motif words"),
]
CellType = Annotated[str | None, Option(metavar="NAME", help="Where the peaks were measured, for the card.")]
Assembly = Annotated[str | None, Option(metavar="NAME", help="The genome's, such as hg38, for the card.")]
