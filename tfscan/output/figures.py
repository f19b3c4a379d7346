"""Colours and saving for all figures, and reports as one HTML file that loads nothing and runs no script."""

import base64
import warnings
from collections.abc import Mapping
from io import BytesIO

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from tfscan.core.text import printable

MODEL, MATRIX, CONTENT, FAINT = "#0072b2", "#d55e00", "#666666", "#bbbbbb"  # distinct to colour-blind readers too
OPEN, SEQUENCE = "#009e73", "#56b4e9"
DOTS_PER_INCH = 130

_LEFT_OUT = {"pdf": {"CreationDate": None}, "svg": {"Date": None, "Creator": None}}


def figure_bytes(figure: Figure, kind: str) -> bytes:
    """Render a figure to reproducible bytes. Text stays text, for an editor or for a browser's own fonts."""
    saved, settings = BytesIO(), {"svg.fonttype": "none", "svg.hashsalt": "tfscan", "pdf.fonttype": 42}
    with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # a name that the font cannot draw is still in the tables
        figure.savefig(saved, format=kind, dpi=DOTS_PER_INCH, bbox_inches="tight", metadata=_LEFT_OUT.get(kind))
    return saved.getvalue()


def render_page(folder: str, pictures: Mapping[str, Figure], **facts: object) -> str:
    """Render the page.html template in a folder of the package, with the figures embedded."""
    templates = Environment(
        loader=PackageLoader("tfscan", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(str(value)),
    )
    sources = {name: _data_address(figure) for name, figure in pictures.items()}
    return templates.get_template(f"{folder}/page.html").render(pictures=sources, **facts)


def _data_address(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(figure_bytes(figure, 'svg')).decode()}"
