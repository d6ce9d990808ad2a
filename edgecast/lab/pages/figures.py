"""Matplotlib figures in the pages' style, embedded as SVG images."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

INK, MUTED = "#1f2933", "#8793a1"
# Okabe and Ito's palette, which colour-blind readers can tell apart. The first is edgecast's own.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
WIDTH = 10.0  # inches; fills the page's column
STYLE: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "date.converter": "concise",
    "font.size": 9,
    "grid.color": "#e8ecf0",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "svg.fonttype": "none",
    "svg.hashsalt": "edgecast",
    "text.color": INK,
    "text.parse_math": False,  # a detector id may hold dollar signs
    "xtick.color": INK,
    "ytick.color": INK,
}


@contextmanager
def figure(height: float) -> Iterator[Figure]:
    """A page-wide figure, `height` inches high. Draw and embed it inside the block."""
    with matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        yield Figure(figsize=(WIDTH, height), layout="constrained")


def embed(fig: Figure, caption: str) -> Markup:
    """The figure and its caption, for a template."""
    svg = io.BytesIO()
    fig.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Markup(
        '<figure><img alt="{0}" src="data:image/svg+xml;base64,{1}"><figcaption>{0}</figcaption></figure>'
    ).format(caption, base64.b64encode(svg.getvalue()).decode())
