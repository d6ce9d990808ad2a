"""Time zones and public holidays, from the names that users give them."""

from collections import Counter
from collections.abc import Container
from datetime import date, datetime, tzinfo
from difflib import get_close_matches
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from edgecast.engine.durations import HOUR
from edgecast.engine.settings import WEEKEND, offsets_of
from edgecast.errors import UsageError

_MOST_OF_ONE_NAME = 40  # days in a year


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


class Holidays(Container[date]):
    """A region's public holidays as plain dates. It needs the library only for a year that is new to it."""

    def __init__(self, country: str, subdivision: str | None, weekend: tuple[int, ...]) -> None:
        self._country, self._subdivision, self.weekend = country, subdivision, weekend
        self._years: dict[int, frozenset[date]] = {}

    def __contains__(self, day: object) -> bool:
        return isinstance(day, date) and day in self.of_year(day.year)

    def of_year(self, year: int) -> frozenset[date]:
        if year not in self._years:
            import holidays

            days = holidays.country_holidays(self._country, self._subdivision, year)
            # Older versions list each Swedish Sunday. It is a weekend day, unless it has another name too.
            weekly = {name for name, times in Counter(days.values()).items() if times > _MOST_OF_ONE_NAME}
            self._years[year] = frozenset(day for day, name in days.items() if name not in weekly)
        return self._years[year]


@cache
def holidays_of(region: str | None) -> Container[date]:
    """A country code, with or without a subdivision: `DK`, `DE-NW`."""
    if not region:
        return frozenset()
    import holidays

    country, _, subdivision = region.strip().upper().partition("-")
    try:
        codes = {code.upper(): code for code in holidays.country_holidays(country).subdivisions}
    except NotImplementedError:
        raise UsageError(
            f"no public holidays are known for {region!r}; use a country code such as 'DK' or 'DE-NW'"
        ) from None
    if subdivision and subdivision not in codes:
        raise UsageError(f"unknown region {region!r}; {country} has: {', '.join(codes) or 'no subdivisions'}")
    weekend = holidays.country_holidays(country, codes.get(subdivision)).weekend
    return Holidays(country, codes.get(subdivision), tuple(sorted(weekend)))


def weekend_of(holidays: Container[date]) -> tuple[int, ...]:
    """That of the region which they are from."""
    return holidays.weekend if isinstance(holidays, Holidays) else WEEKEND


def is_workday(day: date, holidays: Container[date]) -> bool:
    return day.weekday() not in weekend_of(holidays) and day not in holidays


def grid_phase(zone: tzinfo, interval: int) -> int:
    """Where intervals start, so that they follow the zone's clock where that is off the UTC hour."""
    # A fixed date, because the grid of a running site must never move.
    offset = offsets_of(zone)(int(datetime(2026, 1, 15, tzinfo=zone).timestamp()))
    return -offset % HOUR % interval if HOUR % interval == 0 else 0
