"""`Forecaster`: the engine, a reading at a time."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

from edgecast.api.options import FilePath, as_value_errors, config_of, from_table, table_of
from edgecast.api.recent import RecentBins
from edgecast.api.records import Issued, chances_in, changes_in, forecasts_in
from edgecast.api.saved import SavedStream, read_state, write_state
from edgecast.api.unused import stream_notes
from edgecast.api.values import CONVERTERS, checked, to_detector, to_time
from edgecast.config import Config
from edgecast.engine.cursor import OFFLINE
from edgecast.engine.grid import edge_before, edge_tolerance, nearest_edge
from edgecast.engine.intake.binning import parts_of, reading_of
from edgecast.engine.intake.periods import periods_dividing
from edgecast.engine.intake.timeline import longest_lag
from edgecast.engine.model import Model
from edgecast.engine.records import NO_VALUES, QUANTITIES
from edgecast.engine.site import Engine
from edgecast.formats.calendar import zone_named
from edgecast.formats.model_file import decode_model, encode_model, load_model
from edgecast.formats.site_plan import unmet
from edgecast.text import duration, utc_stamp


class Forecaster:
    """One site's engine: readings in, forecasts and alerts out. Only the readings' stamps move its time.

    The keywords are those of `backtest`. It needs `interval`, in seconds, or a `config`.
    """

    def __init__(
        self,
        *,
        interval: int | timedelta | None = None,
        timezone: str | ZoneInfo | None = None,
        holidays: str | None = None,
        horizons: Iterable[int] | None = None,
        quantities: Iterable[str] | None = None,
        plan: Mapping[str, Any] | FilePath | None = None,
        config: FilePath | None = None,
        model: FilePath | None = None,
    ) -> None:
        if interval is None and config is None:
            raise TypeError("Forecaster needs `interval`, in seconds, or a `config`")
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
            self._use(site, load_model(site.model_path))
        self._engine = Engine(self._settings, self._model, self._log)

    def add(
        self,
        time: datetime | str | float,
        detector: str | int,
        count: float | None = None,
        *,
        travel_time: float | None = None,
        speed: float | None = None,
        occupancy: float | None = None,
        period: int | None = None,
    ) -> Issued:
        """Take what a detector measured in the `period` seconds from `time`; by default in one interval.

        A bad reading raises ValueError or TypeError, and changes nothing.
        """
        name = checked(to_detector, detector, "detector")
        given = zip(QUANTITIES, (count, travel_time, speed, occupancy), strict=True)
        values = tuple(
            None if value is None else checked(CONVERTERS[key], value, f"{key} of {name!r} at {time}")
            for key, value in given
        )
        name, interval = self._config.aliases.get(name, name), self._settings.interval
        if name in self._groups:
            raise ValueError(f"detector: {name!r} is a group or route of the plan")
        if period is True or period not in (None, *periods_dividing(interval)):
            raise ValueError(f"period: {period!r} is not a number of seconds that divides {interval}")
        period = int(period or interval)
        start = checked(lambda one: self._start(to_time(one), name, period), time, f"time of {name!r}")
        if values != NO_VALUES:
            with as_value_errors():
                self._engine.add(reading_of(name, start, values, period))
        issued = self._issued()
        if values == NO_VALUES and name not in self._engine.detectors:
            issued.notes.append(f"{name!r} is not forecast: none of its readings has had a value")
        return issued

    def finish(self) -> Issued:
        """Close the open intervals without waiting for more readings. Later ones may still follow."""
        self._engine.finish()
        issued, plan = self._issued(), self._settings
        issued.notes.extend(unmet(plan.groups, plan.alerts, self._engine.series))
        return issued

    def save(self, path: FilePath) -> None:
        """Write the options and the state to one file, which is replaced only once the new one is whole."""
        snapshot, model = self._engine.snapshot(), encode_model(self._model) if self._config.model else None
        saved = SavedStream(table_of(self._config), model, self._engine.cursor(OFFLINE), [*self._log.bins()])
        write_state(Path(path), saved, snapshot)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Go on exactly where `save` was called."""
        saved, snapshot = read_state(Path(path))
        self = cls.__new__(cls)
        with as_value_errors():
            self._use(from_table(saved.config), decode_model(saved.model) if saved.model else load_model())
        self._log.put(saved.bins, None)
        self._engine = Engine.resume(self._settings, self._model, self._log, saved.cursor, snapshot, OFFLINE)
        return self

    def _use(self, config: Config, model: Model) -> None:
        self._config, self._settings, self._model = config, config.settings(), model
        self._zone, self._log = zone_named(config.timezone), RecentBins()
        self._groups = {group.name for group in self._settings.groups}

    def _issued(self) -> Issued:
        output, settings = self._engine.drain(), self._settings
        self._log.put(output.bins, self._engine.time)
        settled = [*output.closed, *(one for one in output.bins if not self._engine.is_open(one))]
        notes = [*(notice.text for notice in output.notices), *stream_notes(settled, self._log, settings)]
        return Issued(
            [*forecasts_in(output, settings)], changes_in(output), chances_in(output, settings), notes
        )

    def _start(self, time: datetime, detector: str, period: int) -> int:
        instant = round(time.timestamp()) if time.tzinfo else self._local(time, detector, period)
        start = int(nearest_edge(instant, period, self._settings.phase))
        if abs(start - instant) > edge_tolerance(period):
            raise ValueError(f"does not start a period of {duration(period)}; round it, or give `period`")
        # Farther back the engine may take it for a clock that was reset, and learn again from a log it lacks.
        closed, lag = self._engine.time, longest_lag(self._settings.interval)
        if closed is not None and start <= closed - lag:
            raise ValueError(
                f"is {duration(lag)} or more before the last closed interval, {utc_stamp(closed)}; "
                "give the readings in order of time"
            )
        return start

    def _local(self, time: datetime, detector: str, period: int) -> int:
        """In the hour that comes twice, a detector that has been past this time is in the second."""
        wall = datetime.combine(time.date(), time.time(), self._zone)
        first, second = (round(wall.replace(fold=fold).timestamp()) for fold in (0, 1))
        if first > second:
            raise ValueError(f"is a time that the clocks skip in {self._zone}")
        if first == second or time.fold:
            return second
        interval = self._settings.interval
        starts = range(edge_before(first, interval, self._settings.phase), second + 1, interval)
        logged = filter(None, (self._log.bin(detector, start) for start in starts))
        ends = [part.start + period for one in logged for part in parts_of(one)]
        return second if any(end > first + period or end >= second for end in ends) else first
