"""Feeds in any vendor's format: the [[source]] blocks of a config, at work."""

from edgecast.formats.sources.block import Source
from edgecast.formats.sources.feeds import Feeds, Outcome
from edgecast.formats.sources.mapping import check_sources

__all__ = ["Feeds", "Outcome", "Source", "check_sources"]
