"""Results as tables of text, for the terminal and the page alike."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from edgecast.lab.compare.results import (
    ALL,
    OFF_PEAK,
    PEAK,
    PROPOSED,
    TITLES,
    CompareResult,
    MethodScore,
    RankingRow,
    SeriesResult,
    Study,
)
from edgecast.text import counted, horizon_label, number
from edgecast.text.table import table

LEGEND = (
    "vs last: RMSE over the last value's, as a geometric mean over the detectors; it sets the rank. "
    "MAPE leaves out true zeros. µs/step: CPU time of one forecast and, for a method that learns as it "
    "goes, one update; edgecast's covers all its horizons."
)


@dataclass(frozen=True)
class ResultTable:
    """The first column is a name, and the others are figures."""

    heads: list[str]
    groups: list[list[list[str]]]  # of rows, one group a horizon

    def lines(self) -> list[str]:
        return table(self.heads, *self.groups)


def _table(rows: Sequence[dict[str, str]]) -> ResultTable:
    """From each row's cells by head. Columns without any figure are left out."""
    heads = [head for head in rows[0] if any(row[head] != number(None) for row in rows)]
    groups = groupby(rows, lambda row: row.get("horizon"))
    return ResultTable(heads, [[[row[head] for head in heads] for row in group] for _, group in groups])


def _in_period(
    entries: Sequence[MethodScore | RankingRow], field: str, like: MethodScore | RankingRow, period: str
) -> float | None:
    key = like.method, like.horizon, period
    return next(
        (getattr(one, field) for one in entries if (one.method, one.horizon, one.period) == key), None
    )


def series_table(result: SeriesResult, interval: int) -> ResultTable:
    def cells(row: MethodScore) -> dict[str, str]:
        return {
            "method": row.method,
            "horizon": horizon_label(row.horizon, interval),
            "points": f"{row.points:,}",
            "MAPE %": number(row.mape, ",.2f"),
            "RMSE": number(row.rmse, ",.2f"),
            "NRMSE": number(row.nrmse, ",.3f"),
            **{
                f"{period} {head}": number(_in_period(result.rows, field, row, period), ",.2f")
                for period in (PEAK, OFF_PEAK)
                for head, field in (("MAPE", "mape"), ("RMSE", "rmse"))
            },
            "µs/step": number(row.step_microseconds, ",.0f"),
            "fit s": number(row.fit_seconds, ",.2f"),
        }

    return _table([cells(row) for row in result.rows if row.period == ALL])


def ranking_table(study: Study, interval: int) -> ResultTable:
    def cells(entry: RankingRow) -> dict[str, str]:
        fewer = f" ({entry.series} of {len(study.series)})" * (entry.series < len(study.series))
        return {
            "method": entry.method + fewer,
            "horizon": horizon_label(entry.horizon, interval),
            "rank": str(entry.rank),
            "paper's rank": number(entry.published_rank, "d"),
            "vs last": number(entry.relative_rmse, ",.3f"),
            **{
                period: number(_in_period(study.ranking, "relative_rmse", entry, period), ",.3f")
                for period in (PEAK, OFF_PEAK)
            },
            "MAPE %": number(entry.mape, ",.2f"),
            "NRMSE": number(entry.nrmse, ",.3f"),
            "µs/step": number(entry.step_microseconds, ",.0f"),
        }

    return _table([cells(entry) for entry in study.ranking if entry.period == ALL])


def boosting_tables(result: SeriesResult) -> dict[str, ResultTable]:
    """By title; none for the flow study."""
    if not result.boosting:
        return {}
    curves, influence = result.boosting.trade_off, result.boosting.influence
    by_rate = [
        {"learning rate": f"{rate:g}"}
        | {
            f"{one.leaves} leaves": "{:,.2f} ({})".format(*min(zip(one.rmse, one.trees, strict=True)))
            for one in own
        }
        for rate, own in groupby(curves, lambda curve: curve.learning_rate)
    ]
    by_input = [
        {"input": name}
        | {f"horizon {horizon}": number(shares.get(name)) for horizon, shares in influence.items()}
        for name in result.boosting.inputs()
    ]
    return {
        f"GBRT at horizon {min(influence)}: least validation RMSE (with so many trees)": _table(by_rate),
        "GBRT: influence of each input, percent": _table(by_input),
    }


def split_text(result: SeriesResult) -> str:
    return (
        f"Trained on {result.train_readings:,} readings, tested on the next {result.test_readings:,}: "
        f"{result.test_from:%Y-%m-%d %H:%M} to {result.test_until:%Y-%m-%d %H:%M} UTC."
    )


def chosen_settings(result: SeriesResult) -> list[str]:
    """One line for each method, or for each of its horizons where they differ."""
    by_method: dict[str, dict[int, str]] = {}
    for row in result.rows:
        if row.settings:
            text = ", ".join(f"{name} {value:.4g}" for name, value in row.settings.items())
            by_method.setdefault(row.method, {})[row.horizon] = text
    lines = []
    for method, texts in by_method.items():
        if len(same := set(texts.values())) == 1:
            lines.append(f"{method}: {same.pop()}")
        else:
            lines += [f"{method}, horizon {horizon}: {text}" for horizon, text in texts.items()]
    return lines


def as_text(comparison: CompareResult, settings: bool) -> str:
    """The rankings come last, where a terminal leaves them in view."""
    lines: list[str] = []
    for study in comparison.studies:
        for result in study.series:
            lines += [f"{TITLES[study.name]}: {result.detector}", split_text(result), *result.notes, ""]
            lines += [*series_table(result, comparison.interval).lines(), ""]
            for title, one in boosting_tables(result).items():
                lines += [title, *one.lines(), ""]
            if settings or result.boosting:
                lines += [*chosen_settings(result), ""]
    for study in comparison.studies:
        detectors = counted(len(study.series), "detector")
        lines += [f"{TITLES[study.name]}: ranking over {detectors}", study.protocol]
        lines += [f"Left out {detector}: {why}." for detector, why in study.skipped.items()]
        lines += ["", *ranking_table(study, comparison.interval).lines(), ""] if study.ranking else [""]
    return "\n".join([*lines, textwrap.fill(LEGEND, 100)])


def conclusion(study: Study) -> str:
    """Who won at the first horizon, and where the paper's own method came."""
    entries = [one for one in study.ranking if (one.horizon, one.period) == (study.horizons[0], ALL)]
    proposed = [one for one in entries if one.method == PROPOSED[study.name]]
    if not proposed:
        return ""
    return (
        f"At horizon {study.horizons[0]}, {entries[0].method} has the least error; {proposed[0].method}, "
        f"which the paper proposes, ranks {proposed[0].rank} of {len(entries)}."
    )
