"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from tfscan.core.errors import UsageError
from tfscan.core.progress import console

MAY_BE_STDIN = (
    "vcf peaks background open_chromatin regions blacklist sites sequences flanks positives negatives motif motifs"
    " matrix variant"
)
INPUTS = f"tf arch experiments genome {MAY_BE_STDIN}"
STDIN = Path("/dev/stdin")


class Command(TyperCommand):
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        for option in self.params:
            if getattr(option, "is_flag", False):
                option.metavar = ""  # or the help shows "--force <bool>", as if it took a value

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a repeated input option. Otherwise the last of `--peaks a.bed --peaks b.bed` would silently win."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if option.name in INPUTS.split() and not option.multiple and given.count(option) > 1:
                raise UsageError(f"{option.opts[0]} can be given only once. Make a run for each, or join files first.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Apply --quiet, which every command takes, and read - as stdin for the inputs that may be a pipe."""
        console.quiet, piped = ctx.params["quiet"], 0
        for name in ctx.params.keys() & MAY_BE_STDIN.split():
            given = ctx.params[name]
            are_several = isinstance(given, tuple | list)
            paths = [STDIN if str(path) == "-" else path for path in (given if are_several else [given])]
            ctx.params[name] = paths if are_several else paths[0]
            piped += paths.count(STDIN)
        if piped > 1:
            raise UsageError("Only one input can come from stdin. Give the others as files.")
        return super().invoke(ctx)


Factors = Annotated[
    list[str] | None,
    Option("--tf", metavar="NAME,...|all", help="Bundled factors (see `tfscan models`). Repeatable."),
]
ModelFiles = Annotated[
    list[Path] | None,
    Option("--model", metavar="FILE", help="A model that `tfscan train` wrote. Repeatable."),
]
Heads = Annotated[
    list[str] | None,
    Option("--head", metavar="NAME,...", help="Only these factors of the --model or --matrix files. Repeatable."),
]
Matrices = Annotated[
    list[str] | None,
    Option(
        "--matrix",
        metavar="ID|NAME|GROUP|FILE",
        help="Any factor by its motif: one of JASPAR's, all its vertebrates, insects, plants, fungi, nematodes or "
        "urochordates, or a file. Repeatable.",
    ),
]
MatrixScore = Annotated[
    str,
    Option(
        metavar="alone|joined",
        help="joined ranks a matrix's matches by how much the DNA around them looks bound. For vertebrates only.",
    ),
]
Direct = Annotated[
    bool, Option("--direct", help="Give probability 0 to a window with no match of the factor's own motif.")
]
MatchP = Annotated[
    float | None,
    Option(
        metavar="P",
        help="The largest p-value of a motif match, for --direct, --motif-sites, strands and joined matrices. Without "
        "--open-chromatin, it is also a lone matrix's threshold for sites.",
        show_default="2e-4, and 1e-5 for that threshold",
    ),
]
OneHead = Annotated[
    list[str] | None,
    Option("--head", metavar="NAME", help="Which factor, if the --model or --matrix file has several."),
]
OneFactor = Annotated[list[str] | None, Option("--tf", metavar="NAME", help="A bundled model (see `tfscan models`).")]
OneModelFile = Annotated[
    list[Path] | None, Option("--model", metavar="FILE", help="A model that `tfscan train` wrote.")
]
Architecture = Annotated[str, Option("--arch", metavar="NAME", help="What --tf means: cascade, kmer-cnn or deepd2v.")]
AnyArchitecture = Annotated[
    str | None, Option("--arch", metavar="NAME", help="Only these bundled models: cascade, kmer-cnn or deepd2v.")
]
OpenChromatin = Annotated[
    Path | None, Option(metavar="PEAKS", help="ATAC-seq or DNase-seq peaks of your cells, for binding in those cells.")
]
Peaks = Annotated[Path, Argument(metavar="PEAKS", help="narrowPeak, BED, or a peak caller's table. - is stdin.")]
PeaksGenome = Annotated[Path, Option(metavar="FASTA", help="The assembly that the peaks are on.")]
MinProbability = Annotated[
    float | None, Option(metavar="P", help="The threshold for sites.", show_default="the model's best F1")
]
Precision = Annotated[
    float | None, Option(metavar="P", help="Instead, a threshold with at least this precision on validation data.")
]
Flanks = Annotated[
    str | None,
    Option(
        metavar="FASTA|none",
        help="The DNA beyond each sequence's ends: your vector with an N where they go, or none.",
        show_default="neutral DNA",
    ),
]
FigureFormat = Annotated[str, Option(metavar="png|pdf|svg", help="Of the figures.")]
Stride = Annotated[int, Option(metavar="BP", help="The width of a bin, from 1 to 100.")]
Force = Annotated[bool, Option("--force", help="Replace results that exist.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only results, warnings and errors.")]
Threads = Annotated[int | None, Option(metavar="N", help="CPU threads.", show_default="all allowed")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="auto takes a GPU if the work is long enough.")]
Motifs = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Matrices: JASPAR, MEME, HOMER, TRANSFAC and others.",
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
