"""Print the sample's travel times as if they were of the last five weeks: python examples/recent_history.py

A unit forecasts from recent history only. The rows move by whole weeks, so each keeps its weekday, and the
links are named link-1 to link-3.
"""

import csv
from datetime import UTC, datetime, timedelta
from pathlib import Path

WEEK = timedelta(weeks=1)

with (Path(__file__).parents[1] / "sample_data" / "travel_times.csv").open() as file:
    header, *rows = csv.reader(file)
links = sorted({link for _, link, _ in rows})
yesterday = datetime.now(UTC).replace(tzinfo=None) - timedelta(days=1)
shift = (yesterday - datetime.fromisoformat(rows[-1][0])) // WEEK * WEEK

print(*header, sep=",")
for time, link, seconds in rows:
    print(
        (datetime.fromisoformat(time) + shift).isoformat(), f"link-{links.index(link) + 1}", seconds, sep=","
    )
