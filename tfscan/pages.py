"""A report as one HTML file, which loads nothing else and runs no script."""

import base64
from collections.abc import Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from tfscan.pictures import figure_bytes
from tfscan.text import printable


def render_page(folder: str, pictures: Mapping[str, Figure], **facts: object) -> str:
    """From the page.html in a folder of the package."""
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
