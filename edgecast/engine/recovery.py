"""Bringing the models up to date: exactly from the journal, or else from the readings in the log."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby, islice

from edgecast.engine.durations import DAY
from edgecast.engine.grid import edge_before
from edgecast.engine.intake.binning import bin_of_readings, unlearned, with_trends
from edgecast.engine.intake.flags import flagged
from edgecast.engine.intake.log import Log
from edgecast.engine.intake.regrid import late_values, regridded
from edgecast.engine.journal import Sealed, entries_after
from edgecast.engine.model import Model
from edgecast.engine.records import Bin, Reading, ValuesByStart
from edgecast.engine.series_models import SeriesModels
from edgecast.engine.settings import Settings
from edgecast.engine.snapshot import Snapshot

# The profile gets all its weeks. The models and bands forget within this many intervals, and cost the most.
REPLAYED = 3000
SHARES_AT_ONCE = 12  # intervals


def restore(
    models: SeriesModels,
    snapshot: Snapshot | None,
    journal: Mapping[int, bytes],
    until: int | None,
    progress: Callable[[], None],
) -> tuple[int, bool]:
    """The snapshot, and the journal after it up to the serial number `until`, if that is known.

    Returns the snapshot's serial number, and whether the models are now exactly as they were.
    """
    restored = snapshot is not None and "serial" in snapshot and models.restore(snapshot)
    serial = int(snapshot["serial"]) if snapshot and restored else 0
    most = None if until is None else max(until - serial, 0)
    # They are decoded twice, since a day's entries at once would set the daemon's peak memory.
    exact = serial + sum(1 for _ in islice(entries_after(serial, journal), most)) == until
    # Without a snapshot, a journal that is not whole may be from another interval.
    for entry in islice(entries_after(serial, journal), most if exact or restored else 0):
        progress()
        if isinstance(entry, Sealed):
            models.learn(models.observe(entry.origin, entry.values))
        else:
            models.learn_late(entry.values)
    return serial, exact


def learn_from_log(models: SeriesModels, log: Log, settings: Settings, until: int) -> Iterator[None]:
    """Learn the intervals that follow those learned, up to `until`, as if their readings had been on time.

    It pauses after each interval.
    """
    interval = settings.interval
    after = max(models.learned_until + interval - 1, until - settings.days_kept * DAY + interval - 1)
    shares: ValuesByStart = {}
    for start, bins in regridded(log.bins(after, until + interval - 1), settings):
        if len(shares) >= SHARES_AT_ONCE and max(shares) < start:
            models.learn_late(shares)
            shares = {}
        for bin_ in bins:
            if bin_.qualities[0] == "wrong_period":
                for covered, values in late_values(bin_):
                    shares.setdefault(min(covered, until), {})[bin_.detector] = values
        observation = models.observe(start, {bin_.detector: with_trends(bin_) for bin_ in bins})
        models.learn(observation, forecast=start > until - REPLAYED * interval)
        yield
    models.learn_late(shares)


def flagged_bins(readings: Iterable[Reading], settings: Settings) -> Iterator[Bin]:
    """History as a unit would have logged it. The readings are in order, and their periods fit the grid."""
    models, interval = SeriesModels(settings, Model.blank(), None), settings.interval
    for start, group in groupby(
        readings, lambda reading: edge_before(reading.start, interval, settings.phase)
    ):
        parts = defaultdict(list)
        for reading in group:
            parts[reading.detector].append(reading)
        bins = [bin_of_readings(own, start, interval) for own in parts.values()]
        bins = [unlearned(b, "out_of_service") if b.detector in settings.out_of_service else b for b in bins]
        observation = models.observe(start, {bin_.detector: bin_.fed for bin_ in bins})
        flags = models.flags(observation.check.flags) if observation else {}
        yield from (flagged(bin_, flags[bin_.detector]) if bin_.detector in flags else bin_ for bin_ in bins)
        models.learn(observation, forecast=False)
