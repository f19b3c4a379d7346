"""The enrichment heat map and the map of motif vectors. Neither can label every motif, so the informative go first."""

from collections.abc import Sequence

import numpy as np
import textalloc
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import leaves_list, linkage
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from tfscan.commands.motifs.relations import Enrichment, Relations
from tfscan.commands.motifs.sites import own_pattern
from tfscan.core.arrays import Ints, Numbers
from tfscan.core.text import plot_label

FEWEST_ROWS, MOST_ROWS, ROWS_PER_FACTOR = 30, 70, 3
ANNOTATED_FACTORS = 12  # with up to this many factors, a cell has room to print its share
ENRICHED_LABELS, OUTLYING_LABELS = 120, 50
LARGEST_Q = 0.05
LARGEST_FOLD = 4  # the log2 fold at which the colour scale ends
COLOURS = "RdBu_r"
SCALE_INCHES = 4.6  # long enough for its label
SCALE = "log2 of the share of peaks with the motif, over that of shuffles"


def leading_motifs(enrichment: Enrichment, names: Sequence[str]) -> list[int]:
    """List each factor's most enriched motif by evidence and by fold, and its own motif if that is enriched."""
    leading = []
    folds = _sure_folds(enrichment)
    for factor, evidence, factor_folds in zip(enrichment.factors, enrichment.evidence().T, folds.T, strict=True):
        leading += [int(evidence.argmax()), *[int(factor_folds.argmax())] * bool(factor_folds.max() > 0)]
        if (own_motif := own_pattern(factor, names)) is not None and factor_folds[own_motif] >= 1:
            leading.append(own_motif)
    return list(dict.fromkeys(leading))


def telling_motifs(enrichment: Enrichment, relations: Relations) -> tuple[list[int], list[int]]:
    """Rank the motifs that have a vector: the leading motifs, then each factor's best in turn.

    Returns the distinct motifs, and separately the look-alikes of those.
    """
    distinct = [motif for motif in leading_motifs(enrichment, relations.names) if motif in relations.common]
    evidence = enrichment.evidence()[relations.common]
    ranked = np.argsort(-evidence, axis=0, kind="stable")
    # Within a turn, the factor with the strongest evidence goes first.
    turns = np.take_along_axis(ranked, np.argsort(-np.take_along_axis(evidence, ranked, 0), kind="stable"), 1)
    repeats: list[int] = []
    for motif in dict.fromkeys(relations.common[turns.ravel()].tolist()):
        if motif not in distinct:
            (repeats if relations.alike[motif, distinct].any() else distinct).append(motif)
    return distinct, repeats


def heat_map(enrichment: Enrichment, relations: Relations) -> Figure:
    factors, (distinct, repeats) = enrichment.factors, telling_motifs(enrichment, relations)
    leading = leading_motifs(enrichment, relations.names)
    room = max(min(ROWS_PER_FACTOR * len(factors), MOST_ROWS), FEWEST_ROWS, len(leading))
    rows = np.array(list(dict.fromkeys(leading + distinct + repeats))[:room])
    folds = _sure_folds(enrichment)
    columns = _similar_together(folds[rows].T)
    if len(factors) > 1:
        rows = rows[_similar_together(folds[rows])]
    annotated = len(factors) <= ANNOTATED_FACTORS
    width, height = np.multiply((len(factors), len(rows)), (0.55, 0.22) if annotated else (0.16, 0.16))
    figure = Figure((width, height))  # the size of the cells alone: saving adds room for labels of any length
    axes, shown = figure.add_axes((0, 0, 1, 1)), folds[np.ix_(rows, columns)]
    image = axes.imshow(shown, COLOURS, vmin=-LARGEST_FOLD, vmax=LARGEST_FOLD, aspect="auto", interpolation="nearest")
    axes.set_xticks(range(len(columns)), [plot_label(factors[column]) for column in columns], rotation=90)
    axes.set_yticks(range(len(rows)), [plot_label(relations.names[row]) for row in rows])
    axes.tick_params(labelsize=8.5, length=0)
    if annotated:
        for (row, column), share in np.ndenumerate(enrichment.real.shares()[np.ix_(rows, columns)]):
            colour = "white" if abs(shown[row, column]) > 0.6 * LARGEST_FOLD else "black"
            axes.text(column, row, f"{share:.0%}", ha="center", va="center", size=8, color=colour)
    axes.set_title(
        f"Motifs by factor: {len(rows)} of {len(relations.names):,}\nWhite is no clear difference (q > {LARGEST_Q})"
        + "\nNumbers are the share of peaks with the motif" * annotated,
        size=10,
    )
    scale = figure.add_axes((1 + 0.2 / width, 1 - SCALE_INCHES / height, 0.15 / width, SCALE_INCHES / height))
    figure.colorbar(image, scale, label=SCALE, extend="both")
    return figure


def motif_map(enrichment: Enrichment, relations: Relations) -> Figure:
    common, pca = relations.common, PCA(2, svd_solver="full")
    vectors = normalize(relations.vectors[common])
    # One or two vectors have too few components, unless their negations are added.
    across, up = pca.fit(vectors if len(common) > 2 else np.vstack([vectors, -vectors])).transform(vectors).T
    evidence = enrichment.evidence()
    folds = np.take_along_axis(enrichment.log2_folds(), evidence.argmax(axis=1)[:, None], 1)[common, 0]
    figure = Figure((14, 10.5))
    FigureCanvasAgg(figure)  # labels are measured on it
    axes, order = figure.add_axes((0.06, 0.06, 0.86, 0.89)), np.argsort(folds)
    dots = axes.scatter(
        across[order],
        up[order],
        26,
        folds[order],
        cmap=COLOURS,
        vmin=-LARGEST_FOLD,
        vmax=LARGEST_FOLD,
        edgecolors="#888888",
        linewidths=0.4,
    )
    axes.margins(0.08)
    first, second = pca.explained_variance_ratio_
    axes.set(xlabel=f"Component 1 ({first:.0%} of the variance)", ylabel=f"Component 2 ({second:.0%})")
    axes.set_title(
        f"The vectors of {len(common):,} motifs. The most enriched and the outlying are named, where there is room."
    )
    figure.colorbar(dots, figure.add_axes((0.935, 0.2, 0.012, 0.6)), label=f"{SCALE}, for the factor that has it most")

    distinct, repeats = telling_motifs(enrichment, relations)
    strongest = sorted(distinct[MOST_ROWS:] + repeats, key=lambda motif: -evidence[motif].max())
    named = (distinct[:MOST_ROWS] + strongest)[:ENRICHED_LABELS]
    places = np.searchsorted(common, named).tolist()
    for _ in range(min(OUTLYING_LABELS, len(common) - len(places))):  # so that no part of the map lacks a label
        gaps = np.hypot(across[:, None] - across[places], up[:, None] - up[places]).min(axis=1)
        places.append(gaps.argmax())
    textalloc.allocate(
        axes,
        across[places],
        up[places],
        [plot_label(relations.names[motif]) for motif in common[places]],
        x_scatter=across,
        y_scatter=up,
        textsize=8.5,
        margin=0.003,
        min_distance=0.006,
        max_distance=0.06,
        nbr_candidates=400,
        linecolor="#777777",
        linewidth=0.5,
        draw_all=False,
        avoid_label_lines_overlap=True,
        avoid_crossing_label_lines=True,
    )
    return figure


def _sure_folds(enrichment: Enrichment) -> Numbers:
    return np.where(enrichment.q_values() <= LARGEST_Q, enrichment.log2_folds(), 0)


def _similar_together(rows: Numbers) -> Ints:
    return leaves_list(linkage(rows, "ward", optimal_ordering=True)) if len(rows) > 1 else np.zeros(1, np.int64)
