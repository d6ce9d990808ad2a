import re
from datetime import UTC, datetime

import numpy as np
import pytest

from edgecast import progress
from edgecast.engine.model import TREE_INPUTS
from edgecast.engine.settings import Settings
from edgecast.engine.site import Engine
from edgecast.formats.model_file import load_model
from edgecast.lab.replay import replay
from edgecast.lab.train.examples import ExampleCollector
from tests.support.command import edgecast, invoke
from tests.support.roads import HOUR, counts, shipped


def written(path, readings):
    rows = (f"{datetime.fromtimestamp(r.start, UTC).isoformat()},{r.detector},{r.count}\n" for r in readings)
    path.write_text("time,detector,count\n" + "".join(rows))
    return path


def gain(output):
    return float(re.search(r"Gain: (\S+)%", output)[1])


def test_a_pattern_that_only_the_site_has_is_learned_and_the_model_replays(tmp_path):
    """A queue that discharges whenever it has built up, which no linear model can follow."""
    random, queue, readings = np.random.default_rng(0), 0.5, []
    for reading in counts(45, HOUR, (9000,)):
        queue = np.clip(3.9 * queue * (1 - queue) + random.normal(0, 0.01), 0.05, 0.95)
        readings.append(reading._replace(count=round(600 + 600 * queue)))
    data, model = written(tmp_path / "site.csv", readings), tmp_path / "site.model"
    output = edgecast(
        "train", data, "--out", model, "--leaves", 12, "--trees", 80, "--learning-rate", 0.3
    ).stdout
    assert gain(output) > 5
    assert "is better than the shipped one" in output
    assert all(name in output for name in TREE_INPUTS)
    trees = load_model(model).forest.trees
    assert len(trees) <= 80
    assert max(len(tree.leaves) for tree in trees) == 12
    assert load_model(model).name in invoke("replay", data, "--model", model, "--json").stdout


def test_a_search_on_pure_noise_stops_early_and_says_that_it_is_no_better(tmp_path):
    data = written(tmp_path / "site.csv", counts(25, HOUR, (1200, 700, 900), rate=lambda instant, peak: peak))
    output = invoke("train", data, "--out", tmp_path / "site.model", "--search", "--leaves", 7).stdout
    assert len(re.findall(r"^ +\d+ +(0\.\d+) +7 +1\.\d{4}$", output, re.MULTILINE)) == 3
    assert len(load_model(tmp_path / "site.model").forest.trees) < 100
    assert ("no better than the shipped one" in output) == (gain(output) < 0.3)


def test_boosting_shows_its_progress_tree_by_tree(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    data = written(tmp_path / "site.csv", counts(12, HOUR))
    shown = invoke("train", data, "--out", tmp_path / "m", "--trees", 3).stderr
    assert re.findall(r"Fitting 1 model: (\d) trees\n", shown) == ["1", "2", "3"]
    assert "Fitting to all readings: 100% of" in shown


def test_too_little_data_or_a_bad_place_to_write(tmp_path):
    data = written(tmp_path / "site.csv", counts(1.5, HOUR))
    assert "too little data" in invoke("train", data, "--out", tmp_path / "m", status=1).stderr
    assert not (tmp_path / "m").exists()
    assert "no folder" in invoke("train", data, "--out", tmp_path / "absent" / "m", status=2).stderr
    assert "one of the inputs" in invoke("train", data, "--out", data, status=2).stderr


def test_the_examples_are_an_even_sample_of_all_that_was_taught():
    whole, sample, readings = ExampleCollector(10**5), ExampleCollector(600), counts(20, HOUR)
    for collector in (whole, sample):
        list(replay(Engine(Settings(HOUR, (1, 2)), shipped(), on_due=collector), readings))
    every, some = whole.examples(), sample.examples()
    assert len(some.time) == 600 < len(every.time) / 2
    rows = [{row.tobytes() for row in np.column_stack(examples)} for examples in (some, every)]
    assert len(rows[0]) == 600
    assert rows[0] < rows[1]
    assert np.mean(some.time > np.median(every.time)) == pytest.approx(0.5, abs=0.06)
