"""The package as users get it: from a git URL or a wheel, outside the checkout, with no extras."""

import json
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.broker import Broker, Client
from tests.support.command import ROOT, SAMPLE_COUNTS
from tests.support.daemon import T0, Daemon, reading
from tests.support.tables import long_form, table

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-cache-dir"]


def call(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def lend(requirements, target):
    """Link in what these need from the tests' own environment, and nothing else, so no network is used."""
    for requirement in map(Requirement, requirements):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            package = distribution(requirement.name)
            for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
                if not (target / top).exists():
                    (target / top).symlink_to(package.locate_file(top))
            lend(package.requires or [], target)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with the wheel from git in `git`, the one from the sdist in `dist`, and `venv`."""
    folder = tmp_path_factory.mktemp("install")
    source = folder / "source"
    for name in ("edgecast", "sample_data"):
        shutil.copytree(
            ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in filter(Path.is_file, ROOT.iterdir()):
        if file.name != ".git":
            shutil.copy(file, source)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    for step in (["init"], ["add", "."], ["commit", "-m", "Release"]):
        call(*git, *step, cwd=source)
    call(*PIP, "wheel", *OFFLINE, "--no-build-isolation", "-w", folder / "git", f"git+{source.as_uri()}")
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder / "dist", source)
    shutil.rmtree(source)
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv" / "bin" / "python"
    call(*PIP, "--python", python, "install", *OFFLINE, "--no-compile", *(folder / "git").glob("*.whl"))
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lend(needed, Path(sysconfig.get_path("purelib", "venv", {"base": folder / "venv"})))
    (folder / "counts.csv").write_text(table(long_form()))
    return folder


def test_it_works_with_no_extras(installed, tmp_path):
    """One test, so that parallel runs build it once."""
    from_git, from_sdist = (zipfile.ZipFile(next((installed / way).glob("*.whl"))) for way in ("git", "dist"))
    assert {f.filename: f.CRC for f in from_git.filelist} == {f.filename: f.CRC for f in from_sdist.filelist}
    assert from_git.read("edgecast/sample_data/junction_counts.csv") == SAMPLE_COUNTS.read_bytes()
    assert "edgecast/sample_data/LICENSE" in from_git.namelist()
    assert any("shipped_model" in name for name in from_git.namelist())

    command = installed / "venv" / "bin" / "edgecast"
    card = call(command, "replay", "counts.csv", "--holidays", "DE-NW", "--json", cwd=installed).stdout
    assert json.loads(card)["readings"] == 16
    assert "1 of 1 sites" in call(command, "replay", "--fleet", "counts.csv", cwd=installed).stdout

    with Broker(tmp_path) as broker, Client(broker, "edgecast/#") as client:
        daemon = Daemon(tmp_path / "unit", broker.url)
        daemon.command = [command]
        with daemon:
            client.publish_all([reading("a", T0, 41), reading("a", T0 + 300, 43)])
            assert client.wait("edgecast/+/forecast/a/count", lambda m: m["observed"] == 43)["forecasts"]
        cluster = f"replay counts.csv --scheduler tcp://127.0.0.1:{broker.second_port}"

    needs = {
        "demo": "demo",
        "train counts.csv --out m": "lab",
        "compare counts.csv": "lab",
        cluster: "cluster",
    }
    for words, extra in needs.items():
        assert f"'{extra}' extra" in call(command, *words.split(), cwd=installed, status=1).stderr
