"""What the pictures of all commands share."""

import warnings
from io import BytesIO

from matplotlib.figure import Figure

MODEL, MATRIX, CONTENT, FAINT = "#0072b2", "#d55e00", "#666666", "#bbbbbb"  # apart for colour-blind readers too
OPEN, SEQUENCE = "#009e73", "#56b4e9"
DOTS_PER_INCH = 130


def png_bytes(figure: Figure) -> bytes:
    png = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the tables have any name that the font cannot draw
        figure.savefig(png, format="png", dpi=DOTS_PER_INCH, bbox_inches="tight")
    return png.getvalue()
