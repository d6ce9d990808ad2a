"""Each closed interval against the past, one at a time and with no model."""
