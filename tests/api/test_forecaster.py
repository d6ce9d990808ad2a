import gzip
from datetime import UTC
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgecast import Forecaster, backtest
from edgecast.api import recent, saved
from edgecast.engine import snapshot
from edgecast.store.snapshot import read_snapshot
from tests.support.roads import HOUR, MONDAY, counts

RELEASES = Path(__file__).parents[1] / "releases"


def played(forecaster, readings, **options):
    return [one for reading in readings for one in forecaster.add(*reading, **options).forecasts]


def made_up(days, interval=HOUR, first=MONDAY):
    return [(one.start, one.detector, one.count) for one in counts(days, interval, first=first)]


def test_it_equals_the_command_across_saves(replayed, tmp_path):
    forecaster, issued = Forecaster(config=replayed.config), []
    frame = replayed.frame.assign(time=replayed.frame["time"].dt.tz_localize(None))
    for number, reading in enumerate(frame.itertuples(index=False)):
        issued.append(forecaster.add(*reading))
        if number in (0, 1, 22, 23, 45, 46, 130, 131):
            forecaster.save(tmp_path / "state")
            forecaster = Forecaster.load(tmp_path / "state")
    issued.append(forecaster.finish())
    found = [[record for part in lists for record in part] for lists in zip(*issued, strict=True)]
    assert found[:3] == [replayed.out, replayed.alerts, replayed.chances]
    [after_gap] = found[3]
    assert "dated ahead" in after_gap


def test_finer_readings_and_a_model_that_is_gone(tmp_path):
    (model := tmp_path / "model.json").write_bytes((RELEASES / "model-1.json").read_bytes())
    readings, options = made_up(0.25, 300), {"interval": 900, "model": model}
    expected = backtest(pd.DataFrame(readings, columns=["time", "detector", "count"]), **options).forecasts
    forecaster = Forecaster(**options)
    found = played(forecaster, readings[:51], period=300)
    forecaster.save(tmp_path / "state")
    model.unlink()
    found += played(Forecaster.load(tmp_path / "state"), readings[51:], period=300)
    assert found == list(expected.drop(columns="observed").itertuples(index=False))


def test_a_bad_reading_changes_nothing():
    options = {
        "interval": 900,
        "timezone": "Europe/Berlin",
        "plan": {"group": [{"name": "g", "members": ["d0"]}]},
    }
    readings, forecaster, now = made_up(0.125, 900), Forecaster(**options), MONDAY + 2 * HOUR
    found = played(forecaster, readings[:16])
    for reading, words in {
        (now, "d0", -1): "count of 'd0' at .* negative",
        (now, "d0", np.True_): "not a number",
        (now, "g", 1): "is a group",
        (now + 300, "d0", 1): "give `period`",
        (MONDAY, "d0", 1): "in order of time",
        ("2026-03-29T02:30", "d0", 1): "clocks skip",
    }.items():
        with pytest.raises((ValueError, TypeError), match=words):
            forecaster.add(*reading)
    with pytest.raises(ValueError, match="divides 900"):
        forecaster.add(now, "d0", 1, period=400)
    assert not any(forecaster.add(now, "d0", pd.NA))
    assert found + played(forecaster, readings[16:]) == played(Forecaster(**options), readings)


def test_the_state_does_not_grow(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "KEPT", 10)
    forecaster, sizes = Forecaster(interval=HOUR), []
    for day in range(3):
        for time, name, count in made_up(1, first=MONDAY + day * 24 * HOUR):
            forecaster.add(time, name, count)
            if day and name == "d1":
                forecaster.add(time + 9000 * HOUR, "misdated", 1)
        forecaster.save(tmp_path / "state")
        sizes.append(sum(array.nbytes for array in read_snapshot(tmp_path / "state").values()))
    assert sizes[2] - sizes[1] < 100


@pytest.mark.parametrize("models_changed", [False, True])
def test_a_state_of_version_1_opens(tmp_path, monkeypatch, models_changed):
    """It is `Forecaster(interval=HOUR)` after the first 41 of these readings."""
    monkeypatch.setattr(snapshot, "MODELS_VERSION", snapshot.MODELS_VERSION + models_changed)
    (tmp_path / "state").write_bytes(gzip.decompress((RELEASES / "forecaster-1.gz").read_bytes()))
    readings = made_up(1)
    issued = Forecaster.load(tmp_path / "state").add(*readings[41])
    expected = played(Forecaster(interval=HOUR), readings[:42])[-4:]
    assert [one[:4] for one in issued.forecasts] == [one[:4] for one in expected]
    assert [one.value for one in issued.forecasts] == pytest.approx([one.value for one in expected], rel=0.02)
    assert issued.notes or not models_changed


def test_a_damaged_or_newer_state_is_refused(tmp_path, monkeypatch):
    Forecaster(interval=HOUR).save(path := tmp_path / "state")
    assert not any(Forecaster.load(path).finish())
    monkeypatch.setattr(saved, "VERSION", 0)
    with pytest.raises(ValueError, match="newer edgecast"):
        Forecaster.load(path)
    for content in (path.read_bytes()[:-1], b""):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            Forecaster.load(path)


def test_it_takes_numpy_times_a_timedelta_and_utc():
    times = pd.date_range("2026-03-10", periods=3, freq="15min", unit="ns")
    forecaster = Forecaster(interval=pd.Timedelta("15min"), timezone=UTC)
    forecasts = played(forecaster, [(time, "a", 5) for time in times.to_numpy()])
    assert forecasts
    assert forecasts == played(Forecaster(interval=900), [(time, "a", 5) for time in times])
    with pytest.raises(ValueError, match="is missing"):
        forecaster.add(np.datetime64("NaT", "s"), "a", 5)
