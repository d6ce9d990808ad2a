"""`backtest`: `edgecast replay` on a frame."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import Any, Generic, Literal, Protocol, TypeVar
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from edgecast.api.frame_reader import columns_of, read_frame
from edgecast.api.frames import Arrays, arrays_of, as_times, wrapped
from edgecast.api.options import FilePath, as_value_errors, config_of
from edgecast.api.records import AlertChance, AlertChange, chances_in, changes_in
from edgecast.api.unused import backtest_notes
from edgecast.cli.file_options import options_of
from edgecast.engine.records import Bin, Round, Score
from edgecast.engine.settings import Settings
from edgecast.formats.model_file import load_model
from edgecast.lab.replay import Backtest
from edgecast.lab.scorecard import as_json
from edgecast.lab.scorer import good_readings

FrameT = TypeVar("FrameT")
FrameT_co = TypeVar("FrameT_co", covariant=True)


class Collectable(Protocol[FrameT_co]):
    def collect(self) -> FrameT_co: ...


class EagerFrame(Protocol[FrameT_co]):
    """Of both libraries. A type checker takes the results' type from `head`, or from a lazy `collect`."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def head(self) -> FrameT_co: ...


@dataclass(frozen=True, eq=False)
class BacktestResult(Generic[FrameT]):
    """The frames are of the library that was given. Their times are in UTC."""

    forecasts: FrameT  # the rows of --out, and `observed`
    scores: FrameT  # a row per series and horizon
    overall: FrameT  # a row per quantity and horizon
    alerts: FrameT  # the rows of --alerts
    chances: FrameT  # the rows of --chances
    scorecard: dict[str, Any]  # what --json prints
    notes: list[str]  # what the command says on stderr, and which readings were not used

    def __repr__(self) -> str:
        shown = ("detectors", "readings", "interval", "horizons", "skipped_rows")
        return f"BacktestResult({', '.join(f'{key}={self.scorecard[key]}' for key in shown)})"


def backtest(
    frame: EagerFrame[FrameT] | Collectable[FrameT],
    *,
    timezone: str | ZoneInfo | None = None,
    holidays: str | None = None,
    interval: int | timedelta | None = None,
    horizons: Iterable[int] | None = None,
    quantities: Iterable[str] | None = None,
    plan: Mapping[str, Any] | FilePath | None = None,
    config: FilePath | None = None,
    model: FilePath | None = None,
    score_from: date | str | None = None,
    stamp: Literal["start", "end"] | None = None,
    strict: bool = True,
) -> BacktestResult[FrameT]:
    """Run the engine from a cold start on a pandas or Polars frame, and score it.

    The columns are `time`, `detector`, and any of `count`, `travel_time`, `speed` and `occupancy`. The
    keywords are the options of `edgecast replay`, and `plan` has the site plan's keys. Without `strict`,
    rows whose times clash or do not exist are left out and noted. Bad input raises ValueError or TypeError.
    """
    if stamp not in ("start", "end", None):
        raise ValueError(f"stamp: {stamp!r} is neither 'start' nor 'end'")
    day, source = _day(score_from), wrapped(frame)
    columns = columns_of(source)
    if timezone is None and config is None:
        timezone = source.zone(columns["time"])
    with as_value_errors():
        site = config_of(
            config,
            plan,
            timezone=timezone,
            holidays=holidays,
            interval=interval,
            horizons=horizons,
            quantities=quantities,
            model=model,
        )
        options = options_of(site, {"stamp": stamp})
        if config is None:  # what was not given is left to the data
            options = replace(
                options,
                timezone=(timezone and site.timezone) or None,
                interval=site.interval if interval else None,
            )
        trees = load_model(options.model)
        recording = read_frame(source, columns, options, strict)
        run = Backtest(recording, trees, day)
    settings, rounds, bins, changes, chances = recording.settings, [], [], [], []
    for output in run.outputs():
        rounds += output.rounds
        bins += output.bins
        changes += changes_in(output)
        chances += chances_in(output, settings)
    card = run.scorecard()
    forecast = {s.detector for one in rounds for s in one.series}
    return BacktestResult(
        forecasts=source.build(_forecasts(rounds, bins, [*recording.detectors, *card.groups], settings)),
        scores=source.build(arrays_of(card.scores, Score)),
        overall=source.build(arrays_of(card.overall, Score)),
        alerts=source.build(arrays_of(changes, AlertChange)),
        chances=source.build(arrays_of(chances, AlertChance)),
        scorecard=msgspec.json.decode(as_json(card)),
        notes=[*card.notes, *card.unmet, *backtest_notes(bins, forecast, settings)],
    )


def _day(day: object) -> date | None:
    if isinstance(day, str):
        try:
            return date.fromisoformat(day)
        except ValueError:
            pass
    elif isinstance(day, datetime):
        if day == day and day.time() == time():
            return day.date()
    elif day is None or isinstance(day, date):
        return day
    raise ValueError(f"score_from: {day!r} is not a day; give one such as '2026-03-17'")


def _forecasts(rounds: Sequence[Round], bins: Sequence[Bin], names: list[str], settings: Settings) -> Arrays:
    """Column by column, since a record for each row would take longer than the replay."""
    horizons, quantities = np.array(settings.horizons), settings.quantities
    series = [(name, quantity) for name in names for quantity in quantities]
    places = {one: place for place, one in enumerate(series)}
    rows = np.array([places[each] for one in rounds for each in one.series], int).repeat(len(horizons))
    origins = np.array([one.origin for one in rounds for _ in one.series], int)
    targets = (origins[:, None] + horizons * settings.interval).ravel()
    starts, observed = good_readings(bins, {name: place for place, name in enumerate(names)}, quantities)
    at = starts.searchsorted(targets).clip(max=len(starts) - 1)
    labels = np.array(series, object)
    return {
        "detector": labels[rows, 0],
        "quantity": labels[rows, 1],
        "start": as_times(targets),
        "horizon": np.tile(horizons, len(origins)),
        **{
            name: np.concatenate([[], *(getattr(one, name).ravel() for one in rounds)]) + 0.0  # no -0.0
            for name in ("value", "low", "high")
        },
        "quality": np.array([each for one in rounds for each in one.quality], object).repeat(len(horizons)),
        "observed": np.where(starts[at] == targets, observed[at, rows], np.nan),
    }
