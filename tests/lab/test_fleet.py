"""`edgecast replay --fleet`, on local processes and on a real Dask cluster."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from edgecast.files import FileOptions
from edgecast.lab.fleet.jobs import jobs_for
from tests.support.broker import free_port, wait_for
from tests.support.command import EDGECAST, ROOT, edgecast, invoke
from tests.support.tables import long_form, table

FILES = ["north/counts.csv", "broken/counts.csv", "absent/counts.csv", "south/counts.csv"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    for name, text in {"north": table(long_form(40)), "broken": "", "south": table(long_form(30, 5))}.items():
        (folder / name).mkdir()
        (folder / name / "counts.csv").write_text(text)
    return folder


@pytest.fixture(scope="module")
def local(folder):
    return json.loads(edgecast("replay", "--fleet", "--json", *FILES, cwd=folder, status=1).stdout)


def test_each_file_is_a_site_and_bad_ones_fail_alone(folder, local):
    assert [(site["site"], site["error"]) for site in local["sites"]] == [
        ("north", None),
        ("broken", "broken/counts.csv: the file is empty"),
        ("absent", "absent/counts.csv: no such file"),
        ("south", None),
    ]
    alone = json.loads(invoke("replay", "--json", folder / FILES[0]).stdout)
    assert local["sites"][0]["scorecard"] == alone
    assert local["overall"]["900"] == alone["overall"]
    assert local["conditions"]["peak"]["900"] == alone["conditions"]["peak"]["overall"]
    assert [score["points"] for score in local["conditions"]["peak"]["900"]] == [2 * 16] * 3


def test_a_site_that_ends_before_the_first_scored_day_fails_alone(folder):
    # In Karachi's time, north goes on to 02:15 of the next day and south does not.
    for name, rows in {"north": long_form(40), "south": long_form(8)}.items():
        (folder / f"{name}.csv").write_text(table(rows, form="{0:%FT%T}Z,{1},{2}"))
    options = "--timezone", "Asia/Karachi", "--score-from", "2026-03-18", "--jobs", 1
    shown = edgecast("replay", "--fleet", "north.csv", "south.csv", *options, cwd=folder, status=1).stdout
    assert re.search(r"^overall at 15 min +1 \(15 min\) +20 ", shown, re.MULTILINE)
    assert re.search(r"^peak at 15 min +1 \(15 min\) +0 +- ", shown, re.MULTILINE)
    assert "south: south.csv: --score-from 2026-03-18 is after the last reading" in shown


def test_a_process_that_dies_takes_only_its_own_site(folder):
    os.mkfifo(folder / "stuck.csv")  # holds its process until it is killed
    command = [EDGECAST, "replay", "--fleet", "--jobs", "1", "stuck.csv", FILES[0]]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        with (folder / "stuck.csv").open("w"):
            children = psutil.Process(run.pid).children()
            (worker,) = [child for child in children if "--multiprocessing-fork" in child.cmdline()]
            worker.kill()
        shown, errors = run.communicate(timeout=120)
    assert run.returncode == 1
    assert "1 of 2 sites: 80 readings" in shown
    assert "stuck: stuck.csv: its process died" in shown
    assert "Traceback" not in errors


def test_sites_get_the_shortest_names_that_differ():
    def names(*paths):
        return [job.site for job in jobs_for([Path(path) for path in paths], FileOptions())]

    assert names("x/a.csv.gz", "x/b.csv", "x/../x/b.csv") == ["a", "b"]
    assert names("x/a.csv", "x/a.db", "y/a.db") == ["x/a.csv", "x/a.db", "y/a.db"]


@pytest.fixture
def scheduler(tmp_path):
    """Its worker has another working folder, so the client's relative paths mean nothing to it."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    roles = [["scheduler", "--port", str(port)], ["worker", address, "--no-nanny", "--nthreads", "1"]]
    with (tmp_path / "log").open("w") as log:
        members = [
            subprocess.Popen([sys.executable, "-m", "dask", *role, *private], cwd=tmp_path, stderr=log)
            for role in roles
        ]
    try:
        wait_for(lambda: "Registered to" in (tmp_path / "log").read_text(), "the Dask worker")
        yield address
    finally:
        for member in members:
            member.kill()
            member.wait()


def test_a_cluster_gives_the_same_without_a_shared_disk(folder, local, scheduler):
    (folder / "model").write_bytes(next((ROOT / "edgecast" / "formats").glob("shipped_model.*")).read_bytes())
    options = "--json", "--model", "model", "--scheduler", scheduler
    remote = json.loads(edgecast("replay", "--fleet", *options, *FILES, cwd=folder, status=1).stdout)
    assert remote == local
