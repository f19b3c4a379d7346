"""Work out what the columns of a table of intervals mean, from its header or a known layout that its rows fit.

A new format is a row in LAYOUTS if it has no header, and otherwise some words in TITLES or a row in SOURCES.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tfscan.core.errors import TfscanError
from tfscan.tables.columns import NO_VALUE, SUMMITS, Layout, Reading, are_ids, may_be_records
from tfscan.tables.table import Table, bare_title

LEFT_EDGE = 0.15  # of a peak's width. True summits mostly lie further in.
FEWEST_TO_TELL = 10  # rows
SAMPLE = 2000  # rows used to choose the layout. If it has summits, every row must then fit it.

_BED6 = "chrom start end name score strand"
_PEAK = f"{_BED6} signal statistic statistic"

# The first that fits is taken. columns.py defines the kinds, and `$` allows no further column.
LAYOUTS = [
    Layout.of("GFF", "chrom word word start end score strand", first=1),
    Layout.of("HOMER's peaks", "id chrom start end sign score", first=1),
    Layout.of("SEACR's peaks", "chrom start end score signal stretch"),
    Layout.of("MACS's table", "chrom start end length position - - score", first=1),
    Layout.of("BED with a 1-bp thick part", f"{_BED6} point"),
    Layout.of("narrowPeak", f"{_PEAK} offset $"),
    Layout.of("narrowPeak with further columns", f"{_PEAK} inner_offset"),
    Layout.of("gappedPeak", f"{_BED6} - - - blocks - - signal statistic statistic $"),
    Layout.of("BED12", f"{_BED6} - - - blocks"),
    Layout.of("broadPeak", f"{_PEAK} $"),
    Layout.of("BED4 with scores", "chrom start end ranking $"),
]
BED = Layout.of("BED", "chrom start end name score")

# Titles in lower case, without punctuation. The first listed wins, but for chrom, start and end the leftmost does.
TITLES = {
    "chrom": "chrom chr chromosome seqnames seqname seqid sequencename chromosomename contig scaffold genoname",
    "start": "chromstart start chrstart peakstart startposition begin genostart",
    "end": "chromend end chrend peakend endposition stop peakstop genoend",
    "name": "name peakname peakid id geneid",
    "signal": "signalvalue signal foldenrichment normalizedtagcount",
    "score": "score peakscore findpeaksscore conc",
    "width": "width length",
    "summit": "abssummit summit peaksummit summitposition summitpos summitoffset",
}


class Source(NamedTuple):
    name: str
    first: int
    titles: set[str]  # the column titles that identify it, in lower case
    summit: tuple[str, str] | None = None  # a title and its kind
    opens_with: str | None = None  # a title that identifies it only in the first column


SOURCES = [
    Source("MACS's table", 1, {"abs_summit"}, ("abs_summit", "position")),
    Source("MACS 1's table", 1, {"summit", "tags"}, ("summit", "offset_from_1")),
    Source("MACS's table", 1, {"length", "pileup"}),
    Source("HOMER's peaks", 1, set(), opens_with="peakid"),
    Source("HOMER's merged peaks", 1, {"stat", "parent files"}),
    Source("an R table of narrowPeak", 1, {"seqnames", "signalvalue", "peak"}, ("peak", "offset")),
    Source("an R table", 1, {"seqnames"}),
    Source("narrowPeak", 0, {"signalvalue", "peak"}, ("peak", "offset")),
    Source("SAF", 1, {"chr", "strand"}, opens_with="geneid"),
    Source("FIMO's table", 1, {"sequence_name", "motif_id"}),
    Source("a table with a header", 0, set()),
]

_INTERVAL = ("chrom", "start", "end")
_PLACEHOLDER = re.compile(r"(v|x|col|column|field)?\d*")


def is_header(titles: list[str]) -> bool:
    return set(_INTERVAL) <= set(_kinds_of(titles))


def find_layout(table: Table) -> Layout:
    sample, titles = table.sample(SAMPLE), table.header
    has_untitled = bool(titles) and len(titles) < len(table.columns)  # R gives its row names no title
    if is_header(titles):
        shifted = Reading(sample, Layout("", ("id", *_kinds_of(titles))))
        has_row_names = has_untitled and are_ids(sample, 0) and shifted.are_intervals().all()
        return _by_header(sample, ["", *titles] if has_row_names else titles)
    columns = range(len(table.columns) + len(_INTERVAL))
    first = next((column for column in columns if (sample.text(column) != "").any()), 0)
    layout = _by_rows(sample, columns[first:], LAYOUTS)
    if layout.name == BED.name or layout.column("ranking") is not None:
        is_announced = has_untitled or titles[:1] == [""]
        if _has_row_names(sample, first, is_announced):
            layout, titles = _by_rows(sample, columns[first + 1 :], LAYOUTS), [""] * has_untitled + titles
            layout = replace(layout, name=f"{layout.name} after row names")
    for column, kind in enumerate(_kinds_of(titles)):
        if kind in _INTERVAL and layout.column(kind) != column:
            raise _unclear_header(table, f"column {column + 1} is headed {titles[column][:30]!r}")
    return _with_doubts(layout, sample, titles)


def _unclear_header(table: Table, cause: str) -> TfscanError:
    return TfscanError(
        f"{table.path}: {cause}, and the header does not show which columns are the interval. "
        "Head those three, and no others, chrom, start and end."
    )


def _has_row_names(sample: Table, column: int, is_announced: bool) -> bool:
    without, shifted = (Reading(sample, BED.in_columns([first])) for first in (column, column + 1))
    is_index = is_announced or are_ids(sample, column)  # a pandas index may repeat values
    if not (is_index and may_be_records(sample, column + 1) and shifted.are_intervals().all()):
        return False
    if is_announced or not without.are_intervals().all():
        return True
    if len(sample) > 1 and not np.isnan(sample.numbers(column)).any():
        raise TfscanError(
            f"{sample.path}: column {column + 1} may hold the chromosomes or the numbers of the rows. Add a header "
            "that names the columns chrom, start and end, or save the table without row names."
        )
    return False


def _by_rows(sample: Table, order: Sequence[int], layouts: Sequence[Layout]) -> Layout:
    moved = (layout.in_columns(order) for layout in layouts)
    return next((layout for layout in moved if _fits(Reading(sample, layout))), BED.in_columns(order))


def _fits(reading: Reading) -> bool:
    """Tell whether a table fits a layout. Every row must fit, or most rows if the layout has summits.

    The other rows are then reported as errors, which falling back on midpoints would hide.
    """
    layout, widths, columns = reading.layout, reading.table.widths(), reading.tested_columns()
    if len(reading.table.columns) <= max(columns):
        return False
    fits = np.logical_and.reduce([reading.fit(column) for column in columns])
    is_short_enough = widths <= len(layout.kinds) if layout.is_closed else np.ones(len(widths), bool)
    if layout.summit_column is None:
        return bool((fits & is_short_enough).all() and reading.are_intervals().any())
    judges = ~np.isin(reading.table.text(layout.summit_column), NO_VALUE) & is_short_enough
    if (are_wide := judges & (reading.ends - reading.starts > 1)).any():  # a 1-bp row's thick part is always 1 bp
        judges = are_wide
    return bool(2 * fits[judges].sum() > judges.sum())


def _by_header(sample: Table, titles: list[str]) -> Layout:
    spelled = [title.partition(" (")[0].lstrip("#").lower() for title in titles]
    opening, kinds = next(filter(None, spelled)), _kinds_of(titles)
    source = next(
        source for source in SOURCES if source.titles <= set(spelled) and source.opens_with in (None, opening)
    )
    chrom, start = kinds.index("chrom"), kinds.index("start")
    if start != chrom + 1 and "start" in _kinds_of(titles[start + 1 :]):
        raise _unclear_header(sample, "several columns are headed as starts")
    if source.summit:
        kinds = ["-" if kind == "summit" else kind for kind in kinds]
        kinds[spelled.index(source.summit[0])] = source.summit[1]
    layout = Layout(source.name, tuple(kinds), source.first)
    layout = replace(layout, first=_first_by_width(Reading(sample, layout)))
    if (column := layout.column("summit")) is not None:
        return _with_summit(layout, sample, column)
    if layout.summit_column is None:
        layout = _with_thick_part(layout, sample, titles)
    if layout.summit_column is None:
        layout = _with_untitled(layout, sample, titles)
    return _with_doubts(layout, sample, titles, told=bool(source.summit))


def _kinds_of(titles: Sequence[str]) -> list[str]:
    bare, kinds = list(map(bare_title, titles)), ["-"] * len(titles)
    for kind, words in TITLES.items():
        if found := [bare.index(word) for word in words.split() if word in bare]:
            kinds[min(found) if kind in _INTERVAL else found[0]] = kind
    return kinds


def _first_by_width(reading: Reading) -> int:
    """Tell 0-based from 1-based starts by the column of widths, if there is one, whichever program wrote it."""
    layout = reading.layout
    if (column := layout.column("width")) is not None:
        firsts = set((reading.table.numbers(column) - (reading.ends - reading.starts) + layout.first).tolist())
        if firsts in ({0}, {1}):
            return int(firsts.pop())
    return layout.first


def _with_thick_part(layout: Layout, sample: Table, titles: Sequence[str]) -> Layout:
    kinds = (
        "point" if bare_title(title) == "thickstart" else kind for title, kind in zip(titles, layout.kinds, strict=True)
    )
    marked = replace(layout, kinds=tuple(kinds))
    return marked if marked.summit_column is not None and _fits(Reading(sample, marked)) else layout


def _with_untitled(layout: Layout, sample: Table, titles: Sequence[str]) -> Layout:
    """Recognise the columns after the interval by their cells: a whole narrowPeak file may lie behind three titles.

    R puts its own width and strand columns between the interval and the rest.
    """
    interval = [layout.kinds.index(kind) for kind in _INTERVAL]
    rest = max(interval) + 1
    rest += 2 * (titles[rest : rest + 2] == ["width", "strand"])
    beds = [replace(known, first=layout.first) for known in LAYOUTS if known.kinds[:3] == _INTERVAL]
    by_rows = _by_rows(sample, [*interval, rest], beds)
    if by_rows.summit_column is not None:
        return by_rows
    kinds = [*layout.kinds, *["-"] * len(by_rows.kinds)]
    for column, kind in enumerate(by_rows.kinds):
        if kind not in kinds and _PLACEHOLDER.fullmatch(bare_title("".join(titles[column : column + 1]))):
            kinds[column] = kind
    return replace(layout, kinds=tuple(kinds))


def _summit_kinds(layout: Layout, sample: Table, column: int) -> list[str]:
    """List the distinct ways, as positions or as offsets, in which the column gives a summit for most rows."""
    found = {kind: SUMMITS[kind](Reading(sample, layout), column) for kind in ("position", "offset")}
    shares = {kind: np.isfinite(summits).mean() for kind, summits in found.items()}
    best = [kind for kind, share in shares.items() if share > 0.5 and share == max(shares.values())]
    return best[:1] if np.array_equal(found["position"], found["offset"]) else best


def _with_summit(layout: Layout, sample: Table, column: int) -> Layout:
    kind, *others = _summit_kinds(layout, sample, column) or ["offset"]
    doubt = f"the summits in column {column + 1} may be positions or offsets. Head it abs_summit, or give narrowPeak."
    kinds = (*layout.kinds[:column], kind, *layout.kinds[column + 1 :])
    return replace(layout, kinds=kinds, doubt=doubt if others else "")


def _with_doubts(layout: Layout, sample: Table, titles: Sequence[str], told: bool = False) -> Layout:
    """Set the layout's `doubt` where a column's title and its numbers disagree on whether it holds summits."""
    for column, title in enumerate([] if told else titles):
        hints_at_summit = "summit" in bare_title(title) or bare_title(title) in ("peak", "pointsource")
        if layout.column("offset", "inner_offset") == column:
            if hints_at_summit or _PLACEHOLDER.fullmatch(bare_title(title)):
                break
            layout = replace(layout, name=SOURCES[-1].name, kinds=layout.kinds[:column])
        elif layout.summit_column is not None or not hints_at_summit:
            continue
        if _summit_kinds(layout, sample, column):
            doubt = f"column {column + 1}, {title[:30]!r}, may hold summits. Head it summit if so, and else remove it."
            return replace(layout, doubt=doubt)
    if (offsets := layout.column("offset", "inner_offset")) is not None and _hug_the_edge(sample, layout, offsets):
        doubt = (
            f"as summits, the numbers in column {offsets + 1} would lie at the left edge of most peaks. "
            "If they are counts, as from bedtools, cut that column off."
        )
        return replace(layout, doubt=doubt)
    return layout


def _hug_the_edge(sample: Table, layout: Layout, column: int) -> bool:
    reading = Reading(sample, layout)
    are_at_edge = reading.summits(column) - reading.starts < np.floor(LEFT_EDGE * (reading.ends - reading.starts))
    return len(sample) >= FEWEST_TO_TELL and bool(are_at_edge.mean() > 0.5)
