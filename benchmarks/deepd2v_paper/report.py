"""A table and a plot for each experiment."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.deepd2v_paper.folds import AUTHORS
from benchmarks.deepd2v_paper.plan import EXPERIMENTS
from benchmarks.deepd2v_paper.runs import Result, Run
from tfscan.core.text import plot_label, printable
from tfscan.output.figures import MATRIX, MODEL, figure_bytes

PUBLISHED_COLUMNS = {"DeepBind": 0, "DanQ": 1, "WSCNNLSTM": 2, "paper preset": 3, "as written": 3}
PUBLISHED = {  # ROC AUC in the paper's Table 2, for GM12878
    "BATF": (0.887, 0.904, 0.906, 0.939),
    "BCL11A": (0.823, 0.831, 0.844, 0.907),
    "BCL3": (0.858, 0.884, 0.892, 0.927),
    "BCLAF1": (0.843, 0.852, 0.866, 0.898),
    "EBF1": (0.861, 0.877, 0.882, 0.910),
    "EGR1": (0.934, 0.942, 0.949, 0.960),
    "ELF1": (0.905, 0.914, 0.912, 0.927),
    "ETS1": (0.912, 0.868, 0.929, 0.951),
    "IRF4": (0.833, 0.815, 0.847, 0.891),
    "MEF2A": (0.852, 0.837, 0.876, 0.927),
    "PAX5": (0.850, 0.861, 0.866, 0.905),
    "PBX3": (0.855, 0.879, 0.879, 0.931),
    "POU2F2": (0.819, 0.835, 0.843, 0.894),
    "RAD21": (0.978, 0.985, 0.988, 0.988),
    "REST": (0.899, 0.905, 0.915, 0.937),
    "SP1": (0.800, 0.810, 0.821, 0.883),
    "SPI1": (0.949, 0.962, 0.967, 0.977),
    "SRF": (0.883, 0.890, 0.922, 0.949),
    "TAF1": (0.887, 0.904, 0.906, 0.939),
    "TCF12": (0.871, 0.879, 0.890, 0.917),
    "USF1": (0.918, 0.948, 0.953, 0.961),
    "YY1": (0.888, 0.891, 0.901, 0.927),
}
FIGURES = {"ROC AUC": "roc_auc", "PR AUC": "pr_auc", "F1": "f1", "validation ROC AUC": "validation_roc_auc"}
NOTE = (
    "Mean ± standard deviation of the folds. A round is an epoch, or for default and kmer-cnn a tenth of the run. "
    "On the sparse hg19, figures for sets of peaks are optimistic. There, default and kmer-cnn also draw on further "
    "negatives. See docs/deepd2v-paper.md."
)

Rows = dict[tuple[str, str], list[Result]]  # by set and method, one for each fold


def write_report(name: str, runs: Sequence[Run], stem: Path) -> str:
    """Writes STEM.md and STEM.png, and returns the table."""
    rows: Rows = defaultdict(list)
    for run in runs:
        rows[run.source.name, run.method].append(run.result())
    title = f"{EXPERIMENTS[name].title}, at most {runs[0].source.top_peaks:,} peaks"
    hours = sum(result.seconds for results in rows.values() for result in results) / 3600
    text = f"## {title}\n\n{_table(rows)}\n{NOTE} Training took {hours:.1f} core hours.\n"
    stem.with_suffix(".md").write_text(text, "utf-8")
    stem.with_suffix(".png").write_bytes(figure_bytes(_plot(title, rows), "png"))
    return text


def _published(own_set: str, method: str) -> float | None:
    factor, column = own_set.removeprefix(AUTHORS), PUBLISHED_COLUMNS.get(method)
    return PUBLISHED[factor][column] if factor in PUBLISHED and column is not None else None


def _table(rows: Rows) -> str:
    titles = ["set", "positives", "method", *FIGURES, "best round", "published ROC AUC"]
    lines = [titles, ["---"] * len(titles)]
    for (own_set, method), results in rows.items():
        figures = [_spread([getattr(result, field) for result in results]) for field in FIGURES.values()]
        rounds = ", ".join(str(np.argmax(result.curve) + 1) for result in results if result.curve)
        published = _published(own_set, method)
        label = printable(own_set).replace("|", r"\|")
        lines.append(
            [label, f"{results[0].positives:,}", method, *figures, rounds, f"{published:.3f}" if published else ""]
        )
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _spread(values: Sequence[float]) -> str:
    return f"{np.mean(values):.3f}" + (f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else "")


def _plot(title: str, rows: Rows) -> Figure:
    figure = Figure((6, 0.6 + 0.24 * len(rows)))
    axes = figure.subplots()
    folds = [(result.roc_auc, place) for place, results in enumerate(rows.values()) for result in results]
    axes.scatter(*zip(*folds, strict=True), color=MODEL, alpha=0.6, label="a fold")
    if published := [(value, place) for place, row in enumerate(rows) if (value := _published(*row))]:
        axes.scatter(*zip(*published, strict=True), color=MATRIX, marker="|", s=150, label="published")
    axes.set_yticks(range(len(rows)), [f"{plot_label(own_set)}: {method}" for own_set, method in rows])
    axes.set(title=title, xlabel="ROC AUC", ylim=(len(rows) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    axes.legend()
    return figure
