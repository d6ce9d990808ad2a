"""A snapshot has two parts, which are versioned apart.

The profile is raw history, of which the log may hold only the last days. Its arrays, and the effects of
events, keep their names and meaning in every release. They are good for as long as the interval and the
time zone stay the same.
The rest is what the models have learned. It is good for one layout, and is otherwise learned from the log.
"""

from ast import literal_eval
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgecast.arrays import Floats, Ints, State
from edgecast.engine.events import Event
from edgecast.engine.forecast.bands import BAND_INPUTS
from edgecast.engine.forecast.ensemble import OUTPUTS
from edgecast.engine.forecast.inputs import INPUTS
from edgecast.engine.plan import Alert, Group, Threshold
from edgecast.engine.records import Series
from edgecast.engine.settings import Settings

MODELS_VERSION = 6  # raise it when an array changes its meaning but not its name or shape
EFFECT = "effect:"  # and then an event's key
_WINTER_AND_SUMMER = (1768478400, 1784116800)

Snapshot = Mapping[str, NDArray[Any]]


class SavedProfile(NamedTuple):
    series: list[Series]
    history: list[Floats]  # (series, slot): the parts of a ring, on the model scale
    newest: int  # slot
    reported: Ints  # intervals with a reading
    silent: Ints  # intervals since the last
    effects: dict[str, Floats]  # as in `EventEffects`
    events: set[Event]  # those that were known when their time was learned
    groups: tuple[Group, ...]


class SavedPlan(msgspec.Struct):
    """The groups and alerts under which a snapshot was taken."""

    groups: tuple[Group, ...] = ()
    alerts: tuple[Alert, ...] = ()
    is_partly_learned: bool = msgspec.field(default=False, name="has_new_parts")
    chances: list[tuple[Threshold, list[list[float]]]] = []


def header(series: Sequence[Series], settings: Settings) -> State:
    return {
        "series": np.array(series, str).reshape(-1, 2),
        "profile.clock": np.array(_clock(settings)),
        "layout": np.array(_layout(settings)),
    }


def series_of(snapshot: Snapshot) -> list[Series]:
    return [Series(*pair) for pair in snapshot["series"].tolist()]


def events_part(events: Iterable[Event], effects: Mapping[str, Floats]) -> State:
    return {"events": as_array(sorted(events, key=repr))} | {
        EFFECT + key: table for key, table in effects.items()
    }


def as_array(content: object) -> NDArray[np.uint8]:
    return np.frombuffer(msgspec.json.encode(content), np.uint8)


def plan_of(snapshot: Snapshot) -> SavedPlan:
    return msgspec.json.decode(snapshot["plan"].tobytes() if "plan" in snapshot else b"{}", type=SavedPlan)


def events_of(snapshot: Snapshot) -> set[Event]:
    return (
        msgspec.json.decode(snapshot["events"].tobytes(), type=set[Event]) if "events" in snapshot else set()
    )


def effects_of(snapshot: Snapshot) -> dict[str, Floats]:
    return {name.removeprefix(EFFECT): snapshot[name] for name in snapshot if name.startswith(EFFECT)}


def models_fit(snapshot: Snapshot, settings: Settings) -> bool:
    return "series" in snapshot and str(snapshot.get("layout")) == _layout(settings)


def saved_profile(snapshot: Snapshot, settings: Settings) -> SavedProfile | None:
    """None if there is none, or if its slots are other times of day."""
    try:
        clock = snapshot["profile.clock"].tolist() if "profile.clock" in snapshot else _former_clock(snapshot)
        # It is one array, or one for each week, in order.
        history = [snapshot[name] for name in snapshot if name.startswith("profile.history")]
        newest = int(snapshot["profile.newest"])
        counts = snapshot["reported"], snapshot["silent"]
        saved = SavedProfile(
            series_of(snapshot),
            history,
            newest,
            *counts,
            effects_of(snapshot),
            events_of(snapshot),
            plan_of(snapshot).groups,
        )
    except (KeyError, ValueError, SyntaxError, TypeError):
        return None
    is_whole = {part.shape[:-1] for part in history} == {(len(saved.series),)}
    return saved if is_whole and clock == _clock(settings) else None


def _clock(settings: Settings) -> list[int]:
    return [settings.interval, settings.phase, *map(settings.utc_offset, _WINTER_AND_SUMMER)]


def _former_clock(snapshot: Snapshot) -> list[int]:
    """Up to version 2 it was only in the layout."""
    _, (interval, phase, *_), offsets, _ = literal_eval(str(snapshot["layout"]))
    return [interval, phase, *offsets]


def _layout(settings: Settings) -> str:
    config = _clock(settings), tuple(settings.horizons), sorted(settings.quantities), settings.weekend
    return repr((MODELS_VERSION, *config, [*INPUTS], [*BAND_INPUTS], OUTPUTS))
