from tests.support.crashes import run_with_kills


def test_kills_change_neither_readings_nor_forecasts(tmp_path):
    # Over a day, so that recovery starts from a snapshot as well as from nothing.
    calm = run_with_kills(tmp_path / "calm", kills=0, intervals=330, detectors=3)
    killed = run_with_kills(tmp_path / "killed", kills=8, intervals=330, detectors=3)
    assert len(calm.readings) == len(calm.delivered) == 990
    assert killed.readings == calm.readings
    assert killed.forecasts == calm.forecasts
    assert killed.delivered == calm.delivered
