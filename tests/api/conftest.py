import json
from types import SimpleNamespace

import pandas as pd
import pytest

from tests.support.command import invoke
from tests.support.roads import HOUR, counts

CONFIG = """site = "s"
timezone = "Europe/Berlin"
interval = 1800
horizons = [1, 3]
aliases = { d1 = "d1-south" }
group = [{ name = "both", members = ["d0", "d1-south"] }]
alert = [{ name = "busy", detector = "both", quantity = "count", above = 500 }]
event = [{ name = "fair", start = 2026-10-24T15:00:00, end = 2026-10-24T17:00:00 }]
"""


@pytest.fixture(scope="session")
def replayed(tmp_path_factory):
    """Two days over the autumn change, with gaps and a late newcomer, and what the command makes of them."""
    folder = tmp_path_factory.mktemp("replayed")
    first = int(pd.Timestamp("2026-10-24T00:00Z").timestamp())
    rows = [
        (one.start, one.detector, None if n % 23 == 5 else one.count)
        for n, one in enumerate(counts(2, 1800, (1200, 700, 300), first))
        if not 9 < (one.start - first) / HOUR < 12 and (one.detector != "d2" or n > 30)
    ]
    frame = pd.DataFrame(rows, columns=["time", "detector", "count"])
    frame["time"] = pd.to_datetime(frame["time"], unit="s", utc=True).dt.tz_convert("Europe/Berlin")
    frame.to_csv(folder / "in.csv", index=False)
    (config := folder / "site.toml").write_text(CONFIG)
    files = {name: folder / name for name in ("out", "alerts", "chances")}
    words = [word for name, path in files.items() for word in (f"--{name}", path)]
    done = invoke(
        "replay", folder / "in.csv", "--config", config, "--json", "--score-from=2026-10-25", *words
    )
    written = {
        name: pd.read_csv(path, parse_dates=["time" if name == "alerts" else "start"])
        for name, path in files.items()
    }
    tables = {name: list(table.itertuples(index=False, name=None)) for name, table in written.items()}
    assert all(tables.values())
    return SimpleNamespace(frame=frame, config=config, card=json.loads(done.stdout), **tables)
