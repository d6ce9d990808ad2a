from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from edgecast import backtest
from edgecast.formats.model_file import load_model

BERLIN = "Europe/Berlin"
TIMES = pd.date_range("2026-10-25T01:00", periods=6, freq="30min", tz=BERLIN).repeat(2)
SMALL = pd.DataFrame({"time": TIMES, "detector": ["7", "8"] * 6, "count": [*range(20, 31), np.nan]})
NAIVE = SMALL.assign(time=TIMES.tz_localize(None))


def rows(frame):
    if isinstance(frame, pl.DataFrame):
        return frame.rows()
    return list(frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None))


def polars(frame):
    return pl.DataFrame(
        {**frame.to_dict("list"), "time": list(frame["time"].dt.to_pydatetime())}, strict=False
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, polars])
def test_it_equals_the_command(replayed, convert, capfd):
    frame = convert(replayed.frame)
    result = backtest(frame, config=replayed.config, score_from=date(2026, 10, 25))
    assert {type(one) for one in (result.forecasts, result.scores, result.alerts)} == {type(frame)}
    assert [row[:-1] for row in rows(result.forecasts)] == replayed.out
    assert (rows(result.alerts), rows(result.chances)) == (replayed.alerts, replayed.chances)
    assert result.scorecard | {"notes": []} == replayed.card | {"notes": []}
    assert rows(result.scores) == [tuple(score.values()) for score in replayed.card["scores"]]
    given = {time.timestamp(): count for time, name, count in rows(replayed.frame) if name == "d0"}
    own = [row for row in rows(result.forecasts) if row[0] == "d0"]
    assert [row[-1] for row in own] == [given.get(row[2].timestamp()) for row in own]
    assert capfd.readouterr() == ("", "")


@pytest.fixture(scope="module")
def expected():
    return rows(backtest(SMALL).forecasts)


FORMS = {
    "naive": NAIVE,
    "naive, by detector": NAIVE.sort_values(["detector", "time"]),
    "shuffled, with a repeat": pd.concat([SMALL, SMALL[:1]]).sample(frac=1, random_state=1),
    "index": SMALL.set_index("time").rename_axis(None),
    "two levels": SMALL.set_index(["detector", "time"]),
    "text": SMALL.astype(str),
    "epoch": SMALL.assign(time=TIMES.as_unit("ms").asi8),
    "nullable": SMALL.astype({"detector": "Int64", "count": "Int32"}).assign(weather="dry", flow=1),
    "categories": SMALL.astype({"detector": "category", "time": "category"}),
    "polars, naive": polars(NAIVE).cast({"detector": pl.UInt8}).fill_nan(None),
    "polars, lazy": polars(SMALL).lazy().cast({"detector": pl.Categorical}),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_frame(form, expected):
    assert rows(backtest(FORMS[form], timezone=BERLIN).forecasts) == expected


def test_options():
    model = Path(__file__).parents[1] / "releases" / "model-1.json"
    frame = SMALL[::2].drop(columns="detector").rename(columns={"count": "speed"})
    plan = {"alert": [{"name": "slow", "detector": "x", "quantity": "speed", "below": np.float64(5)}]}
    result = backtest(
        frame, quantities=["speed"], horizons=np.arange(1, 3), model=model, stamp="end", plan=plan
    )
    assert result.scorecard["model"] == load_model(model).name
    assert rows(result.forecasts)[0][:4] == ("detector", "speed", TIMES[0], 1)
    assert result.notes == ["alert slow has no speed of x to watch"]
    assert str(result.alerts["time"].dt.tz) == "UTC"


def with_cell(column, value, frame=SMALL):
    cells = list(frame.get(column, [0.5] * len(frame)))
    cells[3] = value
    return frame.assign(**{column: pd.Series(cells, dtype=object)})


@pytest.mark.parametrize(
    ("column", "value", "kind"),
    [
        *(("count", value, ValueError) for value in (-1, np.inf, "many", 10**400)),
        *(("count", value, TypeError) for value in (True, [1], pd.Timedelta(1))),
        ("occupancy", 12, ValueError),
        *(("detector", value, ValueError) for value in (None, np.nan, " ", "a\n")),
        ("detector", 1.5, TypeError),
        *(("time", value, ValueError) for value in (pd.NaT, "04/03/2026", 3, "2026-10-25T01:30")),
        ("time", date(2026, 1, 1), TypeError),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_cell_is_named(column, value, kind):
    with pytest.raises(kind, match=f"column '{column}', row 3: "):
        backtest(with_cell(column, value))


@pytest.mark.parametrize(
    ("frame", "options", "words"),
    [
        (SMALL[:0], {}, "no rows"),
        (polars(SMALL).clear(), {}, "no rows"),
        (SMALL.assign(count=None), {}, "no readings"),
        (SMALL.rename(columns={"detector": "loop"}), {}, "needs a column 'detector'"),
        (SMALL.drop(columns="time"), {}, "needs a column 'time'"),
        (pd.concat([SMALL, SMALL["count"]], axis=1), {}, "two columns named 'count'"),
        (SMALL, {"horizons": [0]}, "horizons"),
        (SMALL, {"interval": 900}, "give `interval` 1800"),
        (SMALL, {"timezone": "Europe/Berln"}, "did you mean"),
        (SMALL, {"plan": {"groups": []}}, "did you mean `group`"),
        (SMALL, {"score_from": "2027-01-01"}, "`score_from` 2027-01-01 is after"),
        (SMALL, {"score_from": "soon"}, "not a day"),
        (
            with_cell("time", "2026-03-29T02:30", NAIVE),
            {"timezone": BERLIN},
            "row 3: a time that the clocks skip",
        ),
    ],
)
def test_refusals(frame, options, words):
    with pytest.raises(ValueError, match=words):
        backtest(frame, **options)


def test_clashing_rows_are_left_out_only_on_request(expected):
    frame = pd.concat([SMALL[:1].assign(count=99), SMALL])
    with pytest.raises(ValueError, match="row 0: a later row has another value"):
        backtest(frame)
    result = backtest(frame, strict=False)
    assert rows(result.forecasts) == expected
    assert "skipped row 0" in result.notes[0]


@pytest.mark.parametrize(
    ("frame", "options", "advice"),
    [
        (SMALL.rename(columns={"count": "speed"}), {}, r"give quantities=\['speed'\]"),
        (SMALL, {"quantities": ["speed"]}, r"no column for speed; give quantities=\['count'\]"),
        (SMALL[:1], {}, "give `interval`. If .* add it to `time`"),
        (SMALL.assign(time=pd.date_range("2026-03-01", periods=12)), {}, "add it to `time`"),
        (
            pd.DataFrame(
                {"time": pd.date_range("2026-03-01", periods=30, freq="h").repeat(2), "count": range(60)}
            ),
            {},
            "make it part of `detector`",
        ),
    ],
)
def test_advice_names_only_what_backtest_has(frame, options, advice):
    with pytest.raises(ValueError, match=advice):
        backtest(frame, **options)
