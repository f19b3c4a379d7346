import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import tfscan
from tfscan.cli.messages import say, say_time_and_memory, warn
from tfscan.cli.models import figures_table, heads_table
from tfscan.cli.options import Assembly, CellType, Device, Force, Motifs, PValue, Quiet, Threads
from tfscan.core.errors import UsageError, refuse_first
from tfscan.core.progress import console
from tfscan.models.own_motif import partner_family

PEAKS, SHEET, SEQUENCES, RECIPE, NETWORK = (
    "From peaks",
    "From many experiments, as one shared network",
    "From sequences",
    "Recipe",
    "Network sizes (in a cascade, DeepD2V's; default: the preset's)",
)


def _option(panel: str, metavar: str, text: str, default: str | bool = True) -> Any:
    return Option(metavar=metavar, help=text, show_default=default, rich_help_panel=panel)


def train(
    out: Annotated[Path, Option(metavar="MODEL.safetensors", help="The model file to write. - is stdout.")],
    tf: Annotated[str | None, Option(metavar="NAME", help="The factor, which names a scan's files.")] = None,
    cell_type: CellType = None,
    assembly: Assembly = None,
    genome: Annotated[Path | None, _option(PEAKS, "FASTA", "The assembly that the peaks are on.")] = None,
    peaks: Annotated[Path | None, _option(PEAKS, "BED", "narrowPeak, BED, or a peak caller's table.")] = None,
    open_chromatin: Annotated[
        Path | None, _option(PEAKS, "PEAKS", "ATAC-seq or DNase-seq peaks of the same cells, to be used in any others.")
    ] = None,
    top_peaks: Annotated[int | None, _option(PEAKS, "N", "Learn from the N strongest only.")] = None,
    valid_chrom: Annotated[list[str] | None, _option(PEAKS, "NAME", "Calibrate on it. Repeatable.", "chosen")] = None,
    test_chrom: Annotated[list[str] | None, _option(PEAKS, "NAME", "Test on it. Repeatable.", "chosen")] = None,
    blacklist: Annotated[Path | None, _option(PEAKS, "BED", "Take no examples from these.")] = None,
    experiments: Annotated[
        Path | None, _option(SHEET, "SHEET", "Instead of --tf and --peaks: a table with the columns tf and peaks.")
    ] = None,
    deepd2v: Annotated[
        list[Path] | None, _option(SHEET, "FILE", "A model of one factor, as its cascade's last stage. Repeatable.")
    ] = None,
    positives: Annotated[Path | None, _option(SEQUENCES, "FASTA", "Bound sequences of 200 bp or more.")] = None,
    negatives: Annotated[
        Path | None, _option(SEQUENCES, "FASTA", "Unbound ones.", "from --genome, else shuffles")
    ] = None,
    preset: Annotated[str | None, _option(RECIPE, "default|paper", "paper is DeepD2V as published.", "default")] = None,
    negative_ratio: Annotated[float | None, _option(RECIPE, "R", "Matched negatives per positive.", "1")] = None,
    steps: Annotated[int | None, _option(RECIPE, "N", "Batches to train on.", "by the data")] = None,
    seed: Annotated[int, _option(RECIPE, "N", "With the thread count, it fixes the model.")] = 0,
    motifs: Motifs = None,
    pvalue: PValue = None,
    kmer: Annotated[int | None, _option(NETWORK, "K", "The length of a k-mer.")] = None,
    kmer_stride: Annotated[int | None, _option(NETWORK, "BP", "From one word that a filter reads to the next.")] = None,
    filters: Annotated[str | None, _option(NETWORK, "N,N,...", "Filters in each block.")] = None,
    kernels: Annotated[str | None, _option(NETWORK, "N,N,...", "The kernel width of each block.")] = None,
    pool: Annotated[int | None, _option(NETWORK, "N", "The width of each max-pool.")] = None,
    lstm: Annotated[int | None, _option(NETWORK, "N", "LSTM units in each direction (deepd2v).")] = None,
    dense: Annotated[int | None, _option(NETWORK, "N", "Units in the first dense layer.")] = None,
    arch: Annotated[
        str | None, _option(RECIPE, "NAME", "cascade, or one network: deepd2v, kmer-cnn or motif-cnn.", "cascade")
    ] = None,
    force: Force = False,
    threads: Threads = None,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Learn where one factor binds, or many, from ChIP-seq peaks and a genome or from sequences."""
    sizes = {
        "k": kmer,
        "kmer_stride": kmer_stride,
        "filters": _numbers("--filters", filters),
        "kernels": _numbers("--kernels", kernels),
        "pool": pool,
        "lstm": lstm,
        "dense": dense,
    }
    common: dict[str, Any] = {
        "genome": genome,
        "valid_chrom": valid_chrom or [],
        "test_chrom": test_chrom or [],
        "blacklist": blacklist,
        "cell_type": cell_type,
        "assembly": assembly,
        "sizes": {name: size for name, size in sizes.items() if size is not None},
        "steps": steps,
        "seed": seed,
        "force": force,
        "threads": threads,
        "device": device,
    }
    of_one_factor: dict[str, Any] = {
        "tf": tf,
        "peaks": peaks,
        "open_chromatin": open_chromatin,
        "top_peaks": top_peaks,
        "positives": positives,
        "negatives": negatives,
        "negative_ratio": negative_ratio,
        "motifs": motifs,
        "pvalue": pvalue,
        "arch": arch,
        "preset": preset,
    }
    given = {name: value for name, value in of_one_factor.items() if value is not None}
    faults = {
        "Give --tf NAME for one factor, or --experiments SHEET for many.": tf is None and not experiments,
        "--deepd2v goes with --experiments.": deepd2v and not experiments,
        "With --experiments, each row gives its own file, in a column headed open_chromatin.": experiments
        and open_chromatin,
        "--experiments needs --genome.": experiments and not genome,
        **{
            f"--{name.replace('_', '-')} is for one factor, and cannot go with --experiments.": experiments
            for name in given
        },
    }
    refuse_first(faults)
    if experiments:
        # Otherwise torch's threads would busy-wait for any thread whose core is taken by other work.
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
        models = tfscan.train_experiments(experiments, out, deepd2v=deepd2v or [], **common)
        console.print(heads_table(models, console.width))
        say(f"Wrote {out}. Give it as --model; --head picks some of its factors.")
    else:
        model = tfscan.train(out=out, **given, **common)
        console.print(figures_table(model.card))
        if model.own_motif:
            say(f"{model.card.factor}'s own motif is {model.own_motif.describe()}.")
        if partner := partner_family(model.card, model.own_motif):
            warn(f"The model has mostly learned the motif of another family, {partner}. Is --tf the right name?")
        say(f"Wrote {out}. Its sites have a probability of {model.card.thresholds.sites:.3g} or more.")
    say_time_and_memory()


def _numbers(option: str, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(number) for number in text.split(",")]
    except ValueError:
        raise UsageError(f"{option} takes whole numbers with commas between, such as 16,16,16.") from None
