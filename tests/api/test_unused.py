"""No reading is left unused without a word."""

import pandas as pd
import pytest

from edgecast import Forecaster, backtest

FRAME = pd.DataFrame({"time": pd.date_range("2026-03-10", periods=6, freq="15min"), "detector": "a"})


def streamed(frame, **options):
    """The notes."""
    forecaster = Forecaster(**{"interval": 900} | options)
    issued = [forecaster.add(**reading) for reading in frame.to_dict("records")]
    return [note for one in (*issued, forecaster.finish()) for note in one.notes]


@pytest.mark.parametrize(("row", "year"), [(0, 2016), (1, 2016), (0, 2062), (3, 2027), (5, 2062)])
def test_a_mistyped_year(row, year):
    frame = FRAME.assign(count=5)
    frame.loc[row, "time"] = time = frame.loc[row, "time"].replace(year=year)
    [note] = backtest(frame).notes
    assert note.startswith(f"'a' at {time.isoformat()}Z is not used: it is dated")
    assert streamed(frame)[-1] == note


@pytest.mark.parametrize(
    ("values", "options", "words"),
    [
        ({"count": 99_999}, {}, "check its unit"),
        ({"travel_time": 0}, {}, "none was measured"),
        ({"count": 5}, {"plan": {"out_of_service": ["a"]}}, "out_of_service"),
    ],
)
def test_readings_that_give_no_forecast_are_explained_once(values, options, words):
    result = backtest(frame := FRAME.assign(**values), **options)
    assert result.forecasts.empty
    for notes in result.notes, streamed(frame, **options):
        assert [words in note for note in notes] == [True]


@pytest.mark.parametrize(
    ("values", "options", "words"),
    [
        ({"speed": 50}, {}, "see `quantities`"),
        ({"count": None}, {}, "has had a value"),
        ({"count": 5, "period": 300}, {}, "part of the interval"),
        ({"count": 5}, {"plan": {"group": [{"name": "g", "members": ["b"]}]}}, "no reading of b"),
    ],
)
def test_a_stream_says_what_it_lacks(values, options, words):
    assert words in streamed(FRAME.assign(**values), **options)[0]


def test_good_readings_give_no_note():
    assert streamed(FRAME.assign(count=5, speed=50)) == []
