"""A site's report: its log or a replay, taken a chunk at a time, summed up, and written as one page."""
