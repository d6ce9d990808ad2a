"""How each series has lately departed from its profile: lags, moving averages and its level of noise.

The residual is a reading less the profile. The innovation is the residual less its expected value.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats, as_tuples, last_present, moving_means, preceded
from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.observe.neighbours import Neighbours
from edgecast.engine.observe.profile import NO_EXTREMES, ProfileBlock, SlotStats
from edgecast.engine.scale import LOWEST
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

SHORT, MEDIUM, LONG, DAILY = range(4)
# Rows of `Residuals.means`, in the order of `Signals`.
_RESIDUAL, _HEIGHT, _STANDARD, _VOLATILITY = 0, 1, 2, 4
_OUTWARD = np.array([-1, 1], np.float32)


class Signals(NamedTuple):
    """What is averaged: each has a value by series, and as moving averages a first axis of spans."""

    residual: Floats
    height: Floats  # of the profile
    standard: Floats  # the residual over the profile's spread
    soft: Floats  # the residual in noise units, with spikes cut down
    volatility: Floats  # the size of innovations, in noise units
    other_product: Floats  # these two regress the residual on the gap to the other kind of day
    other_square: Floats


class ResidualStats(NamedTuple):
    """What the models are told of the residuals. Each array has a first axis of intervals."""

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
    """The residuals with a run of intervals more in them."""

    stats: ResidualStats
    slow_rate: Floats  # quick at first, so that a first guess is soon forgotten
    updates: dict[str, Floats]
    neighbours: Neighbours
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


def _news(residual: Floats, short: Floats, innovation: Floats, noise: Floats, usable: Bools) -> Floats:
    """(..., series, 3): what neighbours are told, in noise units. A series without a reading has no news."""
    news = np.empty((*usable.shape, 3), np.float32)
    news[..., 0], news[..., 1], news[..., 2] = residual, short, innovation
    return soften(news / noise[..., None], 5) * usable[..., None]


def _cut_to(mean: float, quicker: float, slack: float) -> float:
    """A slow mean keeps only what a quicker one still shows of a departure."""
    return min(max(mean, min(quicker, 0) - slack), max(quicker, 0) + slack)


class Residuals(Bank):
    """Arrays are (interval, series), for a run of intervals within one block of the profile."""

    def __init__(self, is_count: Bools, is_detector: Bools, settings: Settings) -> None:
        size, interval, self._tuning = len(is_count), settings.interval, settings.tuning
        # The root of a Poisson count varies by 0.4; a dead-quiet detector should not look precise.
        self._least_noise = np.where(is_count, 0.15, 0.01)
        self._rates = rates_of(settings)
        self._slow_rate = min(interval / (5 * DAY), 1 / 300)
        self._level_memory = 0.5 ** (interval / settings.tuning.level_half_life)
        self._per_hour, self._block_length = HOUR / interval, settings.block_length
        self.neighbours = Neighbours(is_detector, settings.tuning)
        self.extremes = np.tile(NO_EXTREMES, (size, 1))
        self.age = np.zeros(size, np.float32)
        self.count = np.zeros(size, np.float32)
        self.factors = np.ones(size, np.float32)
        self.level: Floats = np.zeros(size, np.float32)
        self.noise = np.where(is_count, 0.6, 0.3)
        self.lags = np.zeros((size, 2), np.float32)
        self.previous = np.zeros((size, 2), np.float32)  # the soft residual and the innovation
        self.products = np.zeros((size, 3), np.float32)
        self.means = np.zeros((size, len(Signals._fields), len(self._rates)))
        self.means[:, _VOLATILITY] = 1
        # Imputing uses the noise and the neighbours as they were when this block began.
        self.block = np.array(-1)
        self.block_noise = self.noise.astype(np.float32)

    def update_for(self, values: Floats, now: SlotStats, skipped: int, block: ProfileBlock) -> ResidualUpdate:
        """Changes nothing. `values` is NaN where missing; `skipped` intervals before had no readings."""
        present, profiled = values == values, now.support > 0
        usable, height = present & profiled, np.maximum(now.usual, LOWEST)
        before, lags, first_count = self._resumed(skipped, block)
        neighbours, block_noise = self.neighbours, self.block_noise
        if block.first != self.block:
            neighbours = neighbours.refreshed()
            block_noise = np.maximum(self.noise, self._least_noise).astype(np.float32)

        residual = np.where(usable, values - now.usual, 0)
        quick = self._impute(residual, before[:, _RESIDUAL, :LONG], usable, profiled, neighbours, block_noise)
        innovation = (residual - (quick[:-1, :, SHORT] + quick[:-1, :, MEDIUM]) * 0.5) * usable
        means = np.empty((len(values), *before.shape))
        means[:, :, _RESIDUAL, :LONG] = quick[1:]
        # The profile's height starts from its first known value, not from zero.
        fresh = ((before[:, _HEIGHT, DAILY] == 0) & (profiled.cumsum(0) == 1)) | (block.hours < 24)
        rates = np.where(fresh[..., None], 1, self._rates) * profiled[..., None]
        means[:, :, _HEIGHT] = moving_means(before[:, _HEIGHT], rates, height[..., None])

        counted = present.cumsum(0, np.float32)
        count = np.minimum(first_count + (counted - present), self._most_readings(block.hours))
        started, slow_rate = count > 0, np.maximum(2 / (count + 3), self._slow_rate)
        rates = present * (1 - np.float32(self._level_memory) * started)
        level = moving_means(self.level, rates, np.where(present, values, 0))
        step = np.where(present, values - preceded(self.level, level), 0)
        rate, change = slow_rate * (present & started), abs(np.where(usable, innovation, step))
        noise, typical, last_noise = self._follow_noise(means, before, residual, change, count, rate)

        latest = np.empty((*values.shape, len(Signals._fields)), np.float32)
        soft, volatility = soften(residual / noise, 2), abs(innovation) / noise
        if np.count_nonzero(usable) < usable.size:  # there it returns to its long mean
            lasting = moving_means(before[:, _VOLATILITY, LONG], self._rates[LONG] * usable, volatility)
            volatility = np.where(usable, volatility, lasting.astype(np.float32))
        latest.transpose(2, 0, 1)[...] = Signals(
            residual,
            height,
            residual / (now.spread + 0.3 * noise),
            soft,
            volatility,
            residual * now.other_days,
            now.other_days * now.other_days,
        )
        rates = np.empty(means[:, :, _STANDARD:].shape, np.float32)
        rates[...] = self._rates
        rates[:, :, _VOLATILITY - _STANDARD, LONG] *= usable
        means[:, :, _STANDARD:] = moving_means(before[:, _STANDARD:], rates, latest[:, :, _STANDARD:, None])

        news = _news(residual, quick[1:, :, SHORT], innovation, noise, usable)
        shared = np.dstack([soft * usable, news[..., 2]])
        earlier = preceded(self.previous, shared)
        pairs = np.dstack([soft, earlier[..., 0], soften(quick[:-1, :, MEDIUM] / noise, 2)]) * shared[..., :1]
        products = moving_means(self.products, (rate * typical)[..., None], pairs)
        earlier[..., 0] = shared[..., 0]
        course = np.concatenate([lags.T[::-1], residual])
        all_lags = np.dstack([course[1:], course[:-1]])
        extremes = np.fmax.accumulate(values[..., None] * _OUTWARD)
        extremes = np.fmax(np.maximum(self.extremes, block.extremes), extremes)
        seen, steps = last_present(present), np.arange(len(values))[:, None]
        age = (steps - seen + (self.age + skipped) * (seen < 0)).astype(np.float32)
        stats = ResidualStats(
            latest,
            means.astype(np.float32),
            all_lags[:-1],
            noise,
            neighbours.means(news),
            products,
            level,
            count,
            typical,
            extremes,
            age,
        )
        courses = {
            "count": count + present,
            "extremes": extremes,
            "age": age,
            "level": level,
            "lags": all_lags,
            "previous": shared,
            "products": products,
            "means": means,
        }
        updates = {name: course[-1].copy() for name, course in courses.items()}
        updates |= {"factors": block.factors.copy(), "noise": last_noise}
        updates |= {"block": np.array(block.first), "block_noise": block_noise}
        return ResidualUpdate(stats, slow_rate, updates, neighbours, (shared, earlier))

    def learn(self, update: ResidualUpdate) -> None:
        self.adopt(update.updates)
        self.neighbours = update.neighbours
        self.neighbours.learn(*update.neighbour_signals)

    def start_from(self, last: Floats, present: Bools) -> None:
        """After intervals that are not followed here, each series' last value is all that is known."""
        seen = last_present(present)[-1]
        self.level, self.count = last, np.maximum(self.count, seen >= 0)
        self.age = (len(present) - 1 - seen + self.age * (seen < 0)).astype(np.float32)

    def _most_readings(self, hours: Floats) -> Floats:
        """What was learned from readings that no longer count is soon forgotten."""
        most: Floats = np.floor(hours * self._per_hour) + self._block_length
        return most

    def _resumed(self, skipped: int, block: ProfileBlock) -> tuple[Floats, Floats, Floats]:
        """The means, lags and count to go on from, after a gap or a revision of the profile's level."""
        means, lags, count = self.means, self.lags, self.count
        if skipped:
            means = means * (1 - self._rates) ** (skipped / 2)
            means[:, [_HEIGHT, _VOLATILITY]] = self.means[:, [_HEIGHT, _VOLATILITY]]
            lags = means[:, _RESIDUAL, [SHORT, SHORT]].astype(np.float32)
        if np.count_nonzero(block.factors != self.factors):
            revised = abs(np.log(block.factors / self.factors)) > np.log(self._tuning.revised_factor)
            means, lags = means.copy(), lags * ~revised[:, None]
            means[revised], means[revised, _VOLATILITY] = 0, 1
            count = np.minimum(count, self._most_readings(block.hours * ~revised))
        return means, lags, count

    def _impute(
        self,
        residual: Floats,
        first: Floats,
        usable: Bools,
        profiled: Bools,
        neighbours: Neighbours,
        noise: Floats,
    ) -> Floats:
        """In place: a series without a reading keeps its course, moved as its neighbours have moved.

        Returns the short and the medium mean before each interval, and after the last.
        """
        tuning, rates, lacking = self._tuning, self._rates[:LONG], profiled > usable
        means = np.empty((len(residual) + 1, *first.shape), np.float32)
        means[0], done = first, 0
        for at in lacking.any(1).nonzero()[0].tolist():
            if done < at:
                means[done + 1 : at + 1] = moving_means(means[done], rates, residual[done:at, :, None])
            own, (short, medium), done = residual[at], means[at].T, at
            expected = (short + medium) * 0.5
            news = _news(own, short + rates[SHORT] * (own - short), own - expected, noise, usable[at])
            news[:, 0] = usable[at]
            share, level, innovation = neighbours.means(news)[:, 0].T
            pull = tuning.imputed_level_pull * (level * noise - share * expected)
            pull += tuning.imputed_innovation_pull * innovation * noise
            imputed = tuning.imputed_persistence * expected + pull / (share + tuning.few_neighbours)
            np.copyto(own, imputed, where=lacking[at])
        means[done + 1 :] = moving_means(means[done], rates, residual[done:, :, None])
        return means

    def _follow_noise(
        self, means: Floats, before: Floats, residual: Floats, change: Floats, count: Floats, rate: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Fills in the slow means of the residual. Returns `noise` and `typical`, and the last noise.

        Each of them depends on the others an interval before, so plain Python does this faster than NumPy.
        """
        tuning, (long_rate, daily_rate) = self._tuning, self._rates[LONG:].tolist()
        slack_noise, gross_noise, gross_share = tuning.slow_mean_slack, tuning.gross_noise, tuning.gross_share
        heights = means[:, :, _HEIGHT, MEDIUM:].transpose(2, 0, 1) + LOWEST
        limit = np.where(count > 10, 5, np.inf)
        facts = as_tuples([residual, means[:, :, _RESIDUAL, MEDIUM], change, limit, rate, *heights])
        starts = np.vstack([self.noise, self._least_noise, before[:, _RESIDUAL, LONG:].T])
        found: list[float] = []
        last = []
        for mean_change, least, long, daily in starts.T.tolist():
            for own, medium, size, most, share, height, long_height, daily_height in islice(
                facts, len(means)
            ):
                noise = least if mean_change < least else mean_change
                long += long_rate * (own - long)
                daily += daily_rate * (own - daily)
                slack = slack_noise * noise
                if not (-slack < long < slack and -slack < daily < slack):
                    long = _cut_to(long, medium * long_height / height, slack)
                    daily = _cut_to(daily, long * daily_height / long_height, slack)
                # A departure that has lasted for days is the new level, and typical again.
                gross = medium - daily * height / daily_height
                gross /= gross_noise * noise + gross_share * height
                gross *= gross
                typical = 1 / (1 + gross * gross)
                most *= noise
                mean_change += share * typical * ((size if size < most else most) - mean_change)
                found += noise, typical, long, daily
            last.append(mean_change)
        table = np.array(found).reshape(len(last), -1, 4).swapaxes(0, 1)
        means[:, :, _RESIDUAL, LONG:] = table[..., 2:]
        noises, typicals = table[..., :2].transpose(2, 0, 1).astype(np.float32, "C")
        return noises, typicals, np.array(last)
