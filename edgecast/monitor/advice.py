"""The commands in a finding's advice, made to fit the unit that `status` looks at."""

import os
import shlex
from pathlib import Path

from edgecast.config import DEFAULT_CONFIG, Config
from edgecast.formats.endpoint import CREDENTIAL, FILE_KEYS
from edgecast.monitor.findings import CHECK, CREDENTIAL_STORE, LOG


def fitted(advice: str, path: Path | None, config: Config) -> str:
    """The service runs only the default config. A unit with another one was started by hand."""
    if path is None or path.resolve() == DEFAULT_CONFIG.resolve():
        return advice.replace(CHECK, _command("check", config, sudo=True))
    option, sudo = f"--config {shlex.quote(str(path))}", "SUDO_USER" in os.environ
    for usual, own in {
        CHECK: _command(f"check {option}", config, sudo=sudo),
        "sudo systemctl start edgecast": _command(f"run {option}", config, sudo=sudo),
        "`sudo systemctl restart edgecast`": "restart the daemon",
        "`sudo systemctl reload edgecast`": "send the daemon SIGHUP",
        f"`{LOG}`": "the daemon's messages",
    }.items():
        advice = advice.replace(usual, own)
    return advice


def _command(arguments: str, config: Config, *, sudo: bool) -> str:
    files = [getattr(link, key) for link in (config.broker, config.centre) if link for key in FILE_KEYS]
    words = ["edgecast", arguments]
    if any(name and name.startswith(CREDENTIAL) for name in files):
        folder = os.environ.get("CREDENTIALS_DIRECTORY") or CREDENTIAL_STORE
        words.insert(0, f"CREDENTIALS_DIRECTORY={shlex.quote(folder)}")
        sudo = sudo or folder == CREDENTIAL_STORE  # only root may read it
    return " ".join(["sudo", *words] if sudo else words)
