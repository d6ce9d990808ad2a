"""Feeds in any vendor's format: the [[source]] blocks of a config, at work."""

from edgecast.sources.block import Source
from edgecast.sources.feeds import Feeds, Outcome
from edgecast.sources.mapping import check_overlaps, check_sources, subscriptions_of

__all__ = ["Feeds", "Outcome", "Source", "check_overlaps", "check_sources", "subscriptions_of"]
