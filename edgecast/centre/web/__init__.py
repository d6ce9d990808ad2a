"""The centre's read-only page, its JSON and CSV, and its metrics (extra: centre)."""
