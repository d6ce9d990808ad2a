"""Bringing the models up to date: exactly from the journal, or else from the readings in the log."""

from collections.abc import Callable, Iterable

from edgecast.engine.durations import DAY
from edgecast.engine.intake.log import Log
from edgecast.engine.intake.regrid import late_values, regridded
from edgecast.engine.journal import Entry, Sealed
from edgecast.engine.records import ValuesByStart
from edgecast.engine.roster import Roster
from edgecast.engine.settings import Settings

# The profile gets all its weeks. The models and bands forget within this many intervals, and cost the most.
REPLAYED = 3000
SHARES_AT_ONCE = 12  # intervals


def replay_journal(roster: Roster, entries: Iterable[Entry], progress: Callable[[], None]) -> None:
    for entry in entries:
        progress()
        if isinstance(entry, Sealed):
            roster.learn(roster.look(entry.origin, entry.values))
        else:
            roster.learn_late(entry.values)


def learn_from_log(roster: Roster, log: Log, settings: Settings, until: int) -> None:
    """Learn the intervals that follow those learned, up to `until`, as if their readings had been on time."""
    interval = settings.interval
    after = max(roster.learned_until + interval - 1, until - settings.days_kept * DAY + interval - 1)
    shares: ValuesByStart = {}
    for start, bins in regridded(log.bins(after, until + interval - 1), settings):
        if len(shares) >= SHARES_AT_ONCE and max(shares) < start:
            roster.learn_late(shares)
            shares = {}
        for bin_ in bins:
            if bin_.qualities[0] == "wrong_period":
                for covered, values in late_values(bin_):
                    shares.setdefault(min(covered, until), {})[bin_.detector] = values
        sighting = roster.look(start, {bin_.detector: bin_.fed for bin_ in bins})
        roster.learn(sighting, forecast=start > until - REPLAYED * interval)
    roster.learn_late(shares)
