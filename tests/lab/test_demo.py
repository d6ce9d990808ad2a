"""`edgecast demo`, on its own broker and on a user's."""

import os
import re
import signal
import subprocess
from urllib.request import urlopen

import pytest

from tests.support.broker import Broker, Client, free_port
from tests.support.command import EDGECAST, SAMPLE_COUNTS, edgecast, invoke

LINE = re.compile(r"^(\d\d:\d\d) +([\d.]+) +(\d+)-(\d+) +(\d+) .*o", re.MULTILINE)


def test_it_shows_real_counts_beside_forecasts_and_scores_the_daemons_own(tmp_path):
    shown = edgecast("demo", "--days", 1, "--pause", 0, env=os.environ | {"TMPDIR": str(tmp_path)}).stdout
    detector, sample = re.search(r"19 April 2024, detector (\w+)", shown)[1], SAMPLE_COUNTS.read_text()
    lines = LINE.findall(shown)
    assert len(lines) == 40
    for time, value, low, high, count in lines:
        assert f"2024-04-19T{time}:00,{detector},{count}\n" in sample
        assert int(low) - 0.5 <= float(value) <= int(high) + 0.5
    states = re.findall(r"\* busy is (\w+) since", shown)
    assert states[:3] == ["expected", "active", "clear"]
    assert re.search(r"^junction +1 \(15 min\)", shown, re.MULTILINE)
    assert re.search(r"^all +1 \(15 min\)", shown, re.MULTILINE)
    assert re.search(r"reproduced ([1-9][\d,]+) of its \1 forecasts", shown)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("interrupted", [False, True])
def test_it_leaves_nothing_on_a_users_broker(tmp_path, interrupted):
    (scratch := tmp_path / "scratch").mkdir()
    with Broker(tmp_path) as broker:
        command = [EDGECAST, "demo", "--url", broker.url, "--days", "0", "--pause", str(int(interrupted))]
        with subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"TMPDIR": str(scratch)},
            start_new_session=True,
        ) as demo:
            assert any(LINE.match(line) for line in demo.stdout)
            if interrupted:
                os.killpg(demo.pid, signal.SIGINT)  # as a terminal does
            assert "Traceback" not in demo.communicate(timeout=120)[0]
        assert demo.returncode == interrupted
        with pytest.raises(ProcessLookupError):
            os.killpg(demo.pid, 0)
        session = re.search(r"as (edgecast-demo-[0-9a-f]+) ", broker.log)[1]
        # What is retained, or queued for a session that still exists, would come before the marker.
        with Client(broker) as detector:
            detector.publish(f"edgecast/{session.removeprefix('edgecast-')}/readings/a", "queued")
        with Client(broker, "#", session=session) as client:
            client.publish("marker", "1")
            client.wait("marker")
            assert [message.topic for message in client.messages] == ["marker"]
    assert not list(scratch.iterdir())


def test_a_wrong_url_is_explained():
    assert "mqtt://" in invoke("demo", "--url", "localhost", status=2).stderr
    assert (
        "no broker answers" in edgecast("demo", "--url", f"mqtt://127.0.0.1:{free_port()}", status=1).stderr
    )


def test_a_refusal_is_explained(tmp_path):
    with Broker(tmp_path, listener=["allow_anonymous false"]) as broker:
        said = edgecast("demo", "--url", f"mqtt://127.0.0.1:{broker.second_port}", status=1).stderr
    assert "not authorized" in said


def test_a_password_without_a_user_is_a_wrong_url():
    assert "username" in invoke("demo", "--url", f"mqtt://:secret@127.0.0.1:{free_port()}", status=2).stderr


def test_the_fleet_demo_shows_three_cabinets_on_the_page(tmp_path):
    listen = f"127.0.0.1:{free_port()}"
    command = [EDGECAST, "demo", "--fleet", "--days", "0", "--listen", listen]
    options = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
        "text": True,
        "start_new_session": True,
    }
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, **options) as demo:
        try:
            assert any(f"Open http://{listen}/" in line for line in demo.stdout)
            page = urlopen(f"http://{listen}/").read().decode()
            assert {*re.findall(r"demo-\w+-(\w+)", page)} == {"north", "east", "south"}
        finally:
            os.killpg(demo.pid, signal.SIGINT)
        assert "Traceback" not in demo.communicate(timeout=120)[0]
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)
    assert not list(tmp_path.iterdir())
