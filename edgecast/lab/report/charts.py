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
from edgecast.engine.records import MEMBERS
from edgecast.lab.pages import COLOURS, INK, MUTED, embed, figure
from edgecast.lab.report.accuracy import Sums
from edgecast.lab.report.findings import Findings
from edgecast.lab.report.frame import GOOD, MISSING, STATES
from edgecast.lab.report.time_axis import time_axis
from edgecast.lab.report.verdict import Detector
from edgecast.lab.report.wording import MEMBER_WORDS, QUANTITY_WORDS, STATE_WORDS, ahead
from edgecast.text import duration

OURS, FAULT = COLOURS[:2]
METHODS = (("edgecast", OURS, "-"), ("Last value", MUTED, "--"), ("Weekly average", COLOURS[4], "-."))
STATE_COLOURS = {
    "ok": "#dcefe6",
    "missing": "#5f6c7b",
    "stuck_at_zero": FAULT,
    "stuck": "#cc79a7",
    "impossible": "#7b1e1e",
    "partial": "#e69f00",
    "late": "#56b4e9",
    "future": "#5b3fa0",
    "wrong_period": "#6b8e23",
    "out_of_service": "#b9a889",
    "other": INK,
}
SITE_GAP = "#b8c1cb"
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
LONGEST_LABEL = 28


@contextmanager
def _sheet(height: float, left: float = 0.07) -> Iterator[Figure]:
    with figure(height) as sheet:
        sheet.set_layout_engine(None)
        sheet.subplots_adjust(left, 0.45 / height, 0.985, 1 - 0.32 / height, wspace=0.16)
        yield sheet


def _legend(axes: Axes, **options: object) -> None:
    """In one row, above the right-hand corner."""
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=6, borderpad=0, columnspacing=1.2, **options)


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


def _unit(findings: Findings, quantity: str) -> str:
    unit = QUANTITY_WORDS[quantity].unit
    return f"{unit} / {findings.frame.interval / 60:g} min" if quantity == "count" else unit


def errors(findings: Findings, quantity: str) -> Markup:
    frame, accuracy = findings.frame, findings.accuracy
    group, by_horizon = frame.quantities.index(quantity), accuracy.of_series(frame.rows_of(quantity))
    paired = by_horizon[0].has_weekly

    def compare(axes: Axes, x: Floats, sums: Sequence[Sums], title: str, each: bool = False) -> None:
        maes = np.array(
            [one.maes(one.paired_points >= 0.9 * one.points if each else paired) for one in sums], float
        )
        for line, (name, colour, dashes) in zip(maes.T, METHODS, strict=True):
            if not np.isnan(line).all():
                width = 2 if colour == OURS else 1.3
                axes.plot(x, line, dashes, color=colour, label=name, lw=width, marker=".", ms=4)
        axes.set_title(title)

    with _sheet(5) as sheet:
        columns = sorted({0, len(frame.horizons) - 1})
        grid = sheet.add_gridspec(2, 1 + len(columns), hspace=0.5, height_ratios=[1.2, 1])
        first = sheet.add_subplot(grid[0, 0])
        minutes = np.array(frame.horizons) * frame.interval / 60
        compare(first, minutes, by_horizon, "By horizon")
        first.set(xlabel="minutes ahead", xlim=(0, minutes[-1] * 1.08))
        if len(minutes) <= 6 and minutes[0] * 15 > minutes[-1]:
            first.set_xticks(minutes)
        for place, column in enumerate(columns, 1):
            axes = sheet.add_subplot(grid[0, place], sharey=first)
            by_hour = [Sums.of(terms) for terms in accuracy.by_hour[:, group, column]]
            compare(axes, np.arange(24) + 0.5, by_hour, f"By time of day, {ahead(frame, column)} ahead")
            _hours(axes)
        course = sheet.add_subplot(grid[1, :])
        by_period = [Sums.of(terms) for terms in accuracy.by_period[:, group, 0]]
        edges = accuracy.first_period + np.arange(len(by_period) + 1.0) * accuracy.period
        compare(
            course, edges[:-1] + accuracy.period / 2, by_period, f"Over time, {ahead(frame, 0)} ahead", True
        )
        time_axis(course, frame, edges[0], edges[-1])
        _legend(course)
        first.legend(loc="best", labelspacing=0.2)
        for axes in (first, course):
            _scale(axes, f"error, {QUANTITY_WORDS[quantity].unit}")
        since = paired * (
            " The upper row starts in the second week, as the weekly average does."
            " Below, that is drawn where nine forecasts in ten have one."
        )
        plural = QUANTITY_WORDS[quantity].plural
        return embed(sheet, f"Mean absolute error of {plural}, over all detectors. Lower is better.{since}")


def week(findings: Findings, quantity: str) -> Markup:
    means = _coarser(_mean(findings.baselines.weekly[findings.frame.rows_of(quantity)], 0), 7 * 96)
    days = (np.arange(len(means)) + 0.5) / len(means) * 7
    with _sheet(2.2) as sheet:
        axes = sheet.subplots()
        axes.fill_between(days, means, color=OURS, alpha=0.12, lw=0)
        axes.plot(days, means, lw=1.1)
        axes.set_xticks(range(8), [""] * 8)
        axes.set_xticks(np.arange(7) + 0.5, WEEKDAYS, minor=True)
        axes.tick_params(which="minor", length=0)
        axes.set_xlim(0, 7)
        _scale(axes, _unit(findings, quantity))
        plural = QUANTITY_WORDS[quantity].plural
        return embed(sheet, f"The average week of {plural}, as a mean over the detectors.")


def timeline(findings: Findings, shown: Sequence[Detector]) -> Markup:
    frame, faults = findings.frame, findings.faults
    counts = faults.columns[:, [one.row for one in shown]].swapaxes(0, 1)
    widths = np.diff(np.minimum(np.arange(len(faults.heard) + 1) * faults.per_column, frame.intervals))
    counts = np.dstack([counts, np.broadcast_to(widths - faults.heard, counts.shape[:2])])
    palette = np.array([to_rgb(colour) for colour in (*(STATE_COLOURS[state] for state in STATES), SITE_GAP)])
    worst = counts[:, :, 1:].argmax(2) + 1
    bad = counts[:, :, 1:].sum(2) / widths
    faintest = np.where(worst == MISSING, 0.12, 0.4)  # one bad interval must still show
    strength = np.where(bad > 0, faintest + (1 - faintest) * bad, 0)[:, :, None]
    picture = strength * palette[worst] + (1 - strength) * palette[GOOD]
    picture[counts.sum(2) == 0] = 1
    names = [one.name if len(one.name) <= LONGEST_LABEL else _shortened(one.name) for one in shown]
    with _sheet(0.8 + 0.17 * len(shown), left=0.025 + 0.0075 * max(map(len, names))) as sheet:
        axes = sheet.subplots()
        width = faults.per_column * frame.interval
        extent = frame.first, frame.first + len(widths) * width, len(shown), 0
        axes.imshow(picture.clip(0, 1), aspect="auto", interpolation="none", extent=extent)
        axes.hlines(range(len(shown) + 1), frame.first, frame.end, color="white", lw=1.5)
        axes.set_yticks(np.arange(len(shown)) + 0.5, names, fontsize=8)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(False)
        time_axis(axes, frame, frame.first, frame.end)
        words = (*STATE_WORDS, "whole site silent")
        used = [GOOD, *np.unique(worst[bad > 0]).tolist()]
        handles = [Patch(color=palette[state], label=words[state]) for state in used]
        axes.legend(
            handles=handles,
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=len(handles),
            borderpad=0,
            columnspacing=0.9,
            handlelength=1,
            handletextpad=0.4,
            fontsize=8 if len(handles) < 8 else 6.5,
        )
        paler = " A paler colour means only part of it." if faults.per_column > 1 else ""
        return embed(sheet, f"Gaps and faults. Each column is {duration(width)}.{paler}")


def _shortened(name: str) -> str:
    """Both ends, since ids often differ only in the last."""
    return f"{name[: LONGEST_LABEL // 2 - 1]}…{name[-LONGEST_LABEL // 2 :]}"


def detector(findings: Findings, one: Detector) -> Markup:
    frame, trace = findings.frame, findings.recent.trace(one.row)
    middles = trace.starts + frame.interval / 2
    with _sheet(2.5) as sheet:
        axes, profile = sheet.subplots(1, 2, width_ratios=[3.4, 1], sharey=True, gridspec_kw={"wspace": 0.07})
        good = np.where(trace.states == GOOD, trace.observed, np.nan)
        axes.fill_between(middles, trace.low, trace.high, color=OURS, alpha=0.2, lw=0, label="80% band")
        alone = ~np.isnan(good) & np.isnan(np.roll(good, 1)) & np.isnan(np.roll(good, -1))
        axes.plot(
            middles, good, color=INK, lw=0.7, marker=".", ms=2, markevery=alone.tolist(), label="Observed"
        )
        axes.plot(middles, trace.value, color=OURS, lw=1.3, label=f"Forecast {ahead(frame, 0)} ahead")
        days = _coarser(findings.baselines.weekly[one.row].reshape(7, -1), 48)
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
        highest = np.fmax.reduce(np.concatenate([good, trace.value, days.ravel()]), initial=1)
        axes.set_ylim(top=min(axes.get_ylim()[1], 1.25 * highest))
        _scale(axes, _unit(findings, one.quantity), from_zero=one.quantity == "count")
        if (faulty := trace.states > MISSING).any():
            # On the frame's edge if need be: an impossible value must not flatten the rest.
            values = np.clip(trace.observed[faulty], *axes.get_ylim())
            axes.plot(
                middles[faulty], values, ".", color=FAULT, ms=3, clip_on=False, label="Not learned from"
            )
        time_axis(axes, frame, trace.starts[0], trace.starts[-1] + frame.interval)
        _legend(axes)
        covered = duration(len(middles) * frame.interval)
        return embed(
            sheet, f"{one.name}: forecast, band and observation in its last {covered}, and its average day."
        )


def weights(findings: Findings, by_horizon: Floats) -> Markup:
    frame, course = findings.frame, findings.blend.course
    colours = OURS, COLOURS[4], COLOURS[2]
    with _sheet(max(2.3 if course else 1.2, 0.9 + 0.25 * len(by_horizon)), left=0.09) as sheet:
        panels = sheet.subplots(1, 1 + (len(course) > 1), squeeze=False)[0]
        bars, left = panels[0], np.zeros(len(by_horizon))
        horizons = [ahead(frame, column) for column in range(len(by_horizon))]
        for member, shares, colour in zip(MEMBERS, by_horizon.T, colours, strict=True):
            drawn = bars.barh(range(len(left)), shares, left=left, color=colour, label=MEMBER_WORDS[member])
            labels = [f"{share:.0%}" if share > 0.07 else "" for share in shares]
            bars.bar_label(drawn, labels, label_type="center", color="white", fontweight="bold")
            left += shares
        bars.set_yticks(range(len(left)), horizons)
        bars.set(xlim=(0, 1), ylim=(len(left) - 0.5, -0.5), title="Latest, by horizon")
        bars.xaxis.set_major_formatter(PercentFormatter(1))
        bars.grid(False)
        if len(course) > 1:
            panels[1].stackplot(list(course), np.transpose(list(course.values())), colors=colours)
            panels[1].set_ylim(0, 1)
            panels[1].yaxis.set_major_formatter(PercentFormatter(1))
            time_axis(panels[1], frame, min(course), max(course), most=5)
        _legend(panels[-1], handles=bars.containers, handlelength=1)
        return embed(sheet, "The blend's weights, as a mean over the detectors.")


def sparkline(findings: Findings, row: int) -> Markup:
    """The last day as a few hundred bytes of SVG, so that every row of a long table can have one."""
    trace = findings.recent.trace(row)
    length = min(DAY // findings.frame.interval, len(trace.starts))
    observed = np.where(trace.states == GOOD, trace.observed, np.nan)
    lines = _coarser(np.array([trace.low, trace.high, observed, trace.value])[:, -length:], 48)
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
