"""What the learned state costs: to rebuild it, to hold it, and to save it."""

import sqlite3
import time
from contextlib import closing

import numpy as np

from benchmarks.speed import first_release
from benchmarks.speed.daemon import Subscriber, site
from benchmarks.speed.inputs import A_DAY, detectors
from benchmarks.speed.processes import UNIT_EDGECAST, run
from benchmarks.speed.table import Line, faster, megabytes
from edgecast.store.snapshot import SNAPSHOT_FILE
from tests.support.daemon import SITE, T0, Daemon, reading, stamp

LOGGED_DAYS, MOST, SAMPLED = 28, 256, 4  # and detectors
MINUTES_A_DAY = 1440


def start(folder):
    counts = _road((LOGGED_DAYS + 2) * A_DAY, 16, 300)[0]
    (ours, error), (theirs, their_error) = (
        _start(folder, counts, command) for command in ([UNIT_EDGECAST], first_release.command(folder))
    )
    yield faster("No snapshot, 16 detectors: to the first forecast", ours, first_release.NAME, theirs, 5)
    peer, ratio = f"{first_release.NAME}: {their_error:.3f}", error / their_error
    yield Line("Mean error of the next two days", f"{error:.3f}", peer, ratio, "at most 1.01×", ratio <= 1.01)


def _start(folder, counts, command):
    names, logged = detectors(counts.shape[1]), LOGGED_DAYS * A_DAY
    with (
        site(folder, command=command) as (broker, daemon),
        Subscriber(broker, f"edgecast/{SITE}/forecast/{names[-1]}/count") as client,
    ):

        def messages(at):
            return [
                reading(name, T0 + 300 * at, count) for name, count in zip(names, counts[at], strict=True)
            ]

        daemon.stop()
        _fill_log(daemon.database, names, counts[: logged - 3].tolist())
        daemon.start()
        for at in range(logged - 3, logged):
            client.send(messages(at))
        daemon.stop()
        (daemon.state / SNAPSHOT_FILE).unlink()
        client.publish_all(messages(logged))  # the broker holds them
        began = time.perf_counter()
        daemon.start(online=False)
        seconds = client.arrival() - began
        for at in range(logged + 1, len(counts)):
            client.send(messages(at))
        daemon.stop()
        ((points, error),) = daemon.query(
            """SELECT count(*), avg(abs(forecast.value / 1000.0 - count)) FROM forecast
            JOIN bin ON bin.start = origin + 300 * horizon AND bin.detector = forecast.detector
            WHERE origin >= ?""",
            T0 + 300 * logged,
        )
    assert points > 4 * len(names) * (len(counts) - logged)
    return seconds, error


def _fill_log(path, names, counts):
    """In the columns that every release has. Without a cursor, the daemon goes on where the log ends."""
    with closing(sqlite3.connect(path)) as db, db:
        ids = [db.execute("INSERT INTO name (text) VALUES (?)", (name,)).lastrowid for name in names]
        rows = (
            (T0 + 300 * at, *pair) for at, row in enumerate(counts) for pair in zip(ids, row, strict=True)
        )
        db.executemany("INSERT INTO bin (start, detector, interval, count) VALUES (?, ?, 300, ?)", rows)
        db.execute("DELETE FROM state WHERE key = 'cursor'")


def large(folder):
    for what, limit, quantities in (
        ("counts", 130e6, ["count"]),
        ("with travel times", 220e6, ["count", "travel_time"]),
    ):
        keys = {"interval": 60, "max_detectors": MOST + 1, "quantities": quantities}
        peak, _ = _one_more_joins(folder, [UNIT_EDGECAST], keys)
        their_peak, theirs = _one_more_joins(folder, first_release.command(folder), keys)
        what, peer = f"{MOST} detectors at 60 s, {what}", f"{first_release.NAME}: {megabytes(their_peak)}"
        target = f"{limit / 1e6:.0f} MB"
        yield Line(f"{what}: peak memory", megabytes(peak), peer, peak / their_peak, target, peak <= limit)
        ours, peer = _full_snapshot(folder, keys), f"{first_release.NAME}: {megabytes(theirs)}"
        yield Line(f"{what}: snapshot", megabytes(ours), peer, ours / theirs, "a third", 3 * ours <= theirs)


def _one_more_joins(folder, command, keys):
    """The peak memory, and the size of the snapshot. A day without readings brings the daily snapshot."""
    names, minutes = detectors(MOST + 1), [*range(100), *range(MINUTES_A_DAY + 100, MINUTES_A_DAY + 110)]
    road = _road(len(minutes), len(names), 60)[: len(keys["quantities"])]
    with (
        site(folder, command=command, **keys) as (broker, daemon),
        Subscriber(broker, f"edgecast/{SITE}/forecast/{names[0]}/count") as client,
    ):
        for at, minute in enumerate(minutes):
            rows = zip(names[: MOST + (minute >= minutes[-5])], road[:, at].T.tolist(), strict=False)
            values = ((name, dict(zip(keys["quantities"], row, strict=True))) for name, row in rows)
            client.send([reading(name, T0 + 60 * minute, **own) for name, own in values])
        assert daemon.query("SELECT count(DISTINCT detector) FROM forecast") == [(MOST + 1,)]
        return daemon.peak_memory(), (daemon.state / SNAPSHOT_FILE).stat().st_size


def _full_snapshot(folder, keys):
    """It is compressed, so it needs all its weeks of history. Those of a few detectors are scaled up."""
    quantities = keys["quantities"]
    unit = Daemon(folder / f"full-{len(quantities)}", "mqtt://127.0.0.1:1", **keys)
    road = _road(43 * MINUTES_A_DAY, SAMPLED, 60)[: len(quantities)].transpose(1, 2, 0).tolist()
    with (export := unit.folder / "history.csv").open("w") as file:
        print("time", "detector", *quantities, sep=",", file=file)
        for minute, rows in enumerate(road):
            start = stamp(T0 + 60 * minute)
            for name, row in zip(detectors(SAMPLED), rows, strict=True):
                print(start, name, *row, sep=",", file=file)
    run(UNIT_EDGECAST, "import", export, "--config", unit.config)
    return (unit.state / SNAPSHOT_FILE).stat().st_size * MOST / SAMPLED


def _road(intervals, size, interval):
    """Counts and travel times, as (quantity, interval, detector): a daily wave, slow swings and noise."""
    random, hours = np.random.default_rng(0), np.arange(intervals)[:, None] * interval / 3600
    swings = np.convolve(random.normal(size=intervals + 99), 0.95 ** np.arange(100), "valid")[:, None]
    load = (1 - 0.8 * np.cos(hours * np.pi / 12)) * np.exp(0.03 * swings) * np.linspace(1, 2, size)
    times = (60 + 5 * load**2) * random.lognormal(0, 0.05, load.shape)
    return np.array([random.poisson(0.15 * interval * load), times.round(1)])
