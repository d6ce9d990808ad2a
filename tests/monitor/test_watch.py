import json
import os
import shlex
import signal
import subprocess
import time

import pytest

from tests.monitor.messages import alert
from tests.support.broker import Broker, Client, program, wait_for
from tests.support.command import EDGECAST, edgecast
from tests.support.units import forecast, status, will

CONTROL = "\x1b]2;retitled\x07\x1b[2J"


def publish_fleet(broker, size):
    now = int(time.time())
    messages = [status(f"cab-{n:03}", now) for n in range(size)]
    messages += [forecast(f"cab-{n:03}", "d0", now - 300, value=1000 + n) for n in range(size)]
    messages += [will("cab-002"), status("cab-001", now, problems={"model": CONTROL})]
    with Client(broker) as client:
        client.publish_all(messages, retain=True)


def test_300_units_on_a_terminal(broker, tmp_path):
    def tmux(*words):
        command = [program("tmux"), "-f", os.devnull, "-S", "tmux", *words]
        # pytest's readline exports these, and curses would then ignore the window's size.
        env = {key: value for key, value in os.environ.items() if key not in ("LINES", "COLUMNS")}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    def screen_with(words, *keys):
        if keys:
            tmux("send-keys", *keys)
        return wait_for(lambda: words in (text := tmux("capture-pane", "-p")) and text, words).splitlines()

    publish_fleet(broker, 300)
    watch = shlex.join([str(EDGECAST), "watch", "--url", broker.url])
    tmux(
        "new-session", "-d", "-x", "80", "-y", "24", f"sh -c {shlex.quote(watch + '; echo ended $?; read x')}"
    )
    try:
        lines = screen_with("1/300")
        assert lines[0].startswith("300 units: 1 critical, 1 warning, 298 ok")
        assert [line.split()[0] for line in lines[2:5]] == ["cab-002", "cab-001", "cab-000"]
        assert "?]2;retitled??[2J" in lines[3]
        assert "retitled" not in tmux("display", "-p", "#{pane_title}")
        assert screen_with("300/300", "End")[22].startswith("cab-299")
        assert screen_with("1299.0 (1039-1559)", "Enter")[1] == "OK: cab-299 is online; all is well"
        assert screen_with("300/300", "Left")[22].startswith("cab-299")
        assert screen_with("1/10 ", "/", "CAB-15", "Enter")[2].startswith("cab-150")
        with Client(broker) as client:
            client.publish(*will("cab-157"), retain=True)
        assert screen_with("cab-157  critical")[2].startswith("cab-157")
        tmux("resize-window", "-x", "4", "-y", "2")
        assert screen_with("30~") == ["30~", "1/~"]
        tmux("resize-window", "-x", "100", "-y", "24")
        broker.kill()
        outage = screen_with("out of date")
        assert outage[0].startswith(broker.url)
        assert outage[2].startswith("cab-157")
        assert "ended 0" in screen_with("ended", "q")
    finally:
        tmux("kill-session")


def test_into_a_file_it_prints_a_table_and_then_changes_and_outlives_the_broker(tmp_path):
    out = tmp_path / "out"
    with Broker(tmp_path, "persistence true") as broker, out.open("w") as file:
        publish_fleet(broker, 3)
        process = subprocess.Popen([EDGECAST, "watch", "--url", broker.url], stdout=file, stderr=file)
        try:
            wait_for(lambda: "cab-000" in out.read_text(), "the table")
            broker.stop()
            wait_for(lambda: broker.url in out.read_text(), "word of the outage")
            with Client(broker.start()) as client:
                client.publish(*will("cab-000"), retain=True)
            wait_for(lambda: "cab-000  critical  lost" in out.read_text(), "the change")
            with Client(broker) as client:
                client.publish(*alert("cab-001"), retain=True)
            wait_for(lambda: "cab-001  alert  slow is expected" in out.read_text(), "the alert")
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
            process.wait()
    text = out.read_text()
    assert text.replace("\n", "").isprintable()
    assert [text.count(f"cab-00{n}") for n in range(3)] == [2, 2, 1]


def test_once_gives_an_exit_status_for_the_chosen_sites(broker):
    publish_fleet(broker, 3)
    with Client(broker) as client:
        client.publish_all([alert("cab-000", state="active"), alert("cab-002")], retain=True)
    lines = edgecast("watch", "--url", broker.url, "--once", "--json", status=1).stdout.splitlines()
    assert [json.loads(line)["level"] for line in lines] == ["critical", "warning", "ok"]
    assert [(len(one["alerts"]), one["alerts_current"]) for one in map(json.loads, lines)] == [
        (1, False),
        (0, True),
        (1, True),
    ]
    page = edgecast("watch", "--url", broker.url, "--site", "*000", "--detail").stdout
    assert page.startswith("1 unit: 1 ok; alerts: 1 active")
    assert " * slow is active since" in page
    assert "1000.0 (800-1200)" in page


@pytest.mark.parametrize(
    ("scheme", "options", "exit_status", "words"),
    [
        ("mqtt", [], 1, "Connection refused"),
        ("http", [], 2, "--url must begin with"),
        ("mqtts", ["--ca-file", "none.crt"], 2, "--ca-file: none.crt: No such file"),
    ],
)
def test_a_wrong_start_ends_with_the_cause(tmp_path, scheme, options, exit_status, words):
    url = f"{scheme}://user:secret@127.0.0.1:{Broker(tmp_path).port}"
    said = edgecast("watch", "--url", url, *options, status=exit_status).stderr
    assert words in said
    assert "secret" not in said
