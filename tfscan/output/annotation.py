"""Write a matrix of peaks by factors as a table, Matrix Market or AnnData."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from isal import igzip

from tfscan.core.arrays import Floats, Ints
from tfscan.core.errors import TfscanError, UsageError
from tfscan.core.text import printable
from tfscan.output.files import STDOUT

if TYPE_CHECKING:
    import pandas as pd

KINDS = ("tsv", "tsv.gz", "mtx", "mtx.gz", "h5ad")
DIGITS = 6
NUMBERS_AT_ONCE = 30_000


@dataclass(frozen=True, eq=False)
class Annotation:
    """A value for each peak and factor, with the peaks in the order of their file."""

    chrom: list[str]
    start: Ints
    end: Ints
    name: list[str | None]
    factors: list[str]
    values: Floats  # (peaks, factors); NaN where there is none
    calls: bool  # whether the values are 0 and 1
    thresholds: Floats  # each factor's threshold for calling a peak bound
    files: dict[str, Path]  # by extension

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.concat([self._peaks(), pd.DataFrame(self.values, columns=self.factors)], axis=1)

    def _peaks(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({"chrom": self.chrom, "start": self.start, "end": self.end, "name": self.name})

    def _labels(self) -> list[str]:
        return list(map("{}:{}-{}".format, self.chrom, self.start.tolist(), self.end.tolist()))


def name_files(out: Path) -> dict[str, Path]:
    """Name the output files for `out`, keyed by extension."""
    kind = "tsv" if out == STDOUT else next((kind for kind in KINDS if out.name.lower().endswith(f".{kind}")), None)
    if kind is None:
        raise UsageError(f"--out must end in {', '.join(f'.{kind}' for kind in KINDS)}, which chooses the format.")
    if kind == "h5ad" and not find_spec("anndata"):
        raise TfscanError("An h5ad file needs anndata. In tfscan's clone, run: pip install '.[anndata]'")
    names = ["rows.tsv", "columns.tsv"] if kind.startswith("mtx") else []
    return {kind: out} | {suffix: out.with_name(out.name[: -len(kind)] + suffix) for suffix in names}


def write(annotation: Annotation, files: Mapping[str, Path]) -> None:
    (kind, path), *_ = files.items()
    if kind == "h5ad":
        return _write_anndata(annotation, path)
    with path.open("wb") as plain, igzip.IGzipFile("", "wb", 1, plain, 0) if kind.endswith(".gz") else plain as file:
        if kind.startswith("tsv"):
            file.writelines(_table(annotation))
        else:
            _write_matrix_market(annotation, file)
    for suffix, names in (("rows.tsv", annotation._labels), ("columns.tsv", annotation.factors.copy)):
        if suffix in files:
            files[suffix].write_text("".join(f"{printable(name)}\n" for name in names()), "utf-8")


def _table(annotation: Annotation) -> Iterator[bytes]:
    yield "\t".join(["chrom", "start", "end", "name", *map(printable, annotation.factors)]).encode() + b"\n"
    columns = (annotation.chrom, annotation.start.tolist(), annotation.end.tolist(), annotation.name)
    peaks = (
        f"{printable(chrom)}\t{start}\t{end}\t{printable(name or 'NA')}".encode()
        for chrom, start, end, name in zip(*columns, strict=True)
    )
    step = NUMBERS_AT_ONCE // len(annotation.factors) + 1
    for first in range(0, len(annotation.values), step):
        numbers = _number_rows(annotation.values[first : first + step], annotation.calls)
        yield b"".join(b"%b\t%b\n" % (next(peaks), row) for row in numbers)


def _number_rows(values: Floats, are_whole: bool) -> list[bytes]:
    """Format rows of numbers by way of JSON, whose encoder is several times as fast as Python's own formatting."""
    if not are_whole:
        scales = 10.0 ** (DIGITS - 1 - np.floor(np.log10(values.astype(float).clip(1e-300))))
        values = np.rint(values * scales) / scales
    text = msgspec.json.encode(values.tolist())[2:-2].replace(b"null", b"NA")
    return (text.replace(b".0", b"") if are_whole else text).replace(b",", b"\t").split(b"]\t[")


def _write_matrix_market(annotation: Annotation, file: Any) -> None:
    """Write Matrix Market in coordinate form, the only one that R reads."""
    from scipy.io import mmwrite
    from scipy.sparse import coo_array

    mmwrite(file, coo_array(annotation.values), precision=None if annotation.calls else DIGITS, symmetry="general")


def _write_anndata(annotation: Annotation, path: Path) -> None:
    import anndata
    import pandas as pd

    peaks = annotation._peaks().astype({"chrom": "category", "name": "category"})
    factors = pd.DataFrame({"threshold": annotation.thresholds}, pd.Index(annotation.factors, dtype=object))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Observation names are not unique")  # a file's duplicate rows are kept
        anndata.AnnData(
            annotation.values, peaks.set_axis(pd.Index(annotation._labels(), dtype=object)), factors
        ).write_h5ad(path)
