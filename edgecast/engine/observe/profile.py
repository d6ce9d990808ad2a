"""What is usual for each series at each time of week, worked out from its last weeks.

Only the raw history is learned. A few times a day the profile is estimated for a block of the next hours,
so a step costs a look-up however careful the estimate is.
"""

from collections.abc import Callable, Container
from datetime import date
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats, Ints, bounded
from edgecast.engine.durations import DAY
from edgecast.engine.observe.averages import TINY, Kernel, NestedMeans, median_of_days, smoothed
from edgecast.engine.observe.ring import Rows, SlotRing
from edgecast.engine.observe.screening import Screening, outlier_weights
from edgecast.engine.schedule import Schedule
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank, blank

EPOCH_WEEKDAY, EPOCH_ORDINAL = 3, date(1970, 1, 1).toordinal()
NO_EXTREMES = np.array([-1000, 0], np.float32)  # any reading is lower, and higher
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


class _Calendar(NamedTuple):
    """Of a block's slots, with their margins. Arrays are (day back, slot), or have one of those axes."""

    back: Ints
    places: Ints  # in the history that ends where the block begins
    was_holiday: Bools
    rested: Bools
    rests: Bools  # today
    weekends: Bools  # in the last week
    same_weekday: Ints  # its place in that week


def _is_holiday(holidays: Container[date], day: int) -> bool:
    ordinal = day + EPOCH_ORDINAL
    return 0 < ordinal <= date.max.toordinal() and date.fromordinal(ordinal) in holidays


class Profile(Bank):
    """Time is a local slot number, which counts on from day to day."""

    def __init__(self, size: int, settings: Settings, schedule: Schedule) -> None:
        interval, widths = settings.interval, settings.tuning.smoothing_widths
        self._settings, self._schedule = settings, schedule
        self._is_holiday = lru_cache(partial(_is_holiday, settings.holidays))
        self._is_weekend = np.isin(range(7), settings.weekend)
        self._slots = slots = settings.slots
        self.days = settings.days_kept
        self.block_length = settings.block_length
        self._margin = 2 * max(widths) // interval + 1
        span = self.block_length + max(settings.horizons) + 1
        seconds = interval * np.subtract.outer(
            np.arange(span + 2 * self._margin), np.arange(span + 2 * self._margin)
        )
        self._narrow, self._middle, self._broad = (Kernel(seconds, width) for width in widths)
        self._screening = Screening(size, settings, self.is_rest_day)
        self._hour_starts = np.arange(0, self.days * DAY, 3600) // interval
        self.history = SlotRing(size, self.days // 7, slots)
        self.earlier: Floats = blank((size, span, self.days), np.nan, np.float16)
        self.oldest, self.newest = np.array(np.iinfo(int).max), np.array(0)  # slots
        self.first = np.array(-1)
        self.stats: Floats = blank((size, span, len(SlotStats._fields)), 0, np.float32)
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
        block.days[...] = np.nan
        calendar = self._calendar(first)
        events = self._past_events(first, len(calendar.back) * self._slots)
        step = max(VALUES_AT_ONCE // calendar.rested.size, 1)
        for row in range(0, len(self.stats), step):
            some = slice(row, row + step)
            parts = self._estimate(first, some, calendar, events(some))[1:]
            for whole, part in zip(
                block._replace(days=block.days[..., : len(calendar.back)])[1:], parts, strict=True
            ):
                whole[some] = part
        return block

    def learn(self, slots: Ints, values: Floats) -> None:
        """A run of slots. `values` is (slot, series), and NaN without a good reading."""
        newest, first = int(self.newest), int(slots[0])
        if gap := min(max(first - newest - 1, 0), self.history.length):
            self.history.write(first - gap, blank((1, gap), np.nan, np.float16))
        self.history.write(first, values.T)
        # When time goes back, what lies ahead comes round as the oldest.
        self.oldest[...], self.newest[...] = min(first if first > newest else 0, int(self.oldest)), slots[-1]

    def keep_block(self, block: ProfileBlock) -> None:
        if block.first != self.first:
            self.first[...], self.stats, self.earlier, self.hours, self.extremes, self.factors = block

    def put(self, slots: Ints, values: Floats, chosen: Bools) -> Bools:
        """Replace the chosen values in past slots. Returns those that had none. All are (slot, series)."""
        age, before = self.newest - slots, self.history.read(int(slots[0]), len(slots)).T
        chosen = chosen & ((age >= 0) & (age < self.history.length))[:, None]
        self.history.write(int(slots[0]), np.where(chosen, values, before).T)
        self.oldest[...] = min(int(slots[0]), int(self.oldest))
        first_time: Bools = chosen & np.isnan(before)
        return first_time

    def fill(self, rows: Rows, history: Floats, newest: int) -> None:
        """Where these series have no value, take that of a history that ends with the slot `newest`."""
        if (length := min(history.shape[1], newest - int(self.newest) + self.history.length)) > 0:
            own = self.history.read(first := newest + 1 - length, length, rows)
            self.history.write(first, np.where(np.isnan(own), history[:, -length:], own), rows)
            self.oldest[...] = min(first, int(self.oldest))
        self.discard_block()

    def past(self, rows: Rows) -> Floats:
        """These series' whole history, up to the newest slot."""
        return self.history.read(int(self.newest) + 1 - self.history.length, self.history.length, rows)

    def discard_block(self) -> None:
        self.first[...] = -1

    def is_rest_day(self, slot: int) -> bool:
        day = slot // self._slots
        return (day + EPOCH_WEEKDAY) % 7 in self._settings.weekend or self._is_holiday(day)

    def days_off(self, slots: Ints) -> Bools:
        """For a run of slots: which are on a rest day, and which on a holiday."""
        days = slots // self._slots
        span = range(days[0], days[-1] + 1)
        kinds = [(self.is_rest_day(day * self._slots), self._is_holiday(day)) for day in span]
        marks: Bools = np.array(kinds).take(days - days[0], 0).T
        return marks

    def _calendar(self, first: int) -> _Calendar:
        """For the weeks that have any history."""
        slots = np.arange(first - self._margin, first + self.stats.shape[1] + self._margin)
        weeks = -(-(int(slots[-1]) - int(self.oldest)) // (7 * self._slots))
        days = min(7 * max(weeks, 1), self.days)
        back, today = np.arange(1, days + 1)[:, None], slots // self._slots
        oldest = int(today[0]) - days
        holiday = np.fromiter(map(self._is_holiday, range(oldest, int(today[-1]) + 1)), bool)
        was_holiday, is_holiday = holiday[today - back - oldest], holiday[today - oldest]
        weekdays = (today - back + EPOCH_WEEKDAY) % 7
        weekday = np.where(is_holiday, max(self._settings.weekend), (today + EPOCH_WEEKDAY) % 7)
        return _Calendar(
            back,
            places=slots - first + (days - back) * self._slots,
            was_holiday=was_holiday,
            rested=self._is_weekend[weekdays] | was_holiday,
            rests=self._is_weekend[weekday],
            weekends=self._is_weekend[weekdays[:7]],
            same_weekday=np.argmax(weekdays[:7] == weekday, axis=0),
        )

    def _past_events(self, first: int, length: int) -> Callable[[slice], Bools | None]:
        """For some series: whether a known event applied in each of the slots before `first`, if any did."""
        found = (
            self._schedule.applying(self._middles(np.arange(first - length, first))) if self._schedule else []
        )

        def applied(series: slice) -> Bools | None:
            marks = None
            for _, rows, when in found:
                if (own := rows[series]).any():
                    marks = np.zeros((len(own), length), bool) if marks is None else marks
                    marks[own] |= when
            return marks

        return applied

    def _middles(self, slots: Ints) -> Ints:
        """As instants, with each day's offset at about its noon."""
        settings, (days, slots) = self._settings, np.divmod(slots, self._slots)
        noons = range(days[0] * DAY + DAY // 2, (days[-1] + 1) * DAY, DAY)
        offsets = np.array([settings.utc_offset(noon - settings.utc_offset(noon)) for noon in noons])
        middles: Ints = days * DAY - offsets[days - days[0]] + (2 * slots + 1) * settings.interval // 2
        return middles

    def _estimate(self, first: int, series: slice, calendar: _Calendar, events: Bools | None) -> ProfileBlock:
        # Arrays here are (series, day back, slot).
        back, places, was_holiday, rested, rests, weekends, same_weekday = calendar
        history, *summary = self._usable(first, series, len(back) * self._slots, events)
        past = history.take(places, axis=1, mode="clip")
        seen, alike = (past == past) & ((places >= 0) & (places < history.shape[1])), rested == rests
        ordinary = np.ones((len(past), len(rests)), bool)
        if events is not None:
            # They are left out, except at times for which there is no ordinary day of this kind.
            during = events.take(places, axis=1, mode="clip") & seen
            ordinary = ((seen & alike) > during).any(1) | ~(alike & during).any(1)
            seen &= ~(during & ordinary[:, None])
        past, there = np.where(seen, past, 0), seen.astype(np.float32)

        tuning, middle, broad = self._settings.tuning, self._middle, self._broad
        by_age = 0.5 ** (back / tuning.profile_half_life)
        weights = there * (by_age * np.where(was_holiday, tuning.holiday_weight, 1)).astype(np.float32)
        nearby = broad(there) + TINY
        weights *= outlier_weights(np.where(seen, broad(past) / nearby, np.nan), rested, tuning)
        shrink = np.where(weekends, tuning.rest_day_shrink, tuning.workday_shrink).astype(np.float32)
        spread_of = self._spread(weights * np.where(alike, 1, 0.2).astype(np.float32))
        fit = NestedMeans(past, weights, rest_share := rested.astype(np.float32), shrink, middle)
        for _ in range(2):
            errors = (past - fit.of_past_days()) * there
            spread = spread_of(errors)
            fit = NestedMeans(
                past, weights * self._robust_weights(errors, nearby, spread), rest_share, shrink, middle
            )
        errors = (past - fit.of_past_days()) * there

        support, known = (weights * alike).sum(1), weights.sum(1)
        group = np.where(rests, fit.rest, fit.work)
        narrow = smoothed(group, known, self._narrow)
        own_day = fit.weekday[:, same_weekday, np.arange(len(rests))]
        usual = narrow + own_day
        by_age = 0.5 ** (back / tuning.recent_half_life)
        recent_weights = weights * (by_age * np.where(alike, 1, 0.3)).astype(np.float32)
        clipped = bounded(errors, 3 * spread[:, None])
        near = middle(there)
        days = np.where(near > 0.3, middle((past - usual[:, None]) * there) / (near + TINY), np.nan)
        yesterday, last_week = (middle(clipped[:, 0:7:6]) / (near[:, 0:7:6] + 0.2)).swapaxes(0, 1)
        inner = slice(self._margin, -self._margin)
        stats = SlotStats(
            usual=usual,
            spread=spread,
            support=np.where(middle(known) > 0.02, 0.1 + smoothed(support, np.ones_like(known), middle), 0),
            ordinary=ordinary.astype(np.float32),
            sharp=(group - narrow) * (known > 0),
            broad=smoothed(group, known, middle) - narrow,
            weekday=own_day,
            recent=broad((clipped * recent_weights).sum(1)) / (broad(recent_weights.sum(1)) + 0.2),
            yesterday=yesterday,
            last_week=last_week,
            other_days=smoothed(np.where(rests, fit.work, fit.rest), known, middle) - usual,
            median=np.zeros_like(usual),
        )
        days = np.ascontiguousarray(days[:, :, inner].mT)
        stats.median[:, inner] = median_of_days(np.where((alike > was_holiday)[:, inner].T, days, np.nan))
        return ProfileBlock(first, np.array(stats).transpose(1, 2, 0)[:, inner], days, *summary)

    def _usable(
        self, first: int, series: slice, length: int, events: Bools | None
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """So many slots before `first`, if they count; then the last three fields of `ProfileBlock`."""
        size, ahead = self.history.length, int(self.newest) + 1 - first
        history = self.history.read(first - length, length, series)
        history[:, : max(ahead + length - size, 0)] = history[:, max(length + ahead, 0) :] = np.nan
        extremes = np.array([-np.fmin.reduce(history, 1), np.fmax.reduce(history, 1)]).T
        # A known event is neither an anomaly nor a new level.
        screened = history if events is None else np.where(events, np.nan, history)
        factors = np.array([self._screening.screen(readings, first) for readings in screened])
        history = screened if events is None else np.where(events, history, screened)
        hour_starts = self._hour_starts[self._hour_starts < length]
        hours = np.logical_or.reduceat(history == history, hour_starts, axis=1).sum(1, np.float32)
        return history, hours, np.fmax(extremes, NO_EXTREMES), factors

    def _spread(self, weights: Floats) -> Callable[[Floats], Floats]:
        """From errors to their mean size by slot, drawn toward that of the whole block."""
        weight = weights.sum(1)
        whole, nearby = weight.sum(1, keepdims=True) + TINY, self._broad(weight) + 2

        def spread(errors: Floats) -> Floats:
            total = (abs(errors) * weights).sum(1)
            sizes: Floats = (self._broad(total) + 2 * total.sum(1, keepdims=True) / whole) / nearby + TINY
            return sizes

        return spread

    def _robust_weights(self, errors: Floats, nearby: Floats, spread: Floats) -> Floats:
        """Less weight for a lone outlier, and much less for a day that is off for hours on end."""
        scaled = errors / spread[:, None]
        lasting = self._broad(scaled) / nearby
        weights: Floats = 1 / (np.maximum(abs(scaled) / 1.5, 1) * (1 + (lasting / 2) ** 2))
        return weights
