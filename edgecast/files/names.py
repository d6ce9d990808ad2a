"""What column names mean. Patterns apply to `plain` names."""

import re
from collections.abc import Sequence
from functools import lru_cache
from string import ascii_lowercase


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """Lower-case words, so that `vehicleCount`, `VEHICLE_COUNT` and ` Vehicle count` are one name."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("%", " percent ").replace("/", " per ")
    spaced = re.sub(
        r"(?i)(vehicle|traffic|total|avg|average|mean)(?=count|flow|volume|speed)", r"\1 ", spaced
    )
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def squeezed(name: str) -> str:
    return plain(name).replace(" ", "")


def family(name: str) -> str:
    """What `lane 1` and `lane 2` have in common."""
    return re.sub(r"\d+", "0", name)


def in_series(titles: Sequence[str]) -> bool:
    """As `D1` and `D2`, or `A` and `B`. Not `Column1` and `Column2`, which a program made up."""
    if all(len(title) == 1 for title in titles) and "".join(titles) in ascii_lowercase:
        return True
    made_up = re.match(r"(?:col|column|field|var|unnamed|spalte) ?\d|$", titles[0])
    return len(set(map(family, titles))) == 1 and not made_up


def _has(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b")


TIME = _has(
    r"time|date|date ?time|time ?stamp|(?:start|end)(?:time|date)?|stamp|ts|epoch|unix(?:time)?|day|hour|year"
    r"|from|begin|interval|period|minutes|datum|zeit|uhrzeit|zeitstempel|stunde|heure|fecha|hora|tijd"
)
START = _has(r"start(?:time|date)?|from|begin|beginning|von|van|fra|d[eé]but|inicio")
END = _has(r"end(?:time|date)?|ending|to|until|bis|ende|tot|til|fin|eind")
TIME_PREFERENCES = (
    START,
    re.compile(rf"^(?!.*{END.pattern})"),
    re.compile(r"^time$"),
    re.compile(r"^(?:date|date ?time|time ?stamp|ts|epoch|unix ?time|datum|zeit|uhrzeit)$"),
)
UTC = _has(r"utc|gmt")
HOUR = re.compile(
    r"(?:local |start |end )?(?:time|hour|hr|hh(?: ?mm)?|uhrzeit|zeit|stunde|heure|hora|ora|tijd|tid"
    r"|klokkeslæt|klokkeslett|aika|klo)(?: ending| of day)?"
)
HOURS = _has(r"hours?|hr")
MINUTE = ("minute", "min")
PERIOD = _has(r"(?:time)?(?:period|slot)|periode?o?|intervall?|bin|quarter|qtr|viertel|^(?:minute|min|mm)$")
DATE_PARTS = (
    re.compile(r"year(?: record)?|yr|yyyy|jahr|année|año"),
    re.compile(r"month(?: record)?|mm?|mon?|monat|mois|mes"),
    re.compile(r"day(?: of month| record)?|dd?|dy|tag|jour|día"),
)
ROW_NUMBER = re.compile(r"|unnamed \d+|index|(?:(?:row|record|line) ?)?(?:no|nr|num|number|id)?|seq|counter")
ID = re.compile(r"id|name|identifiant(?: \w+)?")
_WAY = r"(?:north|south|east|west|nord|süd|ost|[nsew]b[ltr]?|in|out)(?: ?bound)?|left|through|thru|right"
_ROAD = r"road|rd|street|st|lane|avenue|ave|close|drive|bridge|ramp|hill|gate|park|square"
_NO_PLACE = rf"\b(?!(?: \w+)? (?:{_ROAD})\b| saints| souls| hallows)"  # unlike Snow Hill and All Saints Road
TOTAL = _has(rf"total[et]?|totaal|sum|summe|gesamt|all{_NO_PLACE}|both|beide|combined|(?:two|2) ?way")
KEY = _has("id|code|no|nr|number")
ROAD = re.compile(r"(?:road|street|route|highway|corridor)(?: (?:id|code|no|nr|number|name))?")
A_PLACE = re.compile(rf"(?:(?:[abm]\d+ )?(?:{_WAY})|.+ (?:{_ROAD}))(?: (?:{_WAY}))?(?: count| flow| volume)?")
MAY_BE_QUIET = re.compile(rf"\d\d|\b(?:{_WAY}|[nsew]|{_ROAD})\b")
_WEATHER = (
    rf"weather|wetter|temp|temp[eé]rat\w+|(?:rain|snow|wind|cloud){_NO_PLACE}|rainfall|snowfall|clouds"
    r"|humidity|pressure|visibility|precip\w*|prcp|regen|niederschlag|pluie|lluvia"
)
_FLAGS = r"flags?|status|quality|valid(?:ity)?|errors?|fault|[eé]tat|estado|samples?"
CONDITION = _has(
    rf"{_WEATHER}|{_FLAGS}|percent|pct|battery|voltage|rssi|snr|tempo|vitesse|velocidad|snelheid"
    r"|comments?|notes?|remarks?|conditions?|season"
)
NOT_A_PLACE = re.compile(
    r"(?:.* )?(?:id|code|no|nr|number|index|type|class|length|limit|lanes|lat|lon|lng|latitude|longitude)"
    r"|average|avg|mean|v|k|v ?(?:85|avg|med|mean|kfz|pkw|lkw)"
    r"|.*\b(?:speed|spd|kmh|kph|mph|km per h|headway|gap)\b.*"
)
WEEKDAY = re.compile(r"^\D*(?:day|tag)\D*$")
_NO_ID = r"\b(?:month|week|minute|quarter|points|lanes|limit)\b"
CALENDAR = re.compile(r"year|month|week|day|weekday|day of week|hour|minute|holiday|day type(?: id)?")
NO_ID = re.compile("|".join([CONDITION.pattern, TIME.pattern, WEEKDAY.pattern, _NO_ID]))

# An id joins one column of each kind, in this order.
ID_KINDS = {
    "site": r"site|station|scats(?: site)?|intersection|junction|device|signal|tmu|zählstelle|count point",
    "place": r"location|approach",
    "detector": r"detector|det|detektor|sensor|loop|counter|channel|link|segment|report(?= id)",
    "direction": r"direction|dir|richtung|movement",
    "lane": r"lane|spur",
}
_ID_PATTERNS = {
    kind: re.compile(
        rf"(?:(?!total|day|percent|of)\w+ )?(?:{words}) ?(?:id|number|no|nr|num|code|ref|(?P<name>name))?"
    )
    for kind, words in ID_KINDS.items()
}
PLACE = re.compile(rf"(?!scats|nb )\w+ (?:{'|'.join(ID_KINDS.values())})")


def id_kind(name: str) -> tuple[str, bool]:
    """Which part of a detector's id the column is, if any, and whether it is a label rather than a key."""
    for kind, pattern in _ID_PATTERNS.items():
        if match := pattern.fullmatch(plain(name)):
            return kind, bool(match["name"])
    return "", False


_QUANTITY = {
    "travel_time": _has(r"travel ?times?|journey ?time|reisezeit|fahrzeit"),
    "speed": _has(r"speed|geschwindigkeit"),
    "occupancy": _has(r"occupancy|occ|belegung"),
    "count": _has(
        r"counts?|flow|volume|vol|vehicles|veh|vph(?:pl)?|intensity|anzahl|kfz|débit|intensidad|intensiteit"
    ),
}
# Words that leave a column the measurement of all traffic, rather than of a lane or a class.
_NEUTRAL = _has(
    r"total|sum|all|traffic|vehicles?|veh|carriageway|avg|average|mean|fused|value|observed|measured|of|in"
    r"|number|per(?: \d+)?|s|secs?|seconds|h|hr|hour|hourly|mins?|minutes|km|kmh|kph|mph|miles|percent|pct"
    r"|rate|interval"
)
_NOT_MEASURED = _has(
    rf"profile|limit|free ?flow|reference|historic(?:al)?|forecast|predicted|id|{_FLAGS}|{_WEATHER}"
    r"|(?:lane|row|record) count$|st(?:d ?)?dev|deviation"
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


# How a name shows each unit, and its worth: the seconds of a rate, the factor to our unit, or a full loop's.
UNITS: dict[str, dict[str, tuple[str, float]]] = {
    "count": {
        "veh/h": (r"vph(?:pl)?|hourly (?:flow )?rate|(?:per|veh) (?:h|hr|hour)", 3600),
        "veh/min": (r"per min(?:ute)?", 60),
        "veh": ("", 0),
    },
    "speed": {"mph": (r"mph|miles per h(?:ou)?r?", 1.609344), "m/s": (r"m per s", 3.6), "km/h": ("", 1)},
    "travel_time": {"min": (r"(?<!\d )(?:mins?|minutes)", 60), "ms": (r"ms", 0.001), "s": ("", 1)},
    "occupancy": {"percent": (r"percent|pct", 100), "fraction": ("", 1)},
}


def unit_of(name: str, quantity: str, stated: Sequence[str]) -> float | None:
    """The worth of the unit that the user gives, or else of the one in the name."""
    units = UNITS[quantity]
    given = [units[unit][1] for unit in reversed(stated) if unit in units]
    shown = [worth for words, worth in units.values() if words and _has(words).search(plain(name))]
    return next(iter(given + shown), None)
