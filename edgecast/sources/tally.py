from edgecast.sources.aggregator import SHORT_GAP as SHORT_GAP  # TEMPORARY
