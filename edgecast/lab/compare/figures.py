"""The papers' kinds of figure, from the measured results."""

from math import ceil
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from edgecast.engine.durations import DAY
from edgecast.engine.metrics import rmse
from edgecast.lab.compare.results import (
    ALL,
    ARIMA,
    ENGINE,
    FOREST,
    GBRT,
    LAST,
    OFF_PEAK,
    PEAK,
    PROPOSED,
    WEEKLY,
    BoostingAnalysis,
    Study,
)
from edgecast.lab.compare.scoring import SeriesRun
from edgecast.lab.pages.figures import COLOURS, INK, MUTED, embed, figure

SHOWN_POINTS, SHOWN_DAYS = 300, 3
PALE = "#b8c2cc"
COLOUR = {
    ENGINE: COLOURS[0],
    **dict(zip(("FB-KRLS", "KLMS", "ALD-KRLS"), COLOURS[1:], strict=False)),
    **dict(zip((GBRT, FOREST, ARIMA), COLOURS[1:], strict=False)),
    LAST: INK,
    WEEKLY: MUTED,
}
BATCH_COLOUR = COLOURS[4]


def of_study(study: Study, interval: int) -> Markup:
    return _ranking_bars(study) if study.name == "flow" else _errors_by_horizon(study, interval)


def of_series(series_run: SeriesRun) -> list[Markup]:
    boosting = series_run.result.boosting
    if boosting:
        return [
            _forecasts(series_run, GBRT, "seconds"),
            _trade_off(boosting),
            _influence(boosting),
            _dependence(boosting),
        ]
    return [_forecasts(series_run, PROPOSED["flow"], "vehicles"), _learning_curves(series_run)]


def _panels(fig: Figure, count: int, columns: int, **shared: Any) -> list[Axes]:
    panels = list(fig.subplots(ceil(count / columns), min(count, columns), squeeze=False, **shared).flat)
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]


def _legend(fig: Figure, axes: Axes) -> None:
    fig.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=6)


def _ranking_bars(study: Study) -> Markup:
    with figure(3.3 * ceil(len(study.horizons) / 2)) as fig:
        for axes, horizon in zip(_panels(fig, len(study.horizons), 2), study.horizons, strict=True):
            errors = {one.method: one.relative_rmse for one in study.ranking if one.horizon == horizon}
            # A method that diverges would flatten all the other bars.
            lengths = np.minimum(list(errors.values()), 2)
            bars = axes.barh(list(errors), lengths, color=[COLOUR.get(name, BATCH_COLOUR) for name in errors])
            axes.bar_label(bars, [f"{error:,.3f}" for error in errors.values()], padding=3)
            axes.set(title=f"Horizon {horizon}", xlabel="RMSE over the last value's")
            axes.margins(x=0.12, y=0.01)
            axes.invert_yaxis()
            axes.grid(False, axis="y")
        return embed(fig, "Shorter is better; bars are cut off at 2. The seven batch methods are amber.")


def _errors_by_horizon(study: Study, interval: int) -> Markup:
    periods = [
        period for period in (ALL, PEAK, OFF_PEAK) if any(one.period == period for one in study.ranking)
    ]
    with figure(3.2) as fig:
        panels = _panels(fig, len(periods), 3, sharey=True)
        for axes, period in zip(panels, periods, strict=True):
            for method, colour in COLOUR.items():
                own = sorted(
                    (one.horizon * interval / 60, one.mape)
                    for one in study.ranking
                    if (one.method, one.period) == (method, period) and one.mape is not None
                )
                if own:
                    style = "--" if method in (LAST, WEEKLY) else "-"
                    axes.plot(
                        *zip(*own, strict=True), style, marker="o", markersize=3, color=colour, label=method
                    )
            axes.set(title="All hours" if period == ALL else period.capitalize(), xlabel="minutes ahead")
            axes.set_xticks([horizon * interval / 60 for horizon in study.horizons])
        panels[0].set_ylabel("MAPE, percent")
        _legend(fig, panels[0])
        return embed(fig, "Error by horizon, in and out of the peak; the mean over the detectors.")


def _broken_at_gaps(times: np.ndarray, interval: int, *lines: np.ndarray) -> list[np.ndarray]:
    gaps = np.flatnonzero(np.diff(times) > interval) + 1
    stamps = np.insert(times, gaps, times[gaps]).astype("datetime64[s]")
    return [stamps, *(np.insert(line, gaps, np.nan) for line in lines)]


def _forecasts(series_run: SeriesRun, proposed: str, unit: str) -> Markup:
    data, at_horizon = series_run.data, series_run.by_horizon[0]
    targets = at_horizon.pairs.targets[at_horizon.pairs.test]
    others = [name for name in at_horizon.methods if name not in (proposed, ENGINE, LAST, WEEKLY)]
    best_other = min(others, key=lambda name: rmse(at_horizon.methods[name].values, data.values[targets]))
    names, since = (best_other, proposed, ENGINE), data.times[targets] - data.times[targets[0]]
    targets = targets[since < SHOWN_DAYS * DAY][:SHOWN_POINTS]
    lines = [at_horizon.methods[name].values[: len(targets)] for name in names]
    stamps, true, *lines = _broken_at_gaps(
        data.local_times[targets], data.interval, data.values[targets], *lines
    )
    with figure(4) as fig:
        upper, lower = fig.subplots(2, sharex=True, height_ratios=(2.4, 1))
        upper.plot(stamps, true, color=PALE, linewidth=2.6, label="measured")
        for name, line, colour in zip(names, lines, COLOURS[2::-1], strict=True):
            upper.plot(stamps, line, color=colour, linewidth=0.9, label=name)
            lower.plot(stamps, line - true, color=colour, linewidth=0.7)
        upper.set_ylabel(unit)
        lower.set_ylabel("error")
        _legend(fig, upper)
        return embed(
            fig,
            f"The first {len(targets)} test points at horizon {at_horizon.pairs.horizon}, in local time: "
            f"{proposed}, which the paper proposes, the best of its rivals here, and edgecast.",
        )


def _learning_curves(series_run: SeriesRun) -> Markup:
    at_horizon = series_run.by_horizon[0]
    window = int(np.clip(at_horizon.pairs.test[-1] // 8, 1, DAY // series_run.data.interval))
    with figure(2.4) as fig:
        axes = fig.subplots()
        for name, forecasts in at_horizon.methods.items():
            if forecasts.learning_errors is not None:
                moving = np.sqrt(
                    np.convolve(forecasts.learning_errors**2, np.full(window, 1 / window), "valid")
                )
                steps = np.arange(0, len(moving), ceil(len(moving) / SHOWN_POINTS))
                axes.plot(steps + window, moving[steps], color=COLOUR[name], label=name)
        axes.axvline(at_horizon.pairs.test[0], color=INK, linestyle=":", label="test begins")
        axes.set(xlabel="pairs seen", ylabel="RMSE, vehicles")
        # One filter's spikes would flatten the others.
        if axes.get_ylim()[1] > np.ptp(series_run.data.values):
            axes.set_yscale("log")
        _legend(fig, axes)
        return embed(fig, f"The filters' learning curves: RMSE over the latest {window} forecasts.")


def _trade_off(boosting: BoostingAnalysis) -> Markup:
    sizes = sorted({curve.leaves for curve in boosting.trade_off})
    with figure(2.8) as fig:
        panels = _panels(fig, len(sizes), 4, sharey=True)
        for curve in boosting.trade_off:
            axes = panels[sizes.index(curve.leaves)]
            axes.semilogx(curve.trees, curve.rmse, label=f"learning rate {curve.learning_rate:g}")
            axes.set(title=f"{curve.leaves} leaves", xlabel="trees")
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        panels[0].set_ylabel("validation RMSE, seconds")
        _legend(fig, panels[0])
        return embed(fig, "How tree count, learning rate and tree size trade off at the first horizon.")


def _influence(boosting: BoostingAnalysis) -> Markup:
    names, count = boosting.inputs(), len(boosting.influence)
    with figure((0.8 + 0.22 * len(names)) * ceil(count / 5)) as fig:
        panels = _panels(fig, count, 5, sharex=True, sharey=True)
        for axes, (horizon, shares) in zip(panels, boosting.influence.items(), strict=True):
            axes.barh(names, [shares.get(name, 0) for name in names], color=COLOUR[GBRT])
            axes.set(title=f"Horizon {horizon}", xlabel="percent")
            axes.grid(False, axis="y")
        panels[0].invert_yaxis()
        return embed(
            fig, "Each input's share of the error that the trees remove. t is the last measured interval."
        )


def _dependence(boosting: BoostingAnalysis) -> Markup:
    names = boosting.inputs()
    with figure(1.9 * ceil(len(names) / 4)) as fig:
        panels = _panels(fig, len(names), 4, sharey=True)
        for axes, name in zip(panels, names, strict=True):
            curve = boosting.partial_dependence[name]
            axes.plot(curve.values, curve.forecasts, marker=".", markersize=3, color=COLOUR[GBRT])
            axes.set_xlabel(name)
        fig.supylabel("mean forecast, seconds", size="medium")
        return embed(
            fig, "Partial dependence at the first horizon, most influential input first. Monday is day 1."
        )
