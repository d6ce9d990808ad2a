"""The page's figures. Their margins are fixed, since laying out a figure takes longer than drawing it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from edgecast.arrays import Floats
from edgecast.engine.durations import DAY
from edgecast.engine.forecast.members import MEMBERS
from edgecast.lab.alerts.scores import AlertScore
from edgecast.lab.pages.figures import COLOURS, INK, MUTED, embed, figure
from edgecast.lab.report.accuracy import ReportSums
from edgecast.lab.report.data import ReportData
from edgecast.lab.report.labels import lead_time, plural
from edgecast.lab.report.scope import GOOD, MISSING, STATES, good_values
from edgecast.lab.report.summary import SeriesSummary
from edgecast.lab.report.time_axis import time_axis
from edgecast.text import UNITS, duration

OURS, FAULT = COLOURS[:2]
METHODS = (("edgecast", OURS, "-"), ("Last value", MUTED, "--"), ("Weekly average", COLOURS[4], "-."))
SITE_GAP = "whole site silent", "#b8c1cb"  # drawn as one more state
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
LONGEST_LABEL = 28
PLOTS_IN_A_ROW = 4


@contextmanager
def _fixed_figure(height: float, left: float = 0.07) -> Iterator[Figure]:
    with figure(height) as fig:
        fig.set_layout_engine(None)
        fig.subplots_adjust(left, 0.45 / height, 0.985, 1 - 0.32 / height, wspace=0.16)
        yield fig


def _legend(axes: Axes, spacing: float = 1.2, **options: object) -> None:
    """In one row, above the right-hand corner."""
    axes.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=12, borderpad=0, columnspacing=spacing, **options
    )


def _hours(axes: Axes) -> None:
    axes.set_xticks(range(0, 24, 6), [f"{hour:02}:00" for hour in range(0, 24, 6)])
    axes.set_xlim(0, 24)


def _scale(axes: Axes, label: str, from_zero: bool = True) -> None:
    bottom, top = axes.get_ylim()
    axes.set_ylim(0 if from_zero else max(bottom, 0), max(top, 0.1))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.set_ylabel(label)


def _mean(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # where all are NaN
        means: Floats = np.nanmean(values, axis)
    return means


def _coarser(lines: Floats, most: int) -> Floats:
    """Means along the last axis, so that it has no more than `most` points."""
    length = lines.shape[-1]
    together = -(-length // most)
    return _mean(lines[..., length % together :].reshape(*lines.shape[:-1], -1, together), -1)


def _unit(data: ReportData, quantity: str) -> str:
    unit = UNITS[quantity]
    return f"{unit} / {data.scope.interval / 60:g} min" if quantity == "count" else unit


def errors(data: ReportData, quantity: str) -> Markup:
    scope, accuracy = data.scope, data.accuracy
    group, by_horizon = scope.quantities.index(quantity), accuracy.of_series(scope.rows_of(quantity))
    paired = by_horizon[0].has_weekly

    def compare(axes: Axes, x: Floats, sums: Sequence[ReportSums], title: str, each: bool = False) -> None:
        maes = np.array(
            [one.maes(one.paired_points >= 0.9 * one.points if each else paired) for one in sums], float
        )
        for line, (name, colour, dashes) in zip(maes.T, METHODS, strict=True):
            if not np.isnan(line).all():
                width = 2 if colour == OURS else 1.3
                axes.plot(x, line, dashes, color=colour, label=name, lw=width, marker=".", ms=4)
        axes.set_title(title)

    with _fixed_figure(5) as fig:
        columns = sorted({0, len(scope.horizons) - 1})
        grid = fig.add_gridspec(2, 1 + len(columns), hspace=0.5, height_ratios=[1.2, 1])
        first = fig.add_subplot(grid[0, 0])
        minutes = np.array(scope.horizons) * scope.interval / 60
        compare(first, minutes, by_horizon, "By horizon")
        first.set(xlabel="minutes ahead", xlim=(0, minutes[-1] * 1.08))
        if len(minutes) <= 6 and minutes[0] * 15 > minutes[-1]:
            first.set_xticks(minutes)
        for place, column in enumerate(columns, 1):
            axes = fig.add_subplot(grid[0, place], sharey=first)
            by_hour = [ReportSums.of(terms) for terms in accuracy.by_hour[:, group, column]]
            compare(axes, np.arange(24) + 0.5, by_hour, f"By time of day, {lead_time(scope, column)} ahead")
            _hours(axes)
        over_time = fig.add_subplot(grid[1, :])
        by_period = [ReportSums.of(terms) for terms in accuracy.by_period[:, group, 0]]
        edges = accuracy.first_period + np.arange(len(by_period) + 1.0) * accuracy.period
        compare(
            over_time,
            edges[:-1] + accuracy.period / 2,
            by_period,
            f"Over time, {lead_time(scope, 0)} ahead",
            True,
        )
        time_axis(over_time, scope, edges[0], edges[-1])
        _legend(over_time)
        first.legend(loc="best", labelspacing=0.2)
        for axes in (first, over_time):
            _scale(axes, f"error, {UNITS[quantity]}")
        since = paired * (
            " The upper row starts in the second week, as the weekly average does."
            " Below, that is drawn where nine forecasts in ten have one."
        )
        return embed(
            fig, f"Mean absolute error of {plural(quantity)}, over all detectors. Lower is better.{since}"
        )


def week(data: ReportData, quantity: str) -> Markup:
    means = _coarser(_mean(data.baselines.weekly[data.scope.rows_of(quantity)], 0), 7 * 96)
    days = (np.arange(len(means)) + 0.5) / len(means) * 7
    with _fixed_figure(2.2) as fig:
        axes = fig.subplots()
        axes.fill_between(days, means, color=OURS, alpha=0.12, lw=0)
        axes.plot(days, means, lw=1.1)
        axes.set_xticks(range(8), [""] * 8)
        axes.set_xticks(np.arange(7) + 0.5, WEEKDAYS, minor=True)
        axes.tick_params(which="minor", length=0)
        axes.set_xlim(0, 7)
        _scale(axes, _unit(data, quantity))
        return embed(fig, f"The average week of {plural(quantity)}, as a mean over the detectors.")


def timeline(data: ReportData, shown: Sequence[SeriesSummary]) -> Markup:
    scope, faults = data.scope, data.faults
    counts = faults.columns[:, [one.row for one in shown]].swapaxes(0, 1)
    widths = np.diff(np.minimum(np.arange(len(faults.reporting) + 1) * faults.per_column, scope.intervals))
    counts = np.dstack([counts, np.broadcast_to(widths - faults.reporting, counts.shape[:2])])
    words, colours = zip(*STATES.values(), SITE_GAP, strict=True)
    palette = np.array([to_rgb(colour) for colour in colours])
    worst = counts[:, :, 1:].argmax(2) + 1
    bad = counts[:, :, 1:].sum(2) / widths
    faintest = np.where(worst == MISSING, 0.12, 0.4)  # one bad interval must still show
    strength = np.where(bad > 0, faintest + (1 - faintest) * bad, 0)[:, :, None]
    picture = strength * palette[worst] + (1 - strength) * palette[GOOD]
    picture[counts.sum(2) == 0] = 1
    names = [_shortened(one.name) for one in shown]
    with _fixed_figure(0.8 + 0.17 * len(shown), left=0.025 + 0.0075 * max(map(len, names))) as fig:
        axes = fig.subplots()
        width = faults.per_column * scope.interval
        extent = scope.first, scope.first + len(widths) * width, len(shown), 0
        axes.imshow(picture.clip(0, 1), aspect="auto", interpolation="none", extent=extent)
        axes.hlines(range(len(shown) + 1), scope.first, scope.end, color="white", lw=1.5)
        axes.set_yticks(np.arange(len(shown)) + 0.5, names, fontsize=8)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(False)
        time_axis(axes, scope, scope.first, scope.end)
        used = [GOOD, *np.unique(worst[bad > 0]).tolist()]
        handles = [Patch(color=palette[state], label=words[state]) for state in used]
        size = 8 if len(handles) < 8 else 6.5
        _legend(axes, 0.9, handles=handles, handlelength=1, handletextpad=0.4, fontsize=size)
        paler = " A paler colour means only part of it." if faults.per_column > 1 else ""
        return embed(fig, f"Gaps and faults. Each column is {duration(width)}.{paler}")


def _shortened(name: str) -> str:
    """Both ends, since ids often differ only in the last."""
    if len(name) <= LONGEST_LABEL:
        return name
    return f"{name[: LONGEST_LABEL // 2 - 1]}…{name[-LONGEST_LABEL // 2 :]}"


def series(data: ReportData, one: SeriesSummary) -> Markup:
    scope, chart = data.scope, data.latest_days.of_series(one.row)
    middles = chart.starts + scope.interval / 2
    with _fixed_figure(2.5) as fig:
        axes, profile = fig.subplots(1, 2, width_ratios=[3.4, 1], sharey=True, gridspec_kw={"wspace": 0.07})
        good = good_values(chart.states, chart.observed)
        axes.fill_between(middles, chart.low, chart.high, color=OURS, alpha=0.2, lw=0, label="80% band")
        alone = ~np.isnan(good) & np.isnan(np.roll(good, 1)) & np.isnan(np.roll(good, -1))
        axes.plot(
            middles, good, color=INK, lw=0.7, marker=".", ms=2, markevery=alone.tolist(), label="Observed"
        )
        axes.plot(middles, chart.value, color=OURS, lw=1.3, label=f"Forecast {lead_time(scope, 0)} ahead")
        days = _coarser(data.baselines.weekly[one.row].reshape(7, -1), 48)
        hours = (np.arange(days.shape[1]) + 0.5) * 24 / days.shape[1]
        kinds = (
            ("Mon–Fri", _mean(days[:5], 0), INK),
            ("Sat", days[5], COLOURS[2]),
            ("Sun", days[6], COLOURS[3]),
        )
        for label, line, colour in kinds:
            profile.plot(hours, line, color=colour, lw=1, label=label)
        _hours(profile)
        _legend(profile, handlelength=1, handletextpad=0.4)
        # One wide band must not flatten the lines.
        highest = np.fmax.reduce(np.concatenate([good, chart.value, days.ravel()]), initial=1)
        axes.set_ylim(top=min(axes.get_ylim()[1], 1.25 * highest))
        _scale(axes, _unit(data, one.quantity), from_zero=one.quantity == "count")
        if (faulty := chart.states > MISSING).any():
            # On the chart's edge if need be: an impossible value must not flatten the rest.
            values = np.clip(chart.observed[faulty], *axes.get_ylim())
            axes.plot(
                middles[faulty], values, ".", color=FAULT, ms=3, clip_on=False, label="Not learned from"
            )
        time_axis(axes, scope, chart.starts[0], chart.starts[-1] + scope.interval)
        _legend(axes)
        covered = duration(len(middles) * scope.interval)
        return embed(
            fig, f"{one.name}: forecast, band and observation in its last {covered}, and its average day."
        )


def weights(data: ReportData, by_horizon: Floats) -> Markup:
    scope, history = data.scope, data.blend.course
    colours = OURS, COLOURS[4], COLOURS[2], COLOURS[1], COLOURS[3]
    with _fixed_figure(max(2.3 if history else 1.2, 0.9 + 0.25 * len(by_horizon)), left=0.09) as fig:
        panels = fig.subplots(1, 1 + (len(history) > 1), squeeze=False)[0]
        bars, left = panels[0], np.zeros(len(by_horizon))
        horizons = [lead_time(scope, column) for column in range(len(by_horizon))]
        for member, shares, colour in zip(MEMBERS.values(), by_horizon.T, colours, strict=False):
            drawn = bars.barh(range(len(left)), shares, left=left, color=colour, label=member.title)
            labels = [f"{share:.0%}" if share > 0.07 else "" for share in shares]
            bars.bar_label(drawn, labels, label_type="center", color="white", fontweight="bold")
            left += shares
        bars.set_yticks(range(len(left)), horizons)
        bars.set(xlim=(0, 1), ylim=(len(left) - 0.5, -0.5), title="Latest, by horizon")
        bars.xaxis.set_major_formatter(PercentFormatter(1))
        bars.grid(False)
        if len(history) > 1:
            panels[1].stackplot(list(history), np.transpose(list(history.values())), colors=colours)
            panels[1].set_ylim(0, 1)
            panels[1].yaxis.set_major_formatter(PercentFormatter(1))
            time_axis(panels[1], scope, min(history), max(history), most=5)
        _legend(panels[-1], handles=bars.containers, handlelength=1)
        return embed(fig, "The blend's weights, as a mean over the detectors.")


def reliability(scores: Sequence[AlertScore]) -> Markup:
    rows = -(-len(scores) // PLOTS_IN_A_ROW)
    with _fixed_figure(2.7 * rows) as fig:
        grid = fig.add_gridspec(rows, PLOTS_IN_A_ROW, right=0.97, wspace=0.3, hspace=0.4)
        for place, score in enumerate(scores):
            axes = fig.add_subplot(grid[place])
            bins = [
                (one.chance or 0, one.observed or 0, one.points) for one in score.reliability if one.points
            ]
            axes.plot([0, 1], [0, 1], "--", color=MUTED, lw=1)
            axes.plot([one[0] for one in bins], [one[1] for one in bins], "o-", ms=4, clip_on=False)
            for chance, observed, points in bins:
                left = chance > 0.8
                axes.annotate(
                    f"{points:,}",
                    (chance, observed),
                    (-6 if left else 10, 2 if observed < 0.1 or (left and observed < 0.95) else -8),
                    textcoords="offset points",
                    ha="right" if left else "left",
                    fontsize=7.5,
                )
            axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="mean chance", title=_shortened(score.name))
            axes.set_ylabel("" if place % PLOTS_IN_A_ROW else "observed rate")
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_ticks([0, 0.5, 1], ["0", "50%", "100%"])
        return embed(
            fig,
            "Reliability of each alert's chances. Below the dashed line they were too high, and above it "
            "too low. The numbers count the chances behind each point.",
        )


def sparkline(data: ReportData, row: int) -> Markup:
    """The last day as a few hundred bytes of SVG, so that every row of a long table can have one."""
    chart = data.latest_days.of_series(row)
    length = min(DAY // data.scope.interval, len(chart.starts))
    observed = good_values(chart.states, chart.observed)
    lines = _coarser(np.array([chart.low, chart.high, observed, chart.value])[:, -length:], 48)
    low, high, observed, value = np.rint(49 - 48 * lines / np.fmax.reduce(lines, None, initial=1e-9))

    def path(*edges: Floats) -> str:
        """Along the first edge, and back along the second if there is one."""
        known = np.flatnonzero(~np.isnan(edges[0]))
        parts = []
        for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(known) else ():
            ways = zip(edges, (run, run[::-1]), strict=False)
            parts.append("M" + " ".join(f"{x} {edge[x]:.0f}" for edge, way in ways for x in way.tolist()))
        return "".join(parts)

    return Markup(
        '<svg class="spark" viewBox="0 0 {} 50" preserveAspectRatio="none" aria-hidden="true">'
        '<path class="band" d="{}"/><path d="{}"/><path class="forecast" d="{}"/></svg>'
    ).format(max(len(value) - 1, 1), path(low, high), path(observed), path(value))
