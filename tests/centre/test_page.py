"""The page, its JSON and CSV, and who may read them: the real centre on Mosquitto, and real Chromium."""

import csv
import io
import json
import socket
from base64 import b64encode
from datetime import datetime
from urllib.parse import urlencode

import pytest

from edgecast.centre.web.access import access_from
from tests.support.broker import Broker, Client, wait_for
from tests.support.browser import Browser
from tests.support.command import invoke
from tests.support.daemon import stamp
from tests.support.page import HOUR, Page, alert, forecast, status

NAMES = ["..", "<b>", "=1+1", "a b%ü", '"&\\']
SITES = {name: name.replace("+", "*") for name in NAMES}  # a site is a level of a topic
# The clocks go forward on this Sunday, so it has 23 hours.
MIDNIGHT = int(datetime.fromisoformat("2026-03-29T00:00+01:00").timestamp())
WEEK = 168 * HOUR
PLAN = {"name": "aaaa", "source": "pushed", "accepts": True}


def junction(site="junction"):
    """Until noon by the local clock. On the Sundays before, 09:00 had 30, 32, 90, and a match."""
    yield status(site, version="0.2.0", plan=PLAN, timezone="Europe/Berlin")
    for weeks, count in enumerate([30, 32, 90, 500], 1):
        nine = MIDNIGHT - weeks * WEEK + 9 * HOUR
        yield forecast(
            site, "north", nine - 2 * HOUR, None, step={"event": "match"} if count == 500 else None
        )
        yield forecast(site, "north", nine, count)
    for hour, state in ((3, "expected"), (4, "active"), (6, "clear"), (10, "active")):
        yield alert(site, "busy", "north", state, MIDNIGHT + hour * HOUR)
    for hour in range(11):
        step = {"chances": {"busy": 0.1}} | ({"event": "market"} if hour == 6 else {})
        quality = "estimated" if hour == 2 else "ok"
        origin = MIDNIGHT + hour * HOUR
        yield forecast(site, "north", origin, None if hour == 4 else 45, step=step, quality=quality)
        yield forecast(site, "south", origin, 20, 22)
        yield forecast(site, "both", origin, 65, 72, kind="group")


def fleet():
    yield from junction()
    yield status("gone", version="0.2.0", plan=PLAN, data_age=5 * HOUR)
    yield "edgecast/gone/status", {"schema": 1, "site": "gone", "state": "lost"}
    yield alert("gone", "jam", "a", "active", MIDNIGHT)
    refused = PLAN | {"name": "bbbb", "refused": {"name": "aaaa", "reason": "no such detector"}}
    yield status("loop", version="0.2.0", plan=refused, detectors={"a": {"state": "stuck"}}, timezone="../x")
    yield status("old")
    yield from (forecast("old", f"d{number}", MIDNIGHT + 5 * HOUR, 7) for number in range(256))
    for name, site in SITES.items():
        yield status(site, version="0.2.0", plan=PLAN)
        yield forecast(site, name, MIDNIGHT, 5)
        yield forecast(site, name, MIDNIGHT + HOUR, 5, step={"event": name})
        yield alert(site, name, name, "active", MIDNIGHT + HOUR)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    with Broker(folder) as broker, Client(broker) as client, Page(folder, broker) as page:
        page.feed(client, fleet())
        yield page


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


def units(page, **query):
    return {row["site"]: row for row in json.loads(page.get("fleet.json", **query).text)["units"]}


def day(page, site="junction", **query):
    return json.loads(page.get("unit.json", site=site, **query).text)["day"]


def table(page, path, **query):
    return list(csv.DictReader(io.StringIO(page.get(path, **query).text)))


def test_the_fleet_has_the_worst_first_and_marks_what_differs(page):
    rows = units(page)
    assert list(rows)[:2] == ["gone", "loop"]
    assert {site: row["differs"] for site, row in rows.items() if row["differs"]} == {
        "loop": ["plan"],
        "old": ["version", "plan"],
    }
    assert (rows["gone"]["stale"], rows["gone"]["alerts_current"]) == (True, False)
    assert (rows["junction"]["next_count"], rows["junction"]["skill"]) == (50 + 22, 0.25)
    lines = table(page, "fleet.csv")
    assert [line["site"].removeprefix("'") for line in lines] == list(rows)
    assert (lines[1]["findings"], lines[1]["plan_refused"]) == ("stuck: a", "no such detector")


@pytest.mark.parametrize(
    ("search", "sites"),
    [
        ("JUNC", ["junction"]),
        ("stuck", ["loop"]),
        ("busy alert:active", ["junction"]),
        ("jam alert:active", []),
        ("level:critical", ["gone"]),
        ("plan:none", ["old"]),
        ("has:refusal has:fault", ["loop"]),
        ("%Ü", ["a b%ü"]),
    ],
)
def test_search(page, search, sites):
    assert list(units(page, q=search)) == sites


def test_a_day_is_local_and_has_readings_forecasts_the_usual_events_and_alerts(page):
    def at(hour):
        return stamp(MIDNIGHT + hour * HOUR)

    shown = day(page)
    assert (shown["date"], shown["start"], shown["end"], shown["now"]) == (
        "2026-03-29",
        at(0),
        at(23),
        at(11),
    )
    assert (shown["earlier"], shown["later"]) == ("2026-03-22", None)
    north, both, _ = shown["series"]  # the one with an alert, then the group
    assert (north["detector"], both["kind"]) == ("north", "group")
    points = {point.pop("start"): point for point in north["points"]}
    figures = {"horizon": 1, "forecast": 50, "low": 40, "high": 60, "usual": 32, "event": "market"}
    assert points[at(8)] == {"interval": HOUR, "observed": 45, "quality": "ok", **figures}  # 09:00
    assert (points[at(2)]["quality"], points[at(4)].get("observed")) == ("faulty", None)
    assert [points[at(hour)]["forecast"] for hour in (11, 12)] == [50, 51]
    assert [tuple(mark.values()) for mark in north["marks"]] == [
        ("expected", "busy", at(3), at(4)),
        ("active", "busy", at(4), at(6)),
        ("event", "market", at(7), at(9)),
        ("active", "busy", at(10), at(11)),
    ]
    assert (north["limits"], north["mae"]) == ([{"alert": "busy", "above": 65, "below": None}], 5)
    assert day(page, horizon=2, detector="north")["series"][0]["mae"] == 6
    (line,) = [one for one in table(page, "unit.csv", site="junction", q="north") if one["start"] == at(5)]
    assert (line["observed"], line["forecast"], line["alerts"]) == ("45", "50.0", "busy active")
    earlier = day(page, day="2026-03-22")
    assert (earlier["later"], earlier["series"][0]["marks"]) == ("2026-03-29", [])


def test_a_large_unit_of_the_first_release_is_paged_and_in_utc(page):
    last = page.get("unit", site="old", page=99).text
    assert ("Page 15 of 15" in last, last.count("<figure"), "in UTC" in last) == (True, 4, True)
    assert page.get("unit", site="old", q="d25").text.count("<figure") == 7
    assert len(day(page, "old")["series"]) == 256


@pytest.mark.parametrize(
    ("query", "code", "words"),
    [
        ({"site": "nobody"}, 404, "No unit named"),
        ({"site": "../junction"}, 404, "No unit named"),
        ({"site": "junction", "day": "soon"}, 400, "must be a date"),
        ({"site": "junction", "day": "0001-01-01"}, 400, "must be a date"),
        (
            {"site": "junction", "day": "2026-03-25", "horizon": "9" * 30, "page": "x"},
            200,
            "nothing of this day",
        ),
        ({"site": "junction", "detector": "\0"}, 200, "No series"),
        ({"site": "junction", "day": "2026-03-22"}, 200, "Sunday 22 March"),
        ({"site": "loop"}, 200, "is not known here"),
        ({"site": "gone"}, 200, "This unit's data is old"),
    ],
)
def test_what_cannot_be_shown_is_explained(page, query, code, words):
    answer = page.get("unit", **query)
    assert (answer.status, words in answer.text) == (code, True)
    assert page.get("unit.json", **query).status == page.get("unit.csv", **query).status == code


def test_a_damaged_copy_leaves_the_findings(page):
    copy = page.store / "gone" / "edgecast.db"
    whole = copy.read_bytes()
    copy.write_bytes(b"x" * 4096)
    text, code = page.get("unit", site="gone").text, page.get("unit.csv", site="gone").status
    copy.write_bytes(whole)
    assert ("There are no charts" in text, "its connection broke" in text, code) == (True, True, 503)


def test_names_are_text_and_the_pages_fit_a_phone(page, browser):
    browser.complaints.clear()
    browser.requests.clear()
    browser.open(page.url, width=360)
    links = dict(browser.run("[...document.querySelectorAll('tbody th a')].map(a => [a.innerText, a.href])"))
    for name, site in SITES.items():
        assert f"{name} active" in browser.open(links[site], width=360)
        assert browser.run(
            "[document.querySelector('h1').firstChild.data, document.querySelector('h3').innerText]"
        ) == [f"{site} ", name]
    line = table(page, "unit.csv", site="=1*1")[-1]
    assert line["detector"] == line["event"] == "'=1+1"
    assert "'=1*1" in {line["site"] for line in table(page, "fleet.csv")}
    text = browser.open(f"{page.url}unit?{urlencode({'site': 'junction', 'detector': 'north'})}", width=360)
    assert all(
        words in text for words in ("Sunday 29 March 2026", "busy active 05:00–07:00", "Europe/Berlin")
    )
    for part in ("band", "usual", "forecast", "readings", "faults"):
        assert browser.run(f"document.querySelector('path.{part}').getAttribute('d')")
    assert not browser.complaints
    assert all(url.startswith((page.url, "data:")) for url in browser.requests)


def test_the_page_is_live_and_says_when_it_is_not(tmp_path, broker, browser):
    def until(words):
        """An update is also due when the tab comes back into view, which spares the test the wait."""
        browser.run("document.dispatchEvent(new Event('visibilitychange'))")
        wait_for(lambda: words in browser.text, words)

    with Page(tmp_path, broker) as page:
        assert "No unit has been heard yet" in browser.open(page.url, height=500)
        with Client(broker) as client:
            page.feed(client, [status(f"cab-{number}") for number in range(120)])
            until("Page 1 of 2")
            browser.run("document.querySelector('[name=q]').focus()")
            browser.call("Input.insertText", text="cab-1")
            wait_for(lambda: "31 of 120 match" in browser.text)
            browser.run("scrollTo(0, 400)")
            page.feed(client, [status("cab-1", problems={"disk": "the card is full"})])
        wait_for(lambda: "the card is full" in browser.text, "an update by the timer")
        assert browser.run("[document.activeElement.value, scrollY, location.search]") == [
            "cab-1",
            400,
            "?q=cab-1",
        ]
        broker.kill()
        wait_for(lambda: "edgecast_centre_connected 0" in page.get("metrics").text)
        until("not connected to the broker")
        assert "cannot be reached" not in browser.text
        page.process.terminate()
        assert page.process.wait(60) == 0
        until("The centre cannot be reached")
        assert "the card is full" in browser.text


def test_without_a_password_it_is_read_only_and_for_loopback_names(page):
    for host, code in {
        "localhost:1": 200,
        "[::1]": 200,
        "evil.test": 403,
        "127.0.0.1.evil.test": 403,
    }.items():
        assert page.get("metrics", headers={"Host": host}).status == code
    for method in ("POST", "PUT", "DELETE", "OPTIONS"):
        assert page.get("", method).status == 405
    head = page.get("", "HEAD", {"Accept-Encoding": "gzip"})
    assert (head.status, head.text, head.headers["Content-Encoding"]) == (200, "", "gzip")
    policy = head.headers["Content-Security-Policy"]
    assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)


def test_the_password_covers_every_address(tmp_path, broker):
    def login(password):
        return {
            "Authorization": "Basic " + b64encode(f"me:{password}".encode()).decode(),
            "Host": "centre.test",
        }

    (tmp_path / "password").write_text("sésame:1\n", "utf-8")
    with Page(tmp_path, broker, "--page-password-file", tmp_path / "password") as page:
        for path in ("", "metrics", "fleet.json", "fleet.csv", "static/page.css"):
            for headers in ({}, login(""), login("sésame"), {"Authorization": "Bearer x"}):
                assert page.get(path, headers=headers).status == 401
            assert page.get(path, headers=login("sésame:1")).status == 200


def test_a_password_or_a_proxy_allows_any_address_and_name(tmp_path):
    (tmp_path / "password").write_text("x")
    assert access_from("0.0.0.0:80", None, True).admits_host("centre.test")
    assert access_from("[::]:80", tmp_path / "password", False).host == "::"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--listen", "0.0.0.0:8080"], "--behind-proxy"),
        (["--listen", "[::]:8080"], "is not loopback"),
        (["--listen", "8080"], "HOST:PORT"),
        (["--listen", "127.0.0.1:70000"], "HOST:PORT"),
        (["--page-password-file", "missing"], "No such file"),
        (["--page-password-file", "/dev/null"], "is empty"),
    ],
)
def test_bad_use_is_refused_before_anything_starts(tmp_path, monkeypatch, options, words):
    monkeypatch.delattr(socket, "create_server")
    done = invoke("centre", "--url", "mqtt://127.0.0.1:1", "--store", tmp_path / "store", *options, status=2)
    assert words in done.output
    assert not (tmp_path / "store").exists()


def test_a_port_in_use_is_named(tmp_path, page):
    options = "--url", "mqtt://127.0.0.1:1", "--store", tmp_path / "store", "--listen", page.address
    assert "cannot listen on 127.0.0.1" in invoke("centre", *options, status=1).output
    assert not (tmp_path / "store").exists()
