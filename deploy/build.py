#!/usr/bin/env python3
"""Build the offline bundle for 64-bit Raspberry Pi OS. It needs pip, but no ARM machine."""

import argparse
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
MACHINE = "aarch64"
GLIBC_OF_PYTHON = {
    "3.11": 36,
    "3.13": 41,
    "3.15": 36,
}  # bookworm's own, trixie's own, and the latest on either
_MAIN = "from installer.command import main\n\nmain()\n"


def pack(target: Path, version: str, machine: str, wheels: dict[str, list[Path]]) -> None:
    """Write a zip that Python can run. `wheels` are by Python version."""
    deploy = PROJECT / "deploy"
    files = {f"wheels/{wheel.name}": wheel for group in wheels.values() for wheel in group}
    files |= {f"installer/{path.name}": path for path in (deploy / "installer").glob("*.py")}
    files |= {f"mosquitto/{path.name}": path for path in (deploy / "mosquitto").iterdir()}
    files |= {f"docs/{path.name}": path for path in (PROJECT / "docs").glob("*.md")}
    files |= {path.name: path for path in (deploy / "edgecast.toml", PROJECT / "systemd/edgecast.service")}
    names = {python: sorted(wheel.name for wheel in group) for python, group in wheels.items()}
    draft = target.with_suffix(".new")
    with zipfile.ZipFile(draft, "w", strict_timestamps=False) as bundle:
        bundle.writestr("__main__.py", _MAIN)
        bundle.writestr("bundle.json", json.dumps({"version": version, "machine": machine, "wheels": names}))
        for name, path in sorted(files.items()):
            bundle.write(path, name)
    draft.replace(target)


def build(folder: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        _pip("wheel", "--no-deps", "--wheel-dir", scratch, str(PROJECT))
        (own,) = Path(scratch).glob("*.whl")
        wheels = {}
        for python, glibc in GLIBC_OF_PYTHON.items():
            print(f"Fetching the libraries for Python {python}", file=sys.stderr)
            tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, glibc + 1))]
            platforms = [f"--platform={tag}_{MACHINE}" for tag in tags]
            into = Path(scratch, python)
            options = ["--only-binary=:all:", f"--python-version={python}", f"--dest={into}"]
            _pip("download", *options, *platforms, str(own))
            # sqlite-utils asks for pip, but only to install its own plugins.
            wheels[python] = [wheel for wheel in into.iterdir() if not wheel.name.startswith("pip-")]
        version = own.name.split("-")[1]
        folder.mkdir(parents=True, exist_ok=True)
        target = folder / f"edgecast-{version}-arm64.pyz"
        pack(target, version, MACHINE, wheels)
    return target


def _pip(*arguments: str) -> None:
    command = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments]
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        sys.exit(f"No bundle was built: pip {arguments[0]} failed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=PROJECT / "dist", metavar="FOLDER", help="default: dist")
    print(build(parser.parse_args().out))
