"""Each alert's state, from the rounds as they are issued. It is saved in the cursor."""

from collections.abc import Container, Iterator, Sequence
from math import isnan

import msgspec
from msgspec.structs import replace

from edgecast.engine.durations import HOUR
from edgecast.engine.plan import UNUSUAL, Alert, Threshold
from edgecast.engine.records import ACTIVE, CLEAR, EXPECTED, AlertReport, Departure, Round, Series
from edgecast.engine.settings import Settings

# Against flapping: a state ends only when, for this long, the chance has been below a share of the alert's.
HOLD, HOLD_SHARE = 900, 0.5
LONGEST_HOVER = HOUR  # of an active alert whose readings stay just short of the threshold


class AlertState(msgspec.Struct, array_like=True):
    """Times are ends of intervals."""

    report: AlertReport  # the latest
    seen: int  # the last good reading
    read: int = 0  # the latest reading, even if doubtful
    held: int = 0  # the state's cause was last there
    past: int = 0  # the reading was last past the threshold


class Alerts:
    def __init__(self, states: dict[str, AlertState], settings: Settings) -> None:
        self._states, self._settings = states, settings
        self._alerts = {alert.name: alert for alert in settings.alerts}
        self._hold = max(HOLD, min(2 * settings.interval, 2 * HOLD))

    def update(self, round_: Round) -> Iterator[AlertReport]:
        if not (self._states or self._alerts or round_.departures):
            return
        time = round_.origin + self._settings.interval
        rows = dict(zip(round_.series, range(len(round_.series)), strict=True))
        yield from self.drop_removed(time)
        for alert in self._alerts.values():
            yield from self._threshold(alert, round_, rows.get(Series(*alert.threshold[:2])), time)
        yield from self._unusual(round_, rows, time)

    def drop_removed(self, time: int, gone: Container[str] = ()) -> Iterator[AlertReport]:
        """Those that have left the plan or now watch something else, and the built-in ones of `gone`."""
        for name, state in list(self._states.items()):
            alert, report = self._alerts.get(name), state.report
            if report.threshold != (alert and alert.threshold) or (alert is None and report.detector in gone):
                del self._states[name]
                yield _ended(report, time, "removed")

    def _threshold(self, alert: Alert, round_: Round, row: int | None, time: int) -> Iterator[AlertReport]:
        threshold, known = alert.threshold, alert.name in self._states
        if not known:
            first = AlertReport(alert.name, CLEAR, time, time, *threshold[:2], threshold)
            self._states[alert.name] = AlertState(first, 0)
        state = self._states[alert.name]
        before = state.report
        reading = None if row is None else self._reading(threshold, state, round_, row, time)
        if row is None or reading is None:
            if before.reason is None and self._has_lapsed(state, time):
                state.report = _ended(before, time, "no_data")
                yield state.report
            return
        chances = round_.chances[alert]
        new = self._next(alert, state, threshold.is_past(reading), chances, time)
        if new == before.state and known and before.reason is None:
            return
        ahead = list(zip(self._settings.horizons, chances, strict=True))
        horizon = next((horizon for horizon, chance in ahead if chance >= alert.chance), None)
        state.report = replace(
            _changed(before, new, time),
            quality=round_.quality[row],
            observed=reading,
            usual=_number(round_.usual[row]),
            chances=ahead,
            expected=round_.origin + horizon * self._settings.interval
            if horizon and new == EXPECTED
            else None,
        )
        yield state.report

    def _reading(
        self, threshold: Threshold, state: AlertState, round_: Round, row: int, time: int
    ) -> float | None:
        """The value to act on, if there is a new one that can be believed."""
        estimated, last, read = round_.quality[row] == "estimated", float(round_.last[row, 0]), state.read
        state.read = time - int(round_.age[row]) * self._settings.interval * estimated
        if round_.doubtful[row]:
            return None
        if not estimated:
            return last
        if threshold.above and threshold.is_past(least := float(round_.least[row])):
            return least
        return last if last and state.read > read and time - state.read < self._settings.lapse else None

    def _next(self, alert: Alert, state: AlertState, past: bool, chances: Sequence[float], time: int) -> str:
        now, least = state.report.state, HOLD_SHARE * alert.chance
        state.seen = time
        if past:
            state.held = state.past = time
            return ACTIVE
        hovers = chances[0] >= least and abs(time - state.past) < LONGEST_HOVER
        if hovers if now == ACTIVE else max(chances) >= least:
            state.held = time
        if now != CLEAR and abs(time - state.held) < self._hold:
            return now
        state.held = time
        return EXPECTED if max(chances) >= alert.chance else CLEAR

    def _unusual(self, round_: Round, rows: dict[Series, int], time: int) -> Iterator[AlertReport]:
        """A detector has one such alert, for the first of its quantities that departs."""
        departed = {f"{UNUSUAL}/{one.detector}": one for one in sorted(round_.departures, reverse=True)}
        for name, state in list(self._states.items()):
            report = state.report
            if report.threshold:
                continue
            row = rows.get(Series(report.detector, report.quantity))
            departure = round_.departures.get(Series(report.detector, report.quantity))
            if departure and _is_more(departure) != _is_more(report):
                del self._states[name]  # it begins anew, the other way
            elif name in departed:
                state.seen = time
            elif row is not None or self._has_lapsed(state, time):
                del self._states[name]
                if row is None or round_.quality[row] == "estimated":
                    yield _ended(report, time, "no_data")
                else:
                    observed, usual = _number(round_.observed[row]), _number(round_.usual[row])
                    yield replace(_changed(report, CLEAR, time), observed=observed, usual=usual)
        for name, series in departed.items():
            if name not in self._states:
                since, observed, usual = round_.departures[series]
                report = AlertReport(name, ACTIVE, time, since, *series, None, CLEAR, observed, usual)
                self._states[name] = AlertState(report, time)
                yield report

    def _has_lapsed(self, state: AlertState, time: int) -> bool:
        return abs(time - state.seen) >= self._settings.lapse


def _changed(report: AlertReport, state: str, time: int) -> AlertReport:
    since, previous = (report.since, None) if state == report.state else (time, report.state)
    return AlertReport(
        report.name, state, time, since, report.detector, report.quantity, report.threshold, previous
    )


def _ended(report: AlertReport, time: int, reason: str) -> AlertReport:
    return replace(_changed(report, CLEAR, time), reason=reason)


def _is_more(departure: Departure | AlertReport) -> bool:
    return (departure.observed or 0) > (departure.usual or 0)


def _number(value: float) -> float | None:
    return None if isnan(value) else float(value)
