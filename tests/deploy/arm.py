"""Install the real bundle under qemu-user, as on bookworm and trixie, and run it: python -m tests.deploy.arm

It needs Debian's qemu-user and mosquitto, and fetches Debian's arm64 Python. It shows that the bundle works,
and nothing about speed or memory. With a folder as its argument, it keeps what it fetched there.
"""

import getpass
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from deploy.build import build
from tests.support.command import EDGECAST, SAMPLE_COUNTS
from tests.support.daemon import SITE, Daemon
from tests.support.mosquitto import Cabinet, Centre
from tests.support.site import traffic

PYTHONS = {"bookworm": "python3.11", "trixie": "python3.13"}
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def call(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def arm_python(folder, suite):
    """Unpack the suite's Python, and return a script that runs it."""
    name, apt, root = PYTHONS[suite], folder / "apt", folder / "system"
    script = root / "usr/bin/python-under-qemu"
    if script.exists():
        return script
    for part in ("lists/partial", "cache/archives/partial", "none"):
        (apt / part).mkdir(parents=True, exist_ok=True)
    (apt / "status").touch()
    (apt / "sources.list").write_text(
        f"deb [signed-by={KEYRING}] http://deb.debian.org/debian {suite} main\n"
    )
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::Etc::SourceList": apt / "sources.list",
        "Dir::Etc::SourceParts": apt / "none",
        "Dir::State::Lists": apt / "lists",
        "Dir::State::Status": apt / "status",
        "Dir::Cache": apt / "cache",
        "Debug::NoLocking": 1,
        "APT::Sandbox::User": getpass.getuser(),
    }
    get = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    call(*get, "update")
    plan = call(*get, "--simulate", "--no-install-recommends", "install", name, "libstdc++6")
    call(*get, "download", *(line.split()[1] for line in plan.splitlines() if line[:4] == "Inst"), cwd=apt)
    for package in apt.glob("*.deb"):
        call("dpkg-deb", "--extract", package, root)
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    # A Cortex-A53 is the oldest core that runs the 64-bit system.
    script.write_text(
        f'#!/bin/sh\nexec qemu-aarch64 -cpu cortex-a53 -L "{root}" -0 "$0" "{root}/usr/bin/{name}" "$@"\n'
    )
    script.chmod(0o755)
    return script


def forecasts(command, folder):
    counts, out = folder / "counts.csv", folder / "forecasts.csv"
    counts.write_text("".join(SAMPLE_COUNTS.read_text().splitlines(keepends=True)[:3000]))
    call(command, "replay", counts, "--holidays", "US-OR", "--out", out)
    return [float(row.split(",")[4]) for row in out.read_text().splitlines()[1:]]


def try_out(bundle, python, folder):
    root = folder / "root"
    root.mkdir()
    call(python, bundle, "--root", root, "--site", SITE, "--timezone", "Europe/Berlin")
    command = root / "usr/local/bin/edgecast"

    here, there = forecasts(EDGECAST, folder), forecasts(command, folder)
    gaps = [abs(a - b) for a, b in zip(here, there, strict=True)]
    print(f"replay: {len(gaps)} forecasts, at most {max(gaps):.3f} from this machine's")
    assert sum(gaps) < 0.001 * sum(here)

    with Cabinet(folder) as cabinet, Centre(folder) as centre:
        unit = Daemon(folder / "unit", broker=cabinet.access, centre=centre.access_for(SITE))
        unit.command = [command]
        with unit:
            cabinet.send(traffic(48, ["north-1"]))
            unit.wait_readings(48)
            unit.wait_status(lambda status: status["links"]["centre"]["connected"] and status["detectors"])
            print(call(command, "status", "--config", unit.config))
            seen = json.loads(call(command, "watch", *centre.watch_options, "--once", "--json"))
            assert (seen["site"], len(seen["forecasts"])) == (SITE, 1)
            unit.stop()
    print("daemon: 48 readings logged, and their forecasts watched over TLS")
    call(root / "opt/edgecast/current/bin/uninstall", "--root", root)
    assert not (root / "opt/edgecast").exists()


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        scratch.chmod(0o755)  # as root, the installer runs its check as the service's user
        kept = Path(sys.argv[1]).resolve() if sys.argv[1:] else scratch / "debian"
        bundle = build(scratch)
        for suite in PYTHONS:
            print(f"== {suite}", flush=True)
            (scratch / suite).mkdir()
            try_out(bundle, arm_python(kept / suite, suite), scratch / suite)
    print("The bundle works on both.")


if __name__ == "__main__":
    main()
