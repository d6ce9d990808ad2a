"""Fitting the trees: examples from the engine, LightGBM, and the export."""
