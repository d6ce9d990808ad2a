"""The bundle, and the release that is unpacked from it."""

import compileall
import json
import platform
import re
import secrets
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

from . import Failure

PYTHON = sysconfig.get_python_version()
_ROOM_PER_BYTE = 6  # of wheels, once unpacked and compiled

# -I and -S keep out the system's own packages, which are too old. The link `current` is resolved once, so
# that a running daemon keeps to its release.
_LAUNCHER = """#!{executable} -IS
import os
import site
import sys

if sys.version_info[:2] != {version}:
    sys.exit("edgecast was installed for Python {python}, which has been replaced; run the bundle again")
site.addsitedir(os.path.normpath(os.path.realpath(__file__) + "/../../{folder}"))
if __name__ == "__main__":
    from {module} import main

    main({arguments})
"""


class Bundle:
    def __init__(self, path: Path) -> None:
        """Raises Failure if it is damaged, or not for this system."""
        self._zip = zipfile.ZipFile(path)
        if damaged := self._zip.testzip():
            raise Failure(f"{path} is damaged (in {damaged}); copy it again")
        about = json.loads(self._zip.read("bundle.json"))
        # A 32-bit Raspberry Pi OS boots a 64-bit kernel, so the kernel's word is not enough.
        machine = platform.machine() if sys.maxsize > 2**32 else "a 32-bit system"
        if machine != about["machine"]:
            raise Failure(f"this bundle is for 64-bit {about['machine']}, and this is {machine}")
        if PYTHON not in about["wheels"]:
            raise Failure(f"this bundle is for Python {' or '.join(about['wheels'])}, and this is {PYTHON}")
        self.version: str = about["version"]
        self._wheels = [self._zip.getinfo(f"wheels/{name}") for name in about["wheels"][PYTHON]]

    def text(self, name: str) -> str:
        return self._zip.read(name).decode()

    def unpack(self, releases: Path, root: Path) -> Path:
        """Always into a new folder, so that installing again mends a damaged release."""
        releases.mkdir(parents=True, exist_ok=True)
        check_free_space(releases, _ROOM_PER_BYTE * sum(wheel.file_size for wheel in self._wheels))
        release = releases / f"{self.version}-{secrets.token_hex(3)}"
        others = [name for name in self._zip.namelist() if not name.startswith(("wheels/", "__main__"))]
        self._zip.extractall(release, others)
        for wheel in self._wheels:
            with self._zip.open(wheel) as file, zipfile.ZipFile(file) as contents:
                contents.extractall(release / "lib")
        # The service may not write here, and would compile everything at every start.
        compileall.compile_dir(release / "lib", rx=re.compile("/numpy/.*/tests/"), quiet=2)
        (release / "bin").mkdir()
        _launcher(release / "bin/edgecast", "lib", "edgecast.cli")
        # A rehearsal's uninstaller must never remove the machine's own installation.
        options = ["--uninstall"] if root == Path("/") else ["--uninstall", f"--root={root}"]
        _launcher(release / "bin/uninstall", ".", "installer.command", f"{options} + sys.argv[1:]")
        return release


def check_free_space(folder: Path, size: int) -> None:
    """The running daemon must keep some for itself."""
    needed, free = size + 50_000_000, shutil.disk_usage(folder).free
    if free < needed:
        raise Failure(f"{folder} has {free / 1e6:.0f} MB free, and {needed / 1e6:.0f} MB are needed")


def _launcher(path: Path, folder: str, module: str, arguments: str = "") -> None:
    python = {"executable": sys.executable, "version": sys.version_info[:2], "python": PYTHON}
    path.write_text(_LAUNCHER.format(folder=folder, module=module, arguments=arguments, **python))
    path.chmod(0o755)
