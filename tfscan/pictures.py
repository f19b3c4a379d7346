"""What the pictures of all commands share."""

import warnings
from io import BytesIO

import matplotlib
from matplotlib.figure import Figure

MODEL, MATRIX, CONTENT, FAINT = "#0072b2", "#d55e00", "#666666", "#bbbbbb"  # apart for colour-blind readers too
OPEN, SEQUENCE = "#009e73", "#56b4e9"
DOTS_PER_INCH = 130

_LEFT_OUT = {"pdf": {"CreationDate": None}, "svg": {"Date": None, "Creator": None}}


def figure_bytes(figure: Figure, kind: str) -> bytes:
    """The same for the same figure. Text stays text, for an editor or for a browser's own fonts."""
    saved, settings = BytesIO(), {"svg.fonttype": "none", "svg.hashsalt": "tfscan", "pdf.fonttype": 42}
    with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the tables have any name that the font cannot draw
        figure.savefig(saved, format=kind, dpi=DOTS_PER_INCH, bbox_inches="tight", metadata=_LEFT_OUT.get(kind))
    return saved.getvalue()
