"""What is usual for each series at each time of week, worked out from its last weeks.

Only the raw history is learned. A few times a day the profile is estimated for a block of the next hours,
so a step costs a look-up however careful the estimate is.
"""

from datetime import date
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.durations import DAY
from edgecast.engine.observe.screening import Screening, outlier_weights
from edgecast.engine.schedule import Schedule
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

EPOCH_WEEKDAY, EPOCH_ORDINAL = 3, date(1970, 1, 1).toordinal()
NO_EXTREMES = np.array([-1000, 0], np.float32)  # any reading is lower, and higher
TINY = np.float32(1e-6)
VALUES_AT_ONCE = 20_000  # larger temporaries would be handed back to the system after each use


class SlotStats(NamedTuple):
    """What is known of a slot, on the model scale. After the first four, each is a gap from `usual`."""

    usual: Floats
    spread: Floats  # the mean absolute error of earlier days
    support: Floats  # days of evidence; 0 if `usual` means nothing
    ordinary: Floats  # 1, or 0 where known events have left no ordinary day, so that `usual` is theirs
    sharp: Floats  # with no smoothing across slots
    broad: Floats  # with more of it
    weekday: Floats  # the part of `usual` that is particular to the day of the week
    recent: Floats  # the last few days
    yesterday: Floats
    last_week: Floats
    other_days: Floats  # a rest day's level on a workday, and the reverse
    median: Floats  # of the days of that kind, which crowds and jams on some of them do not move


class ProfileBlock(NamedTuple):
    """The slots from `first` on, for every series."""

    first: int
    stats: Floats  # (series, slot, SlotStats)
    days: Floats  # (series, slot, day): how each earlier day differed from `usual`; NaN where it has no data
    hours: Floats  # (series,): how many hours of the history have a reading that counts
    extremes: Floats  # (series, 2): the lowest reading in the history, negated, and the highest
    factors: Floats  # (series,): by which the oldest reading was brought to the present level


class Profile(Bank):
    """Time is a local slot number, which counts on from day to day."""

    def __init__(self, size: int, settings: Settings, schedule: Schedule) -> None:
        interval, widths = settings.interval, settings.tuning.smoothing_widths
        self._settings, self._schedule = settings, schedule
        self._is_weekend = np.isin(range(7), settings.weekend)
        self._slots = slots = settings.slots
        self.days = settings.days_kept
        self.block_length = settings.block_length
        self._margin = 2 * max(widths) // interval + 1
        span = self.block_length + max(settings.horizons) + 1
        seconds = interval * np.subtract.outer(
            np.arange(span + 2 * self._margin), np.arange(span + 2 * self._margin)
        )
        self._narrow, self._middle, self._broad = (
            # Far tails would be denormal numbers, which are slow.
            np.where(abs(seconds) < 5 * width, np.exp(-0.5 * (seconds / width) ** 2), 0).astype(np.float32)
            for width in widths
        )
        self._series_at_once = max(VALUES_AT_ONCE // (self.days * len(seconds)), 4)
        self._screening = Screening(size, settings, self.is_rest_day)
        self._hour_starts = np.arange(0, self.days * DAY, 3600) // interval
        # Half precision is far finer than the noise, and these are much of a unit's memory.
        self.history = np.full((size, self.days * slots), np.nan, np.float16)
        self.earlier: Floats = np.full((size, span, self.days), np.nan, np.float16)
        self.newest = np.array(0)
        self.first = np.array(-1)
        self.stats: Floats = np.zeros((size, span, len(SlotStats._fields)), np.float32)
        self.hours: Floats = np.zeros(size, np.float32)
        self.extremes: Floats = np.tile(NO_EXTREMES, (size, 1))
        self.factors: Floats = np.ones(size, np.float32)

    def slot_of(self, instant: int) -> int:
        day, second = divmod(instant + self._settings.utc_offset(instant), DAY)
        return day * self._slots + second // self._settings.interval

    def block(self, slot: int, cached: ProfileBlock | None = None) -> ProfileBlock:
        """For this slot and the horizons beyond it. Changes nothing."""
        first = slot - slot % self.block_length
        if cached is not None and cached.first == first:
            return cached
        block = ProfileBlock(first, self.stats, self.earlier, self.hours, self.extremes, self.factors)
        if first == self.first:
            return block
        block = ProfileBlock._make((first, *(np.empty_like(array) for array in block[1:])))
        events = self._past_events(first)
        for row in range(0, len(self.stats), self._series_at_once):
            some = slice(row, row + self._series_at_once)
            for whole, part in zip(block[1:], self._estimate(first, some, events[some])[1:], strict=True):
                whole[some] = part
        return block

    def learn(self, slots: Ints, values: Floats) -> None:
        """A run of slots. `values` is (slot, series), and NaN without a good reading."""
        length, newest, first = self.history.shape[1], int(self.newest), int(slots[0])
        if first > newest + 1:
            self.history[:, np.arange(max(newest + 1, first - length), first) % length] = np.nan
        self.history[:, slots % length] = values.T
        self.newest[...] = slots[-1]

    def keep_block(self, block: ProfileBlock) -> None:
        if block.first != self.first:
            self.first[...], self.stats, self.earlier, self.hours, self.extremes, self.factors = block

    def put(self, slots: Ints, values: Floats, chosen: Bools) -> Bools:
        """Replace the chosen values in past slots. Returns those that had none. All are (slot, series)."""
        length, age = self.history.shape[1], self.newest - slots
        chosen, before = chosen & ((age >= 0) & (age < length))[:, None], self.history[:, slots % length].T
        self.history[:, slots % length] = np.where(chosen, values, before).T
        first_time: Bools = chosen & np.isnan(before)
        return first_time

    def fill(self, row: int, ring: Floats, newest: int) -> None:
        """Where a series has no value, take that of an earlier history that ends with the slot `newest`."""
        length = self.history.shape[1]
        slots = np.arange(max(self.newest - length, newest - len(ring)), newest) + 1
        own = self.history[row, slots % length]
        self.history[row, slots % length] = np.where(np.isnan(own), ring[slots % len(ring)], own)
        self.discard_block()

    def discard_block(self) -> None:
        self.first[...] = -1

    def is_rest_day(self, slot: int) -> bool:
        day = slot // self._slots
        return (day + EPOCH_WEEKDAY) % 7 in self._settings.weekend or self._is_holiday(day)

    def days_off(self, slots: Ints) -> Bools:
        """For a run of slots: which are on a rest day, and which on a holiday."""
        days = slots // self._slots
        span = range(days[0], days[-1] + 1)
        kinds: Bools = np.array(
            [(self.is_rest_day(day * self._slots), self._is_holiday(day)) for day in span]
        )
        return kinds.take(days - days[0], 0).T

    def _is_holiday(self, day: int) -> bool:
        ordinal = day + EPOCH_ORDINAL
        return 0 < ordinal <= date.max.toordinal() and date.fromordinal(ordinal) in self._settings.holidays

    def _past_events(self, first: int) -> Bools:
        """(series, slot of the history up to `first`): whether a known event applied."""
        applied = np.zeros(self.history.shape, bool)
        if self._schedule:
            times = self._middles(np.arange(first - applied.shape[1], first))
            for _, rows, when in self._schedule.applying(times):
                applied[np.ix_(rows, when)] = True
        return applied

    def _middles(self, slots: Ints) -> Ints:
        """As instants, with each day's offset at about its noon."""
        settings, (days, slots) = self._settings, np.divmod(slots, self._slots)
        noons = range(days[0] * DAY + DAY // 2, (days[-1] + 1) * DAY, DAY)
        offsets = np.array([settings.utc_offset(noon - settings.utc_offset(noon)) for noon in noons])
        middles: Ints = days * DAY - offsets[days - days[0]] + (2 * slots + 1) * settings.interval // 2
        return middles

    def _estimate(self, first: int, series: slice, events: Bools) -> ProfileBlock:
        # Arrays here are (series, day back, slot).
        slots = np.arange(first - self._margin, first + self.stats.shape[1] + self._margin)
        back = np.arange(1, self.days + 1)[:, None]
        places = slots - back * self._slots
        history, *summary = self._usable(first, series, events)
        places -= first - history.shape[1]
        past = history.take(places, axis=1, mode="clip")
        seen = (past == past) & (places >= 0) & (places < history.shape[1])

        today = slots // self._slots
        oldest = int(today[0]) - self.days
        holiday = np.array([self._is_holiday(day) for day in range(oldest, int(today[-1]) + 1)])
        was_holiday, is_holiday = holiday[today - back - oldest], holiday[today - oldest]
        weekdays = (today - back + EPOCH_WEEKDAY) % 7
        weekday = np.where(is_holiday, max(self._settings.weekend), (today + EPOCH_WEEKDAY) % 7)
        rested, rests = self._is_weekend[weekdays] | was_holiday, self._is_weekend[weekday]

        # Known events are left out, except at times for which there is no ordinary day of this kind.
        during = events.take(places, axis=1, mode="clip") & seen
        alike = seen & (rested == rests)
        ordinary = (alike > during).any(1) | ~(alike & during).any(1)
        seen &= ~(during & ordinary[:, None])
        past = np.where(seen, past, 0)

        tuning = self._settings.tuning
        by_age = 0.5 ** (back / tuning.profile_half_life)
        weights = seen * (by_age * np.where(was_holiday, tuning.holiday_weight, 1)).astype(np.float32)
        nearby = seen @ self._broad + TINY
        weights *= outlier_weights(np.where(seen, (past @ self._broad) / nearby, np.nan), rested, tuning)
        shrink = np.where(self._is_weekend[weekdays[:7]], tuning.rest_day_shrink, tuning.workday_shrink)
        fit = _NestedMeans(past, weights, rested, shrink, self._middle)
        for _ in range(2):
            errors = (past - fit.of_past_days()) * seen
            spread = self._spread(errors, weights, rested == rests)
            fit = _NestedMeans(
                past, weights * self._robust_weights(errors, nearby, spread), rested, shrink, self._middle
            )
        errors = (past - fit.of_past_days()) * seen

        support = (weights * (rested == rests)).sum(1)
        known = weights.sum(1)
        group = np.where(rests, fit.rest, fit.work)
        narrow = _smooth(group, known, self._narrow)
        today_row = np.argmax(weekdays[:7] == weekday, axis=0)
        columns = np.arange(len(slots))
        own_day = fit.weekday[:, today_row, columns]
        usual = narrow + own_day
        by_age = 0.5 ** (back / tuning.recent_half_life)
        recent_weights = weights * (by_age * np.where(rested == rests, 1, 0.3)).astype(np.float32)
        clipped = np.clip(errors, -3 * spread[:, None], 3 * spread[:, None])
        reach, near = known @ self._middle, seen @ self._middle
        days = np.where(near > 0.3, ((past - usual[:, None]) * seen) @ self._middle / (near + TINY), np.nan)
        stats = SlotStats(
            usual=usual,
            spread=spread,
            support=np.where(reach > 0.02, 0.1 + _smooth(support, np.ones_like(known), self._middle), 0),
            ordinary=ordinary,
            sharp=(group - narrow) * (known > 0),
            broad=_smooth(group, known, self._middle) - narrow,
            weekday=own_day,
            recent=((clipped * recent_weights).sum(1) @ self._broad)
            / (recent_weights.sum(1) @ self._broad + 0.2),
            yesterday=(clipped[:, 0] @ self._middle) / (seen[:, 0] @ self._middle + 0.2),
            last_week=(clipped[:, 6] @ self._middle) / (seen[:, 6] @ self._middle + 0.2),
            other_days=_smooth(np.where(rests, fit.work, fit.rest), known, self._middle) - usual,
            median=_median(np.where((rested == rests) & ~was_holiday, days, np.nan)),
        )
        inner = slice(self._margin, -self._margin)
        days = days[:, :, inner].transpose(0, 2, 1)
        return ProfileBlock(first, np.stack(stats, axis=-1)[:, inner], days, *summary)

    def _usable(self, first: int, series: slice, events: Bools) -> tuple[Floats, Floats, Floats, Floats]:
        """The history that counts, up to `first`; then the last three fields of `ProfileBlock`."""
        length = self.history.shape[1]
        ring, oldest, ahead = self.history[series], first % length, int(self.newest) + 1 - first
        history = np.concatenate([ring[:, oldest:], ring[:, :oldest]], axis=1, dtype=np.float32)
        history[:, : max(ahead, 0)] = history[:, max(length + ahead, 0) :] = np.nan
        extremes = np.array([-np.fmin.reduce(history, 1), np.fmax.reduce(history, 1)]).T
        # A known event is neither an anomaly nor a new level.
        during, history[events] = history[events], np.nan
        factors = np.array([self._screening.screen(readings, first) for readings in history])
        history[events] = during
        hours = np.logical_or.reduceat(history == history, self._hour_starts, axis=1).sum(1)
        return history, hours, np.fmax(extremes, NO_EXTREMES), factors

    def _spread(self, errors: Floats, weights: Floats, alike: Bools) -> Floats:
        """The mean absolute error by slot, drawn toward that of the whole block."""
        weights = weights * np.where(alike, 1, 0.2).astype(np.float32)
        total, weight = (abs(errors) * weights).sum(1), weights.sum(1)
        overall = total.sum(1, keepdims=True) / (weight.sum(1, keepdims=True) + TINY)
        spread: Floats = (total @ self._broad + 2 * overall) / (weight @ self._broad + 2) + TINY
        return spread

    def _robust_weights(self, errors: Floats, nearby: Floats, spread: Floats) -> Floats:
        """Less weight for a lone outlier, and much less for a day that is off for hours on end."""
        scaled = errors / spread[:, None]
        lasting = (scaled @ self._broad) / nearby
        weights: Floats = 1 / (np.maximum(abs(scaled) / 1.5, 1) * (1 + (lasting / 2) ** 2))
        return weights


class _NestedMeans:
    """Means at three levels, each drawn toward the one above: all days, workdays or rest days, weekday."""

    def __init__(self, past: Floats, weights: Floats, rested: Bools, shrink: Floats, kernel: Floats) -> None:
        weighted = past * weights
        total, weight = weighted.sum(1), weights.sum(1)
        rest_total, rest_weight = (weighted * rested).sum(1), (weights * rested).sum(1)
        near = (total @ kernel) / (weight @ kernel + TINY)
        overall = (total + 1e-3 * near) / (weight + 1e-3)
        self.rest = (rest_total + 0.02 * overall) / (rest_weight + 0.02)
        self.work = (total - rest_total + 0.02 * overall) / (weight - rest_weight + 0.02)
        self._groups = np.where(rested, self.rest[:, None], self.work[:, None])

        by_week = len(past), -1, 7, past.shape[2]
        left = (weighted - self._groups * weights).reshape(by_week).sum(1)
        evidence = weights.reshape(by_week).sum(1)
        self.weekday = (left @ kernel) / (evidence @ kernel + shrink.astype(np.float32))

    def of_past_days(self) -> Floats:
        size, days, slots = self._groups.shape
        fitted: Floats = self._groups.reshape(size, -1, 7, slots) + self.weekday[:, None]
        return fitted.reshape(size, days, slots)


def _smooth(values: Floats, weights: Floats, kernel: Floats) -> Floats:
    """A kernel mean over the slots that have data; the value as it stands if none is near."""
    weights = np.minimum(weights, 1)
    means: Floats = ((values * weights) @ kernel + TINY * values) / (weights @ kernel + TINY)
    return means


def _median(days: Floats) -> Floats:
    """Over (series, day back, slot), kept within the quartiles of that weekday. 0 without any day."""

    def quantiles(values: Floats, share: float) -> tuple[Floats, Floats]:
        ranked = np.sort(values, axis=1)  # NaN sorts last; np.nanquantile is many times slower
        last = (ranked == ranked).sum(1, keepdims=True) - 1
        rank = (last * share).astype(int)
        return np.take_along_axis(ranked, rank, 1)[:, 0], np.take_along_axis(ranked, last - rank, 1)[:, 0]

    low, high = quantiles(days[:, 6::7], 0.25)
    median: Floats = np.fmin(np.fmax(np.add(*quantiles(days, 0.5)) / 2, low), high)
    return np.nan_to_num(median)
