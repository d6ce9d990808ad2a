"""Readings and moments in, bins and forecasts out. No file, socket, thread or clock."""
