"""A site's report: its log or a replay, taken a stretch at a time, summed up, and written as one page."""
