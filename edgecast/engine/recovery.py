"""Bringing the models up to date: exactly from the journal, or else from the readings in the log."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby, islice, starmap
from typing import cast

from msgspec.structs import replace

from edgecast.engine.durations import DAY
from edgecast.engine.grid import edge_before
from edgecast.engine.intake.binning import bin_of_readings, reading_of, unlearned, values_of, with_trends
from edgecast.engine.intake.flags import flagged
from edgecast.engine.intake.log import Log
from edgecast.engine.intake.regrid import late_values, regridded
from edgecast.engine.journal import Late, Sealed, entries_after
from edgecast.engine.model import Model
from edgecast.engine.observe.faults import FLAGS
from edgecast.engine.records import Bin, Binned, Reading, Values, ValuesByStart
from edgecast.engine.series_models import SeriesModels
from edgecast.engine.settings import Settings
from edgecast.engine.snapshot import Snapshot

# The profile gets all its weeks. The models and bands forget within this many intervals, and cost the most.
REPLAYED = 3000
# At a start, these few give forecasts within about 2% of that, while all are learned aside.
REPLAYED_FIRST = 400
MOST_SERIES_ASIDE = 64  # a larger site cannot spare the memory unasked
JOURNAL_RUN = 4  # intervals; longer runs would set the daemon's peak memory
SHARES_AT_ONCE = 12  # intervals
_FAULTS = frozenset(FLAGS[1:])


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
    entries = islice(entries_after(serial, journal), most if exact or restored else 0)
    for kind, alike in groupby(entries, type):
        if kind is Late:
            for entry in cast(Iterator[Late], alike):
                progress()
                models.learn_late(entry.values)
            continue
        sealed = (Binned(entry.origin, entry.values, {}) for entry in cast(Iterator[Sealed], alike))
        for run in models.runs(sealed, JOURNAL_RUN):
            progress()
            models.learn(models.observe(run))
            models.queue.flush()
    return serial, exact


def learn_from_log(
    models: SeriesModels, log: Log, settings: Settings, until: int, replayed: int = REPLAYED
) -> Iterator[None]:
    """Learn the intervals that follow those learned, up to `until`, as if their readings had been on time.

    It pauses after each run of intervals.
    """
    interval = settings.interval
    after = max(models.learned_until + interval - 1, until - settings.days_kept * DAY + interval - 1)
    shares: ValuesByStart = {}
    recent = max(after, until - replayed * interval + interval - 1)
    # What was found faulty when it was logged stays so, unless it is judged again.
    judged = map(_without_faults, log.bins(after, recent))
    for is_recent, bins in (False, judged), (True, log.bins(recent, until + interval - 1)):
        for run in models.runs(starmap(_binned, regridded(bins, settings))):
            for bin_ in (bin_ for one in run for bin_ in one.bins.values()):
                if bin_.qualities[0] == "wrong_period":
                    for covered, values in late_values(bin_):
                        shares.setdefault(min(covered, until), {})[bin_.detector] = values
            models.plan.is_partly_learned |= not is_recent and replayed < REPLAYED
            if is_recent or shares or models.observer.effects.free_intervals(run[0].origin, 1) < 1:
                models.learn(models.observe(run), forecast=is_recent)
            else:
                models.take_as_history(run)
            if len(past := [start for start in shares if start <= run[-1].origin]) >= SHARES_AT_ONCE:
                models.learn_late({start: shares.pop(start) for start in past})
            yield
    models.learn_late(shares)


def _without_faults(bin_: Bin) -> Bin:
    if _FAULTS.isdisjoint(bin_.qualities):
        return bin_
    good = [quality not in _FAULTS for quality in bin_.qualities]

    def kept(values: Values) -> Values:
        return tuple(value if is_good else None for value, is_good in zip(values, good, strict=True))

    parts = (reading_of(p.detector, p.start, kept(values_of(p)), p.period, p.partial) for p in bin_.parts)
    return replace(bin_, values=kept(bin_.values), fed=kept(bin_.fed), parts=tuple(parts))


def flagged_bins(readings: Iterable[Reading], settings: Settings) -> Iterator[Bin]:
    """History as a unit would have logged it. The readings are in order, and their periods fit the grid."""
    models = SeriesModels(settings, Model.blank(), None)
    for run in models.runs(_in_bins(readings, settings)):
        update = models.observe(run)
        for at, one in enumerate(run):
            flags = models.rows.flags(update.observation.flags[at]) if update else {}
            yield from (
                flagged(bin_, flags[name]) if name in flags else bin_ for name, bin_ in one.bins.items()
            )
        models.learn(update, forecast=False)


def _in_bins(readings: Iterable[Reading], settings: Settings) -> Iterator[Binned]:
    interval = settings.interval
    for start, group in groupby(readings, lambda one: edge_before(one.start, interval, settings.phase)):
        parts = defaultdict(list)
        for reading in group:
            parts[reading.detector].append(reading)
        bins = [bin_of_readings(own, start, interval) for own in parts.values()]
        bins = [unlearned(b, "out_of_service") if b.detector in settings.out_of_service else b for b in bins]
        yield _binned(start, bins)


def _binned(start: int, bins: list[Bin]) -> Binned:
    return Binned(
        start, {one.detector: with_trends(one) for one in bins}, {one.detector: one for one in bins}
    )
