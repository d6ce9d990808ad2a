"""Time zones and public holidays, from the names that users give them."""

from collections.abc import Container
from datetime import date, datetime, tzinfo
from difflib import get_close_matches
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from edgecast.engine.settings import offsets_of
from edgecast.errors import UsageError


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        known = {zone.casefold(): zone for zone in available_timezones()}
    wanted = name.strip().casefold()
    if wanted in known:
        return ZoneInfo(known[wanted])
    near = get_close_matches(wanted, known, n=1)
    hint = f"did you mean {known[near[0]]!r}?" if near else "use a name such as 'Europe/Berlin'"
    raise UsageError(f"unknown time zone {name!r}; {hint}")


def holidays_of(region: str | None) -> Container[date]:
    """A country code, with or without a subdivision: `DK`, `DE-NW`."""
    if not region:
        return frozenset()
    import holidays

    country, _, subdivision = region.strip().upper().partition("-")
    try:
        days: holidays.HolidayBase = holidays.country_holidays(country)
    except NotImplementedError:
        raise UsageError(
            f"no public holidays are known for {region!r}; use a country code such as 'DK' or 'DE-NW'"
        ) from None
    if not subdivision:
        return days
    codes = {code.upper(): code for code in days.subdivisions}
    if subdivision not in codes:
        raise UsageError(f"unknown region {region!r}; {country} has: {', '.join(codes) or 'no subdivisions'}")
    return holidays.country_holidays(country, subdiv=codes[subdivision])


def grid_phase(zone: tzinfo, interval: int) -> int:
    """Where intervals start, so that they follow the zone's clock where that is off the UTC hour."""
    # A fixed date, because the grid of a running site must never move.
    offset = offsets_of(zone)(int(datetime(2026, 1, 15, tzinfo=zone).timestamp()))
    return -offset % 3600 % interval if 3600 % interval == 0 else 0
