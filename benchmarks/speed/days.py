"""What days at a site of 16 detectors cost the card and the uplink."""

import tempfile
from functools import cache
from pathlib import Path

from benchmarks.speed.inputs import PLAN
from benchmarks.speed.processes import answer_of
from benchmarks.speed.table import Line, megabytes
from tests.support.broker import Broker
from tests.support.daemon import Daemon
from tests.support.feeds import FRIGATE

GAPS = {0: "together", **{gap: f"{gap} s apart" for gap in (3, 6, 15, 18)}, "random": "at random moments"}


def writes(folder):
    for what, day in zip(GAPS.values(), _days(folder, "readings", *GAPS), strict=True):
        yield _within(f"A day, readings {what}", day["written"], 25)
    for gap, day in zip((0, "random"), _days(folder, "readings", 0, "random", plan=PLAN), strict=True):
        yield _within(f"With 2 groups and 2 alerts, {GAPS[gap]}", day["written"], 25)
    (day,) = _days(folder, "vehicles")
    yield _within("A day, 173,000 vehicle events", day["written"], 100)


def uplink(folder):
    day = _days(folder, "readings", *GAPS)[0]
    yield _within("30 days, both directions of the socket", 30 * day["carried"], 100)
    (day,) = _days(folder, "readings", 0, batch=True)
    yield _within("The same with `batch = true`", 30 * day["carried"], 20)


def _within(what, size, limit):
    assert size, "nothing was counted; is TMPDIR on a real disk?"
    return Line(what, megabytes(size), target=f"{limit} MB", met=size <= limit * 1e6)


@cache
def _days(folder, kind, *gaps, batch=False, plan=""):
    folder = Path(tempfile.mkdtemp(dir=folder))
    with Broker(folder) as broker:
        keys = {"clock": "system", "retention_days": 1, "batch": batch, "centre": {"url": broker.url}}
        daemon = Daemon(folder, broker.url, extra=FRIGATE * (kind == "vehicles") + plan, **keys)
        return answer_of("fast_forward", daemon.config, kind, *gaps)
