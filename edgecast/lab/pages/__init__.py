"""Self-contained HTML pages: one shell, one style, and figures that need no other file."""

from edgecast.lab.pages.figures import COLOURS, INK, MUTED, embed, figure
from edgecast.lab.pages.page import render

__all__ = ["COLOURS", "INK", "MUTED", "embed", "figure", "render"]
