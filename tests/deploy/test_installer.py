"""The installer on a scratch root. The daemon is real; a stand-in plays the running systemd."""

import os
import platform
import re
import sqlite3
import subprocess
import sys
import sysconfig
import zipfile
from contextlib import closing

import pytest

from deploy.build import pack
from deploy.installer import Failure, bundle, machine
from deploy.installer.bundle import PYTHON, Bundle
from deploy.installer.machine import LiveSystem, OfflineSystem
from deploy.installer.steps import import_history, install
from edgecast.config import load_config
from tests.support.broker import Client, program, wait_for
from tests.support.command import ROOT
from tests.support.daemon import SITE, T0, Daemon
from tests.support.history import write_export
from tests.support.roads import counts
from tests.support.site import OfflineUnit, traffic

KEYS = {"site": SITE, "timezone": "Europe/Berlin"}
MIGRATES = """
from edgecast.store.schema import MIGRATIONS
def later(db): db.execute({!r})
MIGRATIONS.append(later)
""".format
DIES_AS_A_SERVICE = """
from edgecast.daemon.service import Service
Service.run = lambda self: sys.exit("it dies")
"""


def make_bundle(folder, version, change="", machine=None, python=PYTHON):
    """Its one wheel borrows this environment's packages, and runs `change` on them."""
    wheel = folder / f"borrowed-{version}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as contents:
        contents.writestr("borrowed.pth", f"{ROOT}\n{sysconfig.get_path('purelib')}\nimport change\n")
        contents.writestr("change.py", f"import sys, edgecast\nedgecast.__version__ = {version!r}\n{change}")
    pack(folder / f"{version}.pyz", version, machine or platform.machine(), {python: [wheel]})
    return folder / f"{version}.pyz"


class Scratch(LiveSystem):
    def __init__(self, root, url):
        super().__init__(root)
        program("systemd-sysusers")
        root.mkdir()
        self.daemon = Daemon(root.parent / "daemon", url)
        self.daemon.config, self.daemon.state = self.config, self.state
        self.daemon.database = self.state / "edgecast.db"

    def configure(self):
        self.config.parent.mkdir(parents=True)
        self.daemon.configure(state_dir=str(self.state))

    def account(self):
        super().account()
        return os.getuid(), os.getgid()  # another user could not read the borrowed packages

    def systemctl(self, verb, *arguments):
        daemon = self.daemon
        alive = daemon.process and daemon.process.poll() is None
        if verb in ("enable", "disable"):
            return OfflineSystem.systemctl(self, verb, *arguments)
        if verb == "stop" and alive:
            daemon.stop()
        elif verb == "start":
            daemon.command = [self.root / re.search(r"ExecStart=/(\S+)", self.unit.read_text())[1]]
            daemon.start(online=False)
            wait_for(lambda: daemon.process.poll() is not None or daemon.status, "the daemon")
        return str(daemon.process.pid if alive else 0)

    @property
    def releases(self):
        return sorted(path.name.split("-")[0] for path in (self.home / "releases").iterdir())


@pytest.fixture
def system(tmp_path, broker, monkeypatch):
    monkeypatch.setattr(machine, "SETTLING_SECONDS", 0)
    system = Scratch(tmp_path / "root", broker.url)
    yield system
    system.daemon.kill()


@pytest.fixture
def put(tmp_path, system):
    def put(version, change="", keys=None):
        install(Bundle(make_bundle(tmp_path, version, change)), system, keys or {})

    return put


def feed(broker, first, intervals):
    with Client(broker) as detectors:
        detectors.publish_all(traffic(intervals, start=T0 + 300 * first))


def test_upgrades_keep_config_and_data_and_a_bad_one_leaves_the_old_version_running(system, put, broker):
    daemon = system.daemon
    system.configure()
    config = system.config.read_bytes()
    put("1.0", keys=KEYS)
    daemon.wait_status(lambda status: status["state"] == "online")
    feed(broker, 0, 3)
    daemon.wait_readings(6)

    untouched = daemon.process
    for change in ("sys.modules['numpy'] = None", MIGRATES("ALTER TABLE none ADD x")):
        with pytest.raises(Failure, match=r"(?s)failed its check.*not touched"):
            put("1.1", change)
        assert (untouched.poll(), system.releases) == (None, ["1.0"])

    with pytest.raises(Failure, match="old version is running again"):
        put("1.2", MIGRATES("CREATE TABLE later (x)") + DIES_AS_A_SERVICE)
    assert (system.releases, daemon.count("sqlite_master", "name = 'later'")) == (["1.0"], 0)
    assert len(list(system.state.glob("edgecast.db.failed-upgrade-*[0-9]"))) == 1
    feed(broker, 3, 3)
    daemon.wait_readings(12)

    put("2.0", MIGRATES("CREATE TABLE later (x)"))
    feed(broker, 6, 3)
    daemon.wait_readings(18)
    assert (system.releases, daemon.count("later"), daemon.count("readings")) == (["2.0"], 0, 18)
    assert daemon.count("readings", "detector = 'trial'") == 0
    assert not list(system.state.glob("*before-upgrade*"))
    assert system.config.read_bytes() == config
    assert "2.0" in subprocess.check_output([system.command, "--version"], text=True)


def test_a_first_install_and_its_removal(system, put, monkeypatch):
    monkeypatch.setattr(system, "start", lambda: None)  # the config that it writes names the real paths
    with pytest.raises(Failure, match="give --site and --timezone"):
        put("1.0")
    with pytest.raises(Failure, match="did you mean 'Europe/Berlin'"):
        put("1.0", keys=KEYS | {"timezone": "Europe/Berlim"})
    assert (system.config.exists(), system.unit.exists(), system.releases) == (False, False, [])

    site = 'Süd "\\1" $(x)'
    put("1.0", keys=KEYS | {"site": site})
    assert load_config(system.config).site == site
    assert system.config.stat().st_mode & 0o777 == 0o640
    assert (system.root / "etc/passwd").read_text().startswith("edgecast:")
    wanted = system.unit.parent / "multi-user.target.wants" / "edgecast.service"
    assert wanted.is_symlink()
    with pytest.raises(Failure, match="has another site"):
        put("1.0", keys=KEYS)

    (system.state / "edgecast.db").write_text("data")
    uninstall = system.current / "bin/uninstall"
    assert f"--root={system.root}" in uninstall.read_text()  # before it is run, or it would act on /
    subprocess.run([uninstall], check=True)
    assert not any(map(os.path.lexists, (system.home, system.unit, system.command, wanted)))
    assert system.config.exists()
    assert (system.state / "edgecast.db").read_text() == "data"
    again = [sys.executable, system.root.parent / "1.0.pyz", "--root", system.root]
    subprocess.run([*again, "--uninstall", "--purge"], check=True)
    assert not system.config.parent.exists()
    assert not system.state.exists()


def test_the_installer_takes_a_history_file(tmp_path, system, put):
    export, bad = write_export(tmp_path / "past.csv", counts(1, 300)), tmp_path / "bad.csv"
    bad.write_text("no table\n")
    system.configure()
    put("1.0")
    import_history(system, [export])
    assert system.daemon.count("readings") == 2 * 288
    with pytest.raises(Failure, match="installed, but without the history"):
        import_history(system, [bad])
    system.daemon.stop()
    (system.root / "etc/passwd").write_text(f"edgecast:x:{os.getuid()}:{os.getgid()}::/:/bin/false\n")
    again = [sys.executable, tmp_path / "1.0.pyz", "--root", system.root, "--history"]
    assert subprocess.run([*again, tmp_path / "none.csv"], check=False).returncode == 2
    subprocess.run([*again, write_export(export, counts(2, 300))], check=True)
    assert system.daemon.count("readings") == 4 * 288


def test_a_database_that_is_already_damaged_bars_no_upgrade(system, put, monkeypatch):
    monkeypatch.setattr(system, "start", lambda: None)
    system.configure()
    system.state.mkdir(parents=True)
    system.daemon.database.write_bytes(b"\xff" * 5000)
    put("1.0")
    assert system.daemon.database.read_bytes() == b"\xff" * 5000


def test_going_back_to_a_release_that_cannot_open_the_database_is_refused(system, put):
    system.configure()
    system.state.mkdir(parents=True)
    OfflineUnit(system.state).store.close()
    with closing(sqlite3.connect(system.daemon.database)) as db, db:
        db.execute("INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('edgecast', 'later')")
    with pytest.raises(Failure, match="written by a newer edgecast"):
        put("0.9")


def test_a_full_card_is_found_out_first(system, put, monkeypatch):
    monkeypatch.setattr(bundle, "_ROOM_PER_BYTE", 10**15)
    with pytest.raises(Failure, match="MB are needed"):
        put("1.0", keys=KEYS)
    assert not system.config.exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [({"machine": "other"}, "for 64-bit other"), ({"python": "3.4"}, "for Python 3.4"), ({}, "is damaged")],
)
def test_a_bundle_that_does_not_fit_installs_nothing(tmp_path, options, words):
    path = make_bundle(tmp_path, "1.0", **options)
    if not options:
        path.write_bytes(path.read_bytes().replace(b"import change", b"import chAnge"))
    root = tmp_path / "root"
    root.mkdir()
    done = subprocess.run([sys.executable, path, "--root", root], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert re.fullmatch(f"Error: .*{words}.*\n", done.stderr)
    assert [path.name for path in root.iterdir()] == ["run"]
