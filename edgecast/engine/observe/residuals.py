"""How each series has lately departed from its profile: lags, moving averages and its level of noise.

The residual is a reading less the profile. The innovation is the residual less its expected value.
"""

from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.durations import DAY
from edgecast.engine.observe.neighbours import Neighbours
from edgecast.engine.observe.profile import BLOCKS_A_DAY, NO_EXTREMES, ProfileBlock, SlotStats
from edgecast.engine.scale import LOWEST
from edgecast.engine.settings import Settings
from edgecast.engine.tuning import Tuning
from edgecast.models.bank import Bank

SHORT, MEDIUM, LONG, DAILY = range(4)
# Rows of `Residuals.means`, in the order of `Signals`.
_RESIDUAL, _HEIGHT, _VOLATILITY = 0, 1, 4
_BLOCK_HOURS = 24 // BLOCKS_A_DAY  # the most by which a block of the profile is behind
_OUTWARD = np.array([-1, 1], np.float32)


class Signals(NamedTuple):
    """What is averaged: each is (series,) for one interval, and (span, series) as moving averages."""

    residual: Floats
    height: Floats  # of the profile
    standard: Floats  # the residual over the profile's spread
    soft: Floats  # the residual in noise units, with spikes cut down
    volatility: Floats  # the size of innovations, in noise units
    other_product: Floats  # these two regress the residual on the gap to the other kind of day
    other_square: Floats


class ResidualStats(NamedTuple):
    """What the models are told of the residuals. The first axis of each array is the series."""

    latest: Floats  # (series, Signals)
    means: Floats  # (series, Signals, span)
    lags: Floats  # (series, 2): the residuals before the latest
    noise: Floats
    # (series, 2, 3): of the neighbours that move with it and of those that move ahead of it,
    # the residual, its short mean and the innovation, in noise units
    neighbours: Floats
    products: Floats  # (series, 3): of the residual with itself, the one before and the medium mean
    level: Floats  # the series' own recent value, for when the profile knows nothing
    count: Floats  # type: ignore[assignment]  # readings before the latest; hides tuple.count
    typical: Floats  # 1, and near 0 in a gross departure from the profile, which says little of other days
    extremes: Floats  # (series, 2): the lowest good reading, negated, and the highest
    age: Floats  # intervals since the last good reading


class ResidualUpdate(NamedTuple):
    """The residuals with one more interval in them."""

    stats: ResidualStats
    slow_rate: Floats  # quick at first, so that a first guess is soon forgotten
    updates: dict[str, Floats]
    neighbour_signals: tuple[Floats, Floats]


def rates_of(settings: Settings) -> Floats:
    """Of the moving averages, by span."""
    quicker = np.array(settings.tuning.mean_half_lives) * (900 / settings.interval) ** 0.5
    half_lives = np.array([*quicker, max(DAY / settings.interval, 40)])
    rates: Floats = (1 - 0.5 ** (1 / half_lives)).astype(np.float32)
    return rates


def soften(values: Floats, bend: float) -> Floats:
    """Nearly unchanged within `bend` of zero; a spike beyond it counts for little more."""
    softened: Floats = np.tanh(values / bend) * bend
    return softened


def _forget_ended(residuals: Floats, heights: Floats, slack: Floats) -> None:
    """Cut the slow means, in place, to what the quicker ones still show of a departure."""
    if not np.count_nonzero(abs(residuals[:, LONG:].T) > slack):
        return
    for span in (LONG, DAILY):
        quicker = residuals[:, span - 1] * heights[:, span] / heights[:, span - 1]
        least, most = np.minimum(quicker, 0) - slack, np.maximum(quicker, 0) + slack
        residuals[:, span] = np.minimum(np.maximum(residuals[:, span], least), most)


def _typical(residuals: Floats, heights: Floats, noise: Floats, tuning: Tuning) -> Floats:
    """As in `ResidualStats`. A departure that has lasted for days is the new level, and typical again."""
    height = heights[:, MEDIUM]
    departure = residuals[:, MEDIUM] - residuals[:, DAILY] * height / heights[:, DAILY]
    gross = np.square(departure / (tuning.gross_noise * noise + tuning.gross_share * height))
    typical: Floats = 1 / (1 + gross * gross)
    return typical


class Residuals(Bank):
    def __init__(self, is_count: Bools, is_detector: Bools, settings: Settings) -> None:
        size, interval, self._tuning = len(is_count), settings.interval, settings.tuning
        # The root of a Poisson count varies by 0.4; a dead-quiet detector should not look precise.
        self._least_noise = np.where(is_count, 0.15, 0.01).astype(np.float32)
        self._rates = rates_of(settings)
        self._slow_rate = min(interval / (5 * DAY), 1 / 300)
        self._level_memory = np.float32(0.5 ** (interval / settings.tuning.level_half_life))
        self._per_hour = np.float32(3600 / interval)
        self.neighbours = Neighbours(is_detector, settings.tuning)
        self.extremes = np.tile(NO_EXTREMES, (size, 1))
        self.age = np.zeros(size, np.float32)
        self.count = np.zeros(size, np.float32)
        self.factors = np.ones(size, np.float32)
        self.level = np.zeros(size, np.float32)
        self.noise = np.where(is_count, 0.6, 0.3).astype(np.float32)
        self.lags = np.zeros((size, 2), np.float32)
        self.previous = np.zeros((size, 2), np.float32)  # the soft residual and the innovation
        self.products = np.zeros((size, 3), np.float32)
        self.means = np.zeros((size, len(Signals._fields), len(self._rates)), np.float32)
        self.means[:, _VOLATILITY] = 1

    @property
    def recent_residual(self) -> Floats:
        return self.means[:, _RESIDUAL, MEDIUM]

    def update_for(self, values: Floats, now: SlotStats, skipped: int, block: ProfileBlock) -> ResidualUpdate:
        """Changes nothing. `values` is NaN where missing; `skipped` intervals had no readings at all."""
        present, profiled = values == values, now.support > 0
        usable, height = present & profiled, np.maximum(now.usual, LOWEST)
        noise = np.maximum(self.noise, self._least_noise)
        before, lags = self._faded(skipped)
        hours, tuning = block.hours, self._tuning
        if np.count_nonzero(block.factors != self.factors):
            revised = abs(np.log(block.factors / self.factors)) > np.log(tuning.revised_factor)
            before, lags, hours = before.copy(), lags * ~revised[:, None], hours * ~revised
            before[revised], before[revised, _VOLATILITY] = 0, 1
        short, medium = before[:, _RESIDUAL, SHORT], before[:, _RESIDUAL, MEDIUM]
        expected = (short + medium) * 0.5
        residual = np.where(usable, values - now.usual, expected * 0.9)
        innovation = (residual - expected) * usable

        signals = np.array([residual, short + self._rates[SHORT] * (residual - short), innovation]) / noise
        # A series without a reading has no news for its neighbours.
        signals = soften(signals, 5) * usable
        others = self.neighbours.means(signals.T)
        if np.count_nonzero(usable) < len(usable):
            residual = np.where(usable, residual, self._imputed(expected, others, usable, noise) * profiled)

        soft = soften(residual / noise, 2)
        latest = np.array(
            Signals(
                residual,
                height,
                residual / (now.spread + 0.3 * noise),
                soft,
                np.where(usable, abs(innovation) / noise, before[:, _VOLATILITY, LONG]),
                residual * now.other_days,
                now.other_days * now.other_days,
            )
        ).T
        means = before + self._rates * (latest[:, :, None] - before)

        # The profile's height starts from its first known value, not from zero.
        fresh = (before[:, _HEIGHT, DAILY] == 0) | ~profiled | (block.hours < 24)
        if np.count_nonzero(fresh):
            means[fresh, _HEIGHT] = np.where(profiled[:, None], height[:, None], before[:, _HEIGHT])[fresh]

        residuals, heights = means[:, _RESIDUAL], means[:, _HEIGHT] + LOWEST
        _forget_ended(residuals, heights, tuning.slow_mean_slack * noise)
        typical = _typical(residuals, heights, noise, tuning)

        # What was learned from readings that no longer count is soon forgotten.
        count = np.minimum(self.count, (hours + _BLOCK_HOURS) * self._per_hour)
        started = count > 0
        extremes = np.fmax(np.maximum(self.extremes, block.extremes), values[:, None] * _OUTWARD)
        age = (self.age + (skipped + 1)) * ~present
        step = np.where(present, values - self.level, 0)
        level = self.level + step * (1 - self._level_memory * started)
        change = np.where(usable, abs(innovation), abs(step))
        change = np.where(count > 10, np.minimum(change, 5 * noise), change)
        slow_rate = np.maximum(2 / (count + 3), self._slow_rate)
        rate = slow_rate * typical * (present & started)
        shared = np.array([soft * usable, signals[2]]).T
        pairs = np.array([soft, self.previous[:, 0], soften(medium / noise, 2)]) * shared[:, 0]
        products = self.products + rate[:, None] * (pairs.T - self.products)
        return ResidualUpdate(
            ResidualStats(latest, means, lags, noise, others, products, level, count, typical, extremes, age),
            slow_rate,
            {
                "count": count + present,
                "extremes": extremes,
                "factors": block.factors,
                "age": age,
                "level": level,
                "noise": self.noise + rate * (change - self.noise),
                "lags": np.array([residual, lags[:, 0]]).T,
                "previous": shared,
                "products": products,
                "means": means,
            },
            (shared, np.array([shared[:, 0], self.previous[:, 1]]).T),
        )

    def learn(self, update: ResidualUpdate) -> None:
        self.adopt(update.updates)
        self.neighbours.learn(*update.neighbour_signals)

    def _imputed(self, expected: Floats, others: Floats, usable: Bools, noise: Floats) -> Floats:
        """The residual of a series without a reading: its own course, moved as its neighbours have moved."""
        share = self.neighbours.means(usable[:, None].astype(np.float32))[:, 0, 0]
        their_level, their_innovation = others[:, 0, 1] * noise, others[:, 0, 2] * noise
        tuning, gap = self._tuning, their_level - share * expected
        pull = tuning.imputed_level_pull * gap + tuning.imputed_innovation_pull * their_innovation
        imputed: Floats = tuning.imputed_persistence * expected + pull / (share + tuning.few_neighbours)
        return imputed

    def _faded(self, skipped: int) -> tuple[Floats, Floats]:
        if not skipped:
            return self.means, self.lags
        means = self.means * (1 - self._rates) ** (skipped / 2)
        means[:, [_HEIGHT, _VOLATILITY]] = self.means[:, [_HEIGHT, _VOLATILITY]]
        return means, means[:, _RESIDUAL, [SHORT, SHORT]]
