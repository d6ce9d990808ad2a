"""Readings into intervals: which one a reading is in, whether its stamp is believed, when one closes."""
