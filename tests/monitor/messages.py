"""The alerts of made-up units."""

from tests.support.daemon import T0, stamp


def alert(site, name="slow", **keys):
    """An expected one, as (topic, payload), but for the `keys`."""
    return f"edgecast/{site}/alert/{name}", {
        "schema": 1,
        "site": site,
        "name": name,
        "state": "expected",
        "time": stamp(T0 + 300),
        "since": stamp(T0 + 300),
        "detector": "a6",
        "quantity": "travel_time",
        "observed": 540,
        "usual": 410.5,
        "above": 600,
        "chance": 0.72,
        "expected_at": stamp(T0 + 900),
        "chances": [{"horizon": 3, "start": stamp(T0 + 900), "chance": 0.72}],
        **keys,
    }
