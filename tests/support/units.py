"""The messages of made-up units."""

from tests.support.daemon import T0, stamp

NOW = T0 + 310  # just after the interval at T0 has closed


def status(site, now=NOW, faults=(), size=4, **keys):
    """A healthy unit's, as (topic, payload), but for the `faults` of its first detectors and the `keys`."""
    states = [*faults, *["ok"] * size][:size]
    origin = stamp(now - now % 300 - 300)
    return f"edgecast/{site}/status", {
        "schema": 1,
        "site": site,
        "state": "online",
        "version": "0.1.0",
        "model": "0cb04f83b21e",
        "time": stamp(now),
        "uptime": 86400,
        "interval": 300,
        "origin": origin,
        "data_age": 5,
        "clock": {"mode": "system", "trusted": True, "offset": 3},
        "problems": {},
        "detector_count": size,
        "detectors": {f"d{n}": {"state": s, "last": origin, "skill": 0.27} for n, s in enumerate(states)},
        "accuracy": {"count": {"mae": 4.8, "skill_last": 0.27, "skill_weekly": 0.12, "coverage": 0.8}},
        "accepted": 1000,
        "rejected": {},
        "backlog": {"messages": 0, "dropped": 0},
        "disk": {"database_mb": 5.2, "free_mb": 11873, "unsaved": 0, "lost": 0},
        "links": {"broker": {"url": "mqtt://127.0.0.1:1883", "connected": True, "protocol": "5"}},
        **keys,
    }


def will(site):
    return f"edgecast/{site}/status", {"schema": 1, "site": site, "state": "lost"}


def forecast(site, detector, origin=T0, value=43.1, **keys):
    step = {
        "horizon": 1,
        "start": stamp(origin + 300),
        "value": value,
        "low": 0.8 * value,
        "high": 1.2 * value,
    }
    return f"edgecast/{site}/forecast/{detector}/{keys.get('quantity', 'count')}", {
        "schema": 1,
        "site": site,
        "detector": detector,
        "quantity": "count",
        "interval": 300,
        "origin": stamp(origin),
        "observed": 41,
        "quality": "ok",
        "forecasts": [step],
        **keys,
    }
