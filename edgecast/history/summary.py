"""What an import took, what it left and why, and which ids it matched."""

from collections.abc import Iterator
from math import inf

from edgecast.config import Config
from edgecast.engine.durations import DAY
from edgecast.history.importer import Imported
from edgecast.monitor.sizing import size_of
from edgecast.text import counted, listed, printable, utc_stamp

NAMES_SHOWN = 20
_ADVICE = "  If a detector sends under another id, move its history with `edgecast rename OLD NEW`."
_WHY_LEFT = {
    "same": "already in the log",
    "other_value": "the unit logged another value itself, which stays",
    "other_interval": "the log has that time in intervals of another length; if those were imported, "
    "`edgecast forget --imported` deletes them",
    "future": "not over yet by this unit's clock; check the clock, and the zone of the stamps",
    "damaged": "damaged in the file",
}


def summary_of(result: Imported, config: Config) -> Iterator[str]:
    rows = result.intervals
    taken = counted(rows["taken"] + rows["corrected"], "interval")
    yield f"Took {taken}" + (f" and {counted(result.forecasts, 'forecast')}." if result.forecasts else ".")
    if rows["corrected"]:
        yield f"  In {rows['corrected']:,} of them, another value from an earlier import was replaced."
    yield from (f"Left {rows[outcome]:,}: {why}." for outcome, why in _WHY_LEFT.items() if rows[outcome])
    if result.first <= result.last:
        yield f"The history runs from {utc_stamp(result.first)} to {utc_stamp(result.last)}."
    yield from map(printable, _matches(result))
    if unused := result.detectors & config.settings().out_of_service:
        yield printable(f"Out of service, so their exports are not learned from: {_names(unused)}.")
    if config.clock == "data" and result.last > (result.before.site_time or inf) + DAY:
        yield "The history ends after the unit's last reading, so the site's time has moved to its end."
    present = max(result.last, result.before.site_time or 0, result.before.wall * (config.clock == "system"))
    kept = size_of(config, len(result.detectors.union(result.before.live)) or 1).reading_days
    if result.first < present - kept * DAY:
        key = "retention_days" if kept == config.retention_days else "max_database_mb"
        yield f"Warning: what is older than {kept:.0f} days will be deleted; raise `{key}` to keep it."
    if result.first <= result.last < present - (days := config.settings().days_kept) * DAY:
        yield f"Warning: forecasts use the last {days} days, and all of this history is older."


def _matches(result: Imported) -> Iterator[str]:
    live = set(result.before.live)
    if not live:
        yield f"No detector has reported yet. The history has these ids: {_names(result.detectors)}."
        yield _ADVICE
        return
    yield f"Matched live detectors: {_names(result.detectors & live) or 'none'}."
    if unmatched := result.detectors - live:
        yield f"Warning: these ids match no live detector: {_names(unmatched)}."
        yield _ADVICE
    if without := live - result.detectors:
        yield f"Live detectors that are not in these files: {_names(without)}."


def _names(detectors: set[str]) -> str:
    return listed(sorted(detectors), NAMES_SHOWN)
