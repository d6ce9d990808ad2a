"""The models' inputs: how far each series stands from its profile, in units of its own noise.

No input has a unit, so a model fitted on one road works on another.
"""

from typing import NamedTuple

import numpy as np

from edgecast.engine.neighbours import Neighbours
from edgecast.engine.profile import OTHER_DAYS, ROWS, SPREAD, SUPPORT, USUAL, Outlook, Profile
from edgecast.engine.settings import Settings
from edgecast.engine.timeline import DAY
from edgecast.models.bank import Bank, Bools, Floats

SPANS = ("short", "medium", "long", "day")
GAPS = ROWS[3:]
SIGNED = (
    "residual",
    "residual_1",
    "residual_2",
    *(f"mean_{span}" for span in SPANS),
    "soft",
    "soft_short",
    "soft_medium",
    "alike_now",
    "alike_short",
    "alike_medium",
    "ahead_now",
    "ahead_surprise",
    "side_count",
    "side_travel_time",
    "side_speed",
    "side_occupancy",
    "analog_now",
    *(f"{gap}_now" for gap in GAPS[:5]),
    "bias",
    *GAPS,
    "slope",
    "ratio_now",
    *(f"ratio_{span}" for span in SPANS),
    "spread_now",
    "spread_short",
    "spread_medium",
    "other_days_fit",
    "analog",
    "analog_slow",
    "skew",
)
CONTEXT = (
    "lead",
    "interval",
    "is_count",
    "hour",
    "rest_day",
    "support",
    "spread_ahead",
    "spread_change",
    "level",
    "level_change",
    "unrest_short",
    "unrest_long",
)
FEATURES = SIGNED + CONTEXT
SHARED = SIGNED.index("bias") + 1  # those that are the same at every horizon
LIMIT = 60  # noise units
F = np.float32


class View(NamedTuple):
    """One interval as the models see it. Nothing has been learned from it yet."""

    inputs: Floats  # (series, horizon, FEATURES)
    anchor: Floats  # (series, horizon); a model's output times `scale` is added to it
    scale: Floats  # (series,)
    known: Bools  # (series, horizon): the profile has something to say
    updates: dict[str, Floats]
    neighbour_signals: tuple[Floats, Floats]


class Features(Bank):
    def __init__(self, is_count: Bools, settings: Settings, profile: Profile) -> None:
        size, interval = len(is_count), settings.interval
        self._is_count = is_count.astype(F)
        self._profile = profile
        self._interval = interval
        self._horizons = np.array(settings.horizons)
        self._steps = np.array([0, *settings.horizons])
        # Noise in the square root of a Poisson count is 0.4; a quiet detector should not look precise.
        self._least_scale = np.where(is_count, 0.15, 0.005).astype(F)
        stretch = (900 / interval) ** 0.5
        half_lives = np.array([1.2 * stretch, 3.5 * stretch, 12 * stretch, max(DAY / interval, 40)])
        self._rates = (1 - 0.5 ** (1 / half_lives)).astype(F)
        self._slow_rate = min(interval / (5 * DAY), 1 / 300)
        self.neighbours = Neighbours(size)
        self.count = np.zeros(size, F)
        self.level = np.zeros(size, F)
        self.noise = np.zeros(size, F)
        self.lags = np.zeros((size, 2), F)
        self.surprise = np.zeros(size, F)
        # Moving averages by span of: residual, profile, residual over spread, the soft residual, unrest,
        # and the residual's product with, and the square of, the gap to the other kind of day.
        self.means = np.zeros((size, 7, len(SPANS)), F)
        self.distances = np.zeros((size, 2, profile.days), F)
        self.side_means = np.full((size, 4), np.nan, F)
        self.side_noise = np.full((size, 4), 0.05, F)

    @property
    def recent_residual(self) -> Floats:
        return self.means[:, 0, 1]

    def look(self, slot: int, values: Floats, side: Floats, outlook: Outlook, skipped: int) -> View:
        """`values` and `side` (the detector's four quantities) are transformed, and NaN where missing."""
        size = len(values)
        places = slot - outlook.first + self._steps
        rows = outlook.rows[:, places]
        now, ahead = rows[:, 0], rows[:, 1:]
        present = values == values
        profiled = now[:, SUPPORT] > 0
        usable = present & profiled
        scale = np.maximum(self.noise, self._least_scale)
        unit = 1 / scale

        before, lags = self.means, self.lags
        if skipped:
            fade = ((1 - self._rates) ** (skipped / 2)).astype(F)
            before = before * fade
            before[:, 1], before[:, 4] = self.means[:, 1], self.means[:, 4]
            lags = np.repeat(before[:, 0, :1], 2, axis=1)
        expected = (before[:, 0, 0] + before[:, 0, 1]) * F(0.5)
        residual = np.where(usable, values - now[:, USUAL], expected * F(0.9))
        surprise = (residual - expected) * usable
        scaled_surprise = np.minimum(np.maximum(surprise * unit, -4), 4)

        signals = np.empty((size, 4), F)
        signals[:, 0] = residual * unit
        signals[:, 1:3] = before[:, 0, :2] * unit[:, None]
        signals[:, 1:3] += self._rates[:2] * (signals[:, :1] - signals[:, 1:3])
        signals[:, 3] = scaled_surprise
        others = self.neighbours.means(_soften(signals, 6))
        if not usable.all():
            stand_in = (expected * F(0.7) + others[:, 0, 0] * scale * F(0.2)) * profiled
            residual = np.where(usable, residual, stand_in)

        spread = rows[:, :, SPREAD] + (F(0.3) * scale)[:, None]
        height = (rows[:, :, USUAL] * self._is_count[:, None]) + (1 - self._is_count[:, None])
        height = np.maximum(height, F(0.6))
        latest = np.empty((size, 7), F)
        latest[:, 0] = residual
        latest[:, 1] = height[:, 0]
        latest[:, 2] = residual / spread[:, 0]
        latest[:, 3] = soft = _soften(residual * unit, 2)
        latest[:, 4] = np.where(usable, abs(surprise) * unit, before[:, 4, 2])
        latest[:, 5] = residual * now[:, OTHER_DAYS]
        latest[:, 6] = now[:, OTHER_DAYS] ** 2
        means = before + self._rates * (latest[:, :, None] - before)

        days = outlook.days[:, places]
        misfit = np.fmin(abs(days[:, 0] - residual[:, None]) / spread[:, :1], 6)
        distances = self.distances + self._rates[1:3, None] * (misfit[:, None] - self.distances)
        likeness = np.exp((distances.min(2, keepdims=True) - distances) * np.array([[4], [8]], F))
        has_day = days == days
        likeness = likeness.transpose(0, 2, 1)
        analogs = (np.where(has_day, days, 0) @ likeness) / (has_day.astype(F) @ likeness + F(0.3))

        side_means = np.where(self.side_means == self.side_means, self.side_means, side)
        side_gap = side - side_means
        side_gap[side_gap != side_gap] = 0

        inputs = np.empty((size, len(self._horizons), len(FEATURES)), F)
        shared = np.empty((size, SHARED), F)
        shared[:, 0] = residual
        shared[:, 1:3] = lags
        shared[:, 3:7] = means[:, 0]
        shared[:, 19] = analogs[:, 0, 0]
        shared[:, 20:25] = now[:, 3:8]
        shared[:, 7:19] = 0
        shared[:, 25] = 0
        shared *= unit[:, None]
        shared[:, 7] = soft
        shared[:, 8:10] = means[:, 3, :2]
        shared[:, 10:13] = others[:, 0, :3]
        shared[:, 13:15] = others[:, 1, ::3]
        shared[:, 15:19] = _soften(side_gap / self.side_noise, 6)
        shared[:, 25] = 1
        inputs[:, :, :SHARED] = shared[:, None]

        own = inputs[:, :, SHARED : len(SIGNED)]
        own[:, :, :8] = ahead[:, :, 3:]
        own[:, :, 8] = (ahead[:, :, USUAL] - now[:, None, USUAL]) * F(0.3)
        own[:, :, 9] = (residual / height[:, 0])[:, None] * height[:, 1:]
        own[:, :, 10:14] = (means[:, 0] / (means[:, 1] + F(0.3)))[:, None] * height[:, 1:, None]
        own[:, :, 14] = latest[:, 2:3] * spread[:, 1:]
        own[:, :, 15:17] = means[:, None, 2, :2] * spread[:, 1:, None]
        own[:, :, 17] = (means[:, 5, 1] / (means[:, 6, 1] + 4 * scale * scale))[:, None] * ahead[
            :, :, OTHER_DAYS
        ]
        own[:, :, 18:20] = analogs[:, 1:]
        own[:, :, 20] = spread[:, 1:] - scale[:, None]
        own[:, :, 7] *= F(0.2)
        own *= unit[:, None, None]
        np.clip(inputs[:, :, : len(SIGNED)], -LIMIT, LIMIT, out=inputs[:, :, : len(SIGNED)])

        context = inputs[:, :, len(SIGNED) :]
        slots = self._profile.slots
        context[:, :, 0] = self._horizons * (self._interval / 60)
        context[:, :, 1] = self._interval / 60
        context[:, :, 2] = self._is_count[:, None]
        context[:, :, 3] = (slot + self._horizons) % slots * (24 / slots)
        context[:, :, 4] = self._profile.is_rest_day(slot)
        context[:, :, 5] = ahead[:, :, SUPPORT]
        context[:, :, 6] = spread[:, 1:] * unit[:, None]
        context[:, :, 7] = spread[:, 1:] / spread[:, :1]
        context[:, :, 8] = height[:, 1:] / (means[:, 1, 3:] + F(0.3))
        context[:, :, 9] = height[:, 1:] / height[:, :1]
        context[:, :, 10:12] = means[:, None, 4, ::2]

        # Until the profile knows a slot, the series' own recent level stands in.
        level = np.where(
            present, np.where(self.count > 0, self.level + F(0.8) * (values - self.level), values), self.level
        )
        known = (ahead[:, :, SUPPORT] > 0) & (profiled | ~present)[:, None]
        anchor = np.where(known, ahead[:, :, USUAL], level[:, None])

        count = self.count + present
        change = np.where(usable, abs(surprise), abs(level - self.level))
        rate = np.maximum(2 / (count + 1), self._slow_rate) * (present & (self.count > 0))
        capped = np.where(count > 10, np.minimum(change, 5 * scale), change)
        side_rate = np.maximum(1 / (count + 1), self._slow_rate)[:, None].astype(F)
        updates = {
            "count": count,
            "level": level,
            "noise": self.noise + rate * (capped - self.noise),
            "lags": np.stack([residual, lags[:, 0]], axis=1),
            "surprise": scaled_surprise,
            "means": means,
            "distances": distances,
            "side_means": side_means + side_rate * side_gap,
            "side_noise": self.side_noise
            + side_rate * (side == side) * (abs(side_gap) + F(0.005) - self.side_noise),
        }
        together = soft * usable
        return View(
            inputs,
            anchor,
            scale,
            known,
            updates,
            (np.stack([together, scaled_surprise], axis=1), np.stack([together, self.surprise], axis=1)),
        )

    def learn(self, view: View) -> None:
        for name, array in view.updates.items():
            getattr(self, name)[...] = array
        self.neighbours.learn(*view.neighbour_signals)


def _soften(values: Floats, bend: float) -> Floats:
    """Nearly unchanged within `bend` of zero; a spike beyond it counts for little more."""
    return np.tanh(values * F(1 / bend)) * F(bend)
