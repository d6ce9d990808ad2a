"""Numerics on arrays, one method a file. Nothing here knows a detector or a clock."""

from edgecast.models.aldkrls import ALDKRLS
from edgecast.models.fbkrls import FBKRLS
from edgecast.models.klms import KLMS

__all__ = ["ALDKRLS", "FBKRLS", "KLMS"]
