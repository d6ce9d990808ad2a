"""/metrics and the example rules, with the real Prometheus and promtool."""

import json
import re
import subprocess
import time
from contextlib import suppress
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client.parser import text_string_to_metric_families

from edgecast.centre.web.metrics import HELP
from tests.support.broker import Broker, Client, free_port, program, wait_for
from tests.support.command import ROOT
from tests.support.page import Page, alert, forecast, status

EXAMPLES = ROOT / "examples" / "prometheus"
ODD = 'a "b"\\ü'


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder, now = tmp_path_factory.mktemp("metrics"), int(time.time()) // 3600 * 3600
    plan = {"name": "aaaa", "source": "pushed", "accepts": True}
    messages = [
        status(ODD, plan=plan, detectors={"a": {"state": "stuck"}}, problems={"detector_stuck": "twice"}),
        *(forecast(ODD, f"d{number}", now, 5, 20) for number in range(16)),
        forecast(ODD, "all", now, 80, 320, kind="group"),
        alert(ODD, "busy", "all", "active", now),
        alert(ODD, "calm", "all", "clear", now),
        status("gone"),
        alert("gone", "busy", "a", "active", now),
        ("edgecast/gone/status", {"schema": 1, "site": "gone", "state": "lost"}),
        status("wild", backlog={"messages": 10**400, "dropped": 0}),
        ("edgecast/noise/status", "?"),
    ]
    with Broker(folder) as broker, Client(broker) as client, Page(folder, broker) as page:
        page.feed(client, messages)
        yield page


def promtool(*words, **options):
    done = subprocess.run(
        [program("promtool"), *words], cwd=EXAMPLES, capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_metrics_are_by_site_and_few(page):
    text = page.get("metrics").text
    promtool("check", "metrics", input=text)
    samples = [one for family in text_string_to_metric_families(text) for one in family.samples]
    assert len({(one.name, str(one.labels)) for one in samples}) == len(samples)
    assert all(("site" in one.labels) == one.name.startswith("edgecast_unit_") for one in samples)

    def by_site(name):
        return [(one.labels["site"], one.value) for one in samples if one.name == f"edgecast_unit_{name}"]

    assert dict(by_site("level")) == {"gone": 2, ODD: 1, "noise": 1, "wild": 0}
    assert dict(by_site("online")) == {"gone": 0, ODD: 1, "noise": 0, "wild": 1}
    assert dict(by_site("skill_ratio")) == {ODD: 0.25, "wild": 0.25}
    assert by_site("alert") == [(ODD, 1)]
    assert by_site("forecast_vehicles") == [(ODD, 16 * 20)]
    assert sum(one.labels.get("site") == ODD for one in samples) < 25


def test_the_example_rules_pass_their_tests_and_the_docs_have_every_metric():
    promtool("check", "config", "prometheus.yml")
    promtool("check", "rules", "rules.yml")
    promtool("test", "rules", "rules.test.yml")
    assert set(re.findall(r"edgecast_(\w+)", (EXAMPLES / "rules.yml").read_text())) <= HELP.keys()
    manual = (ROOT / "docs" / "outputs.md").read_text("utf-8")
    assert set(re.findall(r"`edgecast_(\w+)`", manual)) == HELP.keys()


def test_prometheus_scrapes_the_centre_and_raises_the_alerts(page, tmp_path):
    config = (EXAMPLES / "prometheus.yml").read_text().replace("127.0.0.1:8080", page.address)
    config = config.replace("1m", "500ms").replace("rules.yml", str(EXAMPLES / "rules.yml"))
    (tmp_path / "prometheus.yml").write_text(config + "global: {evaluation_interval: 500ms}\n")
    address = f"127.0.0.1:{free_port()}"
    command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]

    def raised():
        time.sleep(0.3)
        url = f"http://{address}/api/v1/query?{urlencode({'query': 'ALERTS'})}"
        with suppress(URLError), build_opener(ProxyHandler({})).open(url) as answer:
            found = json.load(answer)["data"]["result"]
            return {(one["metric"]["alertname"], one["metric"].get("site")) for one in found}

    expected = {("EdgecastUnitCritical", "gone"), ("EdgecastTrafficAlert", ODD)}
    expected |= {("EdgecastUnitWarning", ODD), ("EdgecastUnitWarning", "noise")}
    with subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=tmp_path) as prometheus:
        try:
            wait_for(lambda: raised() == expected, "the alerts")
        finally:
            prometheus.kill()
