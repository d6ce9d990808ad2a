"""Observed intervals into forecasts, a run of them at a time."""
