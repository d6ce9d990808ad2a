import re
import subprocess
import sys
from contextlib import nullcontext, suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecast.config import Config, load_config
from edgecast.errors import UsageError
from edgecast.formats.endpoint import Endpoint, parse_url
from tests.support.command import ROOT

LEAST = 'site = "cab-ø"\ntimezone = "Europe/Berlin"\n'


def load(folder, content):
    (folder / "unit.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(folder / "unit.toml")


def test_the_defaults(tmp_path):
    config = load(tmp_path, LEAST)
    assert (config.state_dir, config.centre, config.broker.url) == (
        "/var/lib/edgecast",
        None,
        "mqtt://127.0.0.1:1883",
    )
    assert (config.retention_days, config.max_database_mb) == (90, 500)
    settings = config.settings()
    assert (settings.interval, settings.horizons, settings.clock) == (300, (1, 2, 3, 6, 12), "system")
    assert settings.quantities == ("count", "travel_time")


def test_keys_reach_the_engine_and_paths_count_from_the_file(tmp_path):
    keys = 'horizons = [4, 1, 4]\nholidays = "DE-NW"\nquantities = ["speed"]\n'
    keys += 'out_of_service = ["a"]\ngrace = 5\n'
    config = load(tmp_path, LEAST + keys + 'state_dir = "s"\n[centre]\nurl = "wss://h"\nca_file = "ca.pem"')
    settings = config.settings()
    assert (settings.horizons, settings.quantities, settings.grace) == ((1, 4), ("speed",), 5)
    assert settings.out_of_service == {"a"}
    assert date(2026, 6, 4) in settings.holidays
    assert (config.state_path, config.centre.file("ca_file")) == (tmp_path / "s", tmp_path / "ca.pem")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_files_as_editors_save_them(tmp_path, mark, ending):
    assert load(tmp_path, mark + f"# a note\n\n{LEAST}".replace("\n", ending)) == load(tmp_path, LEAST)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "the key `site` is missing"),
        (LEAST + "intervall = 60", "unknown key `intervall`; did you mean `interval`?"),
        (LEAST + "[broker]\nURL = 'x'", "broker: unknown key `URL`; did you mean `url`?"),
        (LEAST + "[broker]\ninterval = 60", "belongs at the top"),
        (LEAST + "[center]\nurl = 'mqtt://h'", "did you mean `centre`?"),
        (LEAST + "[centre]\nusername = 'u'", "centre: the key `url` is missing"),
        (LEAST + "interval = 5", "interval: expected `int` >= 60"),
        (LEAST + "retention_days = '30'", "retention_days: expected `int`, got `str`; remove the quotes"),
        (LEAST + "interval = '5m'", "interval: expected `int`, got `str`; give seconds"),
        (LEAST + "interval = 15", "interval: expected `int` >= 60; give seconds"),
        (LEAST + "interval =\xa0300", "the line holds a no-break space"),
        (LEAST + "clock = \u201cdata\u201d", "the line holds a left double quotation mark"),
        (LEAST + "interval = 420", "must divide a day"),
        (LEAST + "horizons = [1, 0]", "horizons no. 2"),
        (LEAST + "grace = nan", "grace"),
        (LEAST + "clock = 'gps'", 'use "system" or "data"'),
        (LEAST + "holidays = 'DE-XX'", "DE-XX"),
        (LEAST + "state_dir = ''", "state_dir"),
        (LEAST + "site = ", "line 3"),
        (LEAST + "x = " + "[" * 5000, "not valid TOML"),
        (LEAST.replace("Berlin", "Berlim"), "did you mean 'Europe/Berlin'"),
        (LEAST.replace("cab-", "cab/"), "`site` is part of every topic"),
        (LEAST.encode("latin-1"), "line 1 is not UTF-8"),
        (LEAST.encode("utf-16"), "save the file as UTF-8"),
        (LEAST + "[broker]\nurl = 'localhost:1883'", "must begin with mqtt://"),
        (LEAST + "[broker]\nurl = 'mqtt://a..b'", "malformed host"),
        (LEAST + "[broker]\nca_file = 'ca.pem'", "not mqtts://"),
        (LEAST + "[broker]\npassword_file = 'p'", "needs a `username`"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_a_mistake_is_named(tmp_path, content, words):
    with pytest.raises(UsageError, match=f"unit.toml: .*{re.escape(words)}"):
        load(tmp_path, content)


@pytest.mark.parametrize(
    "line",
    [
        "url = 'mqtt://u:s3cret@h:x'",
        "url = 'mqtt://u:s3cret/x@h'",
        "url = 'ws://s3cret:1/x@h'",
        "url = 'u:s3cret@h'",
        "password = s3cret",
        "password = ['s3cret']",
    ],
)
def test_no_complaint_repeats_a_secret(tmp_path, line):
    with pytest.raises(UsageError) as error:
        load(tmp_path, f"{LEAST}[broker]\n{line}")
    assert "s3cret" not in str(error.value)


def test_urls():
    assert parse_url("MQTTS://Centre.example/")[:3] == ("mqtts", "centre.example", 8883)
    assert parse_url("wss://u:p%40ss@[::1]/ws?token=t") == ("wss", "::1", 443, "/ws?token=t", "u", "p@ss")
    assert repr(Endpoint("wss://u:pw@[::1]/ws?token=t")) == "Endpoint(wss://[::1]:443)"


def test_any_value_loads_or_is_a_usage_error(tmp_path):
    scalars = st.sampled_from(
        ["0", "-1", "1e400", "true", "[]", "{}", "[{}]", "'~nobody-here'", '"\\u0000"', "'.'"]
    )

    @given(
        st.sampled_from(Config.__struct_fields__ + tuple(f"broker.{k}" for k in Endpoint.__struct_fields__)),
        scalars,
    )
    def check(key, value):
        kept = [line for line in LEAST.splitlines() if not line.startswith(key)]
        with suppress(UsageError):
            assert load(tmp_path, "\n".join([*kept, f"{key} = {value}"])).settings()

    check()


def test_the_manual_has_every_key_and_its_examples_load(tmp_path):
    page = (ROOT / "docs" / "config.md").read_text()
    assert not [
        key
        for key in Config.__struct_fields__ + Endpoint.__struct_fields__
        if not re.search(rf"`\[*{key}\]*`", page)
    ]
    examples = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    assert all(load(tmp_path, example).site for example in examples)
    assert examples


def test_the_formats_need_no_numpy():
    modules = "edgecast.config, edgecast.formats.status, edgecast.store.folder, edgecast.mqtt.link"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'numpy' not in sys.modules"], check=True
    )


@pytest.mark.parametrize(
    ("events", "other", "refused"),
    [
        ("a/+/x", "a/b/+", True),
        ("a/b/#", "+/b", True),
        ("+/+/readings/gate", "b", True),
        ("a/+/x", "a/#", False),
        ("a/+/x", "a/b/x", False),
        ("a/+/x", "a/b/y", False),
        ("a/+/x", "a/+", False),
        ("+/x", "$SYS/+", False),
    ],
)
def test_events_without_ids_may_not_arrive_through_two_subscriptions(tmp_path, events, other, refused):
    path = tmp_path / "edgecast.toml"
    blocks = f"""
    [[source]]
    topic = "{other}"
    detector = "total"
    period = 300
    [[source]]
    kind = "event"
    topic = "{events}"
    detector = "gate"
    """
    path.write_text(LEAST + blocks)
    with pytest.raises(UsageError, match=r"source no\. 2.*count twice") if refused else nullcontext():
        load_config(path)
    path.write_text(LEAST + blocks + 'id = "@"')
    assert len(load_config(path).source) == 2
