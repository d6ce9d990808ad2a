"""Workstation tools: replay, train, compare, report and the demo."""
