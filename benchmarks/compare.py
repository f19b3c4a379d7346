#!/usr/bin/env python3
"""Speed and accuracy on chr21 for CTCF: tfscan, plain PyTorch, MOODS, lightmotif and gkmsvm-lite, in turns."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
from commands import HERE, MATRIX, data, in_turns, matrix_scanner, plain_copy, run_python, scan, windows_scored

NETWORKS = ("kmer-cnn", "deepd2v")
ARCHITECTURES = ("cascade", *NETWORKS)
STRIDE = 50
BELOW_THEIR_DOTS = ("MOODS", "tfscan kmer-cnn", "deepd2v in PyTorch")
YARDSTICK = "plain_deepd2v.py"


class Row(NamedTuple):
    name: str
    threads: int
    seconds: float
    auprc: float | None


def measure(work: Path, svm: Path | None, threads: int, repeats: int) -> tuple[list[Row], int]:
    """The rows, and the number of windows in chr21."""
    genome, peaks = plain_copy(data("hg19/chr21.fa.gz"), work), data("hg19/peaks/CTCF.narrowPeak.gz")
    with_matrix = matrix_scanner(work)

    def auprc(*options: object) -> float:
        *_, figure = json.loads(run_python(HERE / "score_track.py", genome, peaks, *options).output).values()
        return figure

    def plain(*script: object):
        """It scores no file, so its time is that of chr21's windows at its rate."""
        run = run_python(*script, "--threads", threads)
        return run._replace(seconds=windows_scored(work / "deepd2v") / float(run.output))

    contenders = {
        (f"tfscan {arch}", count): partial(scan, genome, work / arch, "--tf=CTCF", "--arch", arch, "--threads", count)
        for arch in ARCHITECTURES
        for count in (threads, 1)
    }
    contenders |= {(tool, 1): partial(with_matrix, tool.lower(), genome) for tool in ("MOODS", "lightmotif")}
    if svm:
        contenders["gkmsvm-lite", threads] = partial(
            run_python, HERE / "gkm_scan.py", "scan", svm, genome, work / "svm.bw", threads
        )
    contenders |= {
        (f"{arch} in PyTorch", threads): partial(plain, HERE / "plain_bundled.py", arch) for arch in NETWORKS
    }
    contenders[YARDSTICK, threads] = partial(plain, HERE / YARDSTICK)
    runs = in_turns(contenders, repeats)

    accuracy = dict.fromkeys(("MOODS", "lightmotif"), auprc("--motif", MATRIX))
    if svm:
        accuracy["gkmsvm-lite"] = auprc("--track", work / "svm.bw")
    for arch in ARCHITECTURES:
        accuracy[f"tfscan {arch}"] = accuracy[f"{arch} in PyTorch"] = auprc("--track", work / arch / "CTCF.bw")
    rows = [Row(name, count, run.seconds, accuracy.get(name)) for (name, count), run in runs.items()]
    return rows, windows_scored(work / "deepd2v")


def print_table(rows: list[Row], windows: int) -> None:
    (yardstick,) = (row.seconds for row in rows if row.name == YARDSTICK)
    print(f"| | threads | seconds | known Mb/s | times `{YARDSTICK}` | AUPRC |\n|---|---|---|---|---|---|")
    for name, threads, seconds, auprc in rows:
        speed = f"{seconds:,.2f} | {windows * STRIDE / 1e6 / seconds:.3g} | {yardstick / seconds:,.1f}"
        print(f"| {name} | {threads} | {speed} | {'' if auprc is None else f'{auprc:.3f}'} |")


def draw(rows: list[Row], threads: int, path: Path) -> None:
    figure, axes = plt.subplots(figsize=(7.2, 3.8), layout="constrained")
    shown = [row for row in rows if row.auprc and (row.threads == threads or not row.name.startswith("tfscan"))]
    shown = [row for row in shown if row.name != "kmer-cnn in PyTorch"]  # it would hide tfscan's deepd2v
    for name, _, seconds, auprc in shown:
        colour, weight = ("#c8401e", "bold") if name.startswith("tfscan") else ("#555555", "normal")
        label = name.replace("tfscan ", "tfscan\n")
        offset = (0, -16 - 11 * label.count("\n")) if name in BELOW_THEIR_DOTS else (0, 8)
        axes.scatter(seconds, auprc, color=colour, zorder=3)
        axes.annotate(
            label, (seconds, auprc), offset, textcoords="offset points", ha="center", color=colour, weight=weight
        )
    times = [row.seconds for row in shown]
    axes.set(xscale="log", xlim=(min(times) / 3, max(times) * 6), ylim=(0, 0.75), ylabel="chromosome-wide AUPRC")
    axes.set(xlabel=f"seconds to scan human chr21 (MOODS and lightmotif on 1 thread, the rest on {threads})")
    axes.set_title("CTCF: higher is more accurate, further left is faster", loc="left")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.grid(color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("svm", type=Path, nargs="?", help="from `gkm_scan.py train`")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--plot", type=Path, help="where to draw speed against accuracy")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        rows, windows = measure(Path(work), options.svm, options.threads, options.repeats)
    print_table(rows, windows)
    if options.plot:
        draw(rows, options.threads, options.plot)


if __name__ == "__main__":
    main()
