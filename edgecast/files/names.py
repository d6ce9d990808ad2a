"""What column names mean. Patterns apply to `plain` names."""

import re
from functools import lru_cache


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """Lower-case words, so that `vehicleCount`, `VEHICLE_COUNT` and ` Vehicle count` are one name."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("%", " percent ").replace("/", " per ")
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def squeezed(name: str) -> str:
    return plain(name).replace(" ", "")


def _has(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b")


TIME = _has(
    r"time|date|date ?time|time ?stamp|(?:start|end)(?:time|date)?|stamp|ts|epoch|unix(?:time)?|day|hour|year"
    r"|from|begin|interval|period|minutes|datum|zeit|uhrzeit|zeitstempel|stunde|heure|fecha|hora|tijd"
)
PLAIN_TIME = re.compile(r"time|date|date ?time|time ?stamp|ts|epoch|unix ?time|datum|zeit|uhrzeit")
START = _has(r"start(?:time|date)?|from|begin|beginning|von")
END = _has(r"end(?:time|date)?|ending|to|until|bis|ende")
UTC = _has(r"utc|gmt")
HOUR = re.compile(
    r"(?:local |start |end )?"
    r"(?:time|hour|hr|hh ?mm|uhrzeit|zeit|stunde|heure|hora|ora|tijd|tid|klokkeslæt|klokkeslett|aika|klo)"
    r"(?: ending| of day)?"
)
ROW_NUMBER = re.compile(r"|unnamed \d+|index|row|no|nr|id")
CALENDAR = re.compile(r"year|month|week|day|weekday|day of week|hour|minute|holiday|day type(?: id)?")

# An id joins one column of each kind, in this order.
ID_KINDS = {
    "site": r"site|station|scats|scats site|intersection|junction|device|signal|tmu|zählstelle",
    "place": r"location|approach",
    "detector": r"detector|det|detektor|sensor|loop|counter|channel|link|segment|report(?= id)",
    "direction": r"direction|dir|richtung|movement",
    "lane": r"lane|spur",
}
_ID_PATTERNS = {
    kind: re.compile(
        rf"(?:(?!total|day|percent|of)\w+ )?(?:{words}) ?(?:id|number|no|nr|num|code|(?P<name>name))?"
    )
    for kind, words in ID_KINDS.items()
}
PLACE = re.compile(rf"(?!scats|nb )\w+ (?:{'|'.join(ID_KINDS.values())})")


def id_kind(name: str) -> tuple[str, bool] | None:
    """Which part of a detector's id the column is, and whether it is a label rather than a key."""
    for kind, pattern in _ID_PATTERNS.items():
        if match := pattern.fullmatch(plain(name)):
            return kind, bool(match["name"])
    return None


_QUANTITY_WORDS = {
    "travel_time": r"travel ?times?|journey ?time|reisezeit|fahrzeit",
    "speed": r"speed|geschwindigkeit",
    "occupancy": r"occupancy|occ|belegung",
    "count": r"counts?|flow|volume|vol|vehicles|veh|vph|intensity|anzahl|kfz|débit|intensidad|intensiteit",
}
_QUANTITY = {quantity: _has(words) for quantity, words in _QUANTITY_WORDS.items()}
# Words that leave a column the measurement of all traffic, rather than of a lane or a class.
_NEUTRAL = _has(
    r"total|all|traffic|vehicles?|veh|carriageway|avg|average|mean|fused|value|observed|measured|of|in|number"
    r"|per(?: \d+)?|s|secs?|seconds|h|hr|hour|hourly|mins?|minutes|km|kmh|kph|mph|percent|pct|rate|interval"
)
_NOT_MEASURED = _has(
    r"profile|quality|limit|free ?flow|reference|historic(?:al)?|forecast|predicted|id|flag|status"
)
ANY_VALUE = re.compile(r"values?|total|wert|n|y")


def quantity_of(name: str) -> tuple[str, int] | None:
    """The quantity that a name speaks of, and a rank: 0 our own name, 1 another for it, 2 a part of it."""
    words = plain(name)
    if _NOT_MEASURED.search(words):
        return None
    for quantity, pattern in _QUANTITY.items():
        if pattern.search(words):
            if squeezed(name) == squeezed(quantity):
                return quantity, 0
            return quantity, 2 if _NEUTRAL.sub("", pattern.sub("", words)).strip() else 1
    return None


PER_HOUR = _has(r"vph|(?:per|veh) (?:h|hr|hour)")
PERCENT = _has(r"percent|pct")
_UNITS = {
    "speed": [(_has(r"mph"), 1.609344), (_has(r"m per s"), 3.6)],
    "travel_time": [(_has(r"(?<!\d )(?:mins?|minutes)"), 60.0), (_has(r"ms"), 0.001)],
}


def scale_of(name: str, quantity: str) -> float:
    """The factor from the unit in the name to km/h or seconds."""
    return next((factor for unit, factor in _UNITS.get(quantity, []) if unit.search(plain(name))), 1.0)
