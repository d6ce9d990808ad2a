"""The manual's way from a clone to a unit with history, a route alert and the centre's page."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from tests.support.broker import free_port, program, wait_for
from tests.support.command import EDGECAST, ROOT


def test_practising_on_one_computer(tmp_path):
    section = (ROOT / "docs" / "install.md").read_text("utf-8").split("\n## ")[1]
    _install, *steps, stop = re.findall(r"(?s)```sh\n(.*?)```", section)
    ports = {"1890": str(free_port()), "8080": str(free_port())}
    script = "".join([*steps, "touch ../ready\nread -r\n", stop, "wait\n"])
    script = script.replace("/usr/sbin/mosquitto", program("mosquitto"))
    script = re.sub("1890|8080", lambda found: ports[found[0]], script)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    path = os.pathsep.join(
        map(str, [EDGECAST.parent, Path(program("mosquitto_pub")).parent, os.environ["PATH"]])
    )

    def shown(address):
        url = f"http://127.0.0.1:{ports['8080']}/{address}"
        with suppress(OSError), build_opener(ProxyHandler({})).open(url) as page:
            return page.read().decode()
        return ""

    with subprocess.Popen(
        ["bash", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as shell:
        try:
            wait_for((tmp_path / "ready").exists, "the last step", timeout=240)
            wait_for(lambda: "a6-slow" in shown(""), "the alert on the page")
            wait_for(lambda: "a6-slow active" in shown("unit?site=cab-0142"), "the alert on its chart")
            assert not re.search(r"(\d\d:\d\d)–\1", shown("unit?site=cab-0142"))
            day = (tmp_path / "practice" / "history.csv").read_text().splitlines()[-1][:10]
            wait_for(
                lambda: ",48.91," in shown(f"unit.csv?site=cab-0142&day={day}"), "the history on the page"
            )
            said, _ = shell.communicate("\n", timeout=60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    for words in ("The config is valid.", "Took 5,768 intervals.", "a6-slow is active"):
        assert words in section
        assert words in said
