"""The bundle's command line."""

import argparse
import fcntl
import os
import signal
import sys
from pathlib import Path

from . import Failure
from .bundle import Bundle
from .machine import LiveSystem, OfflineSystem
from .steps import import_history, install, say, uninstall


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Install or upgrade edgecast, keeping its config and data.")
    parser.add_argument("--site", help="the unit's name; for a first install")
    parser.add_argument("--timezone", help="such as Europe/Berlin; for a first install")
    parser.add_argument(
        "--history", type=Path, nargs="+", default=[], metavar="FILE", help="exports or a backup, to import"
    )
    parser.add_argument("--uninstall", action="store_true", help="remove the program and the service")
    parser.add_argument("--purge", action="store_true", help="with --uninstall: the config and data too")
    parser.add_argument("--root", type=Path, help="rehearse under this folder, and start nothing")
    options = parser.parse_args(arguments)
    if options.purge and not options.uninstall:
        parser.error("--purge needs --uninstall")
    if options.root and (not options.root.is_dir() or options.root.resolve() == Path("/")):
        parser.error("--root must be an existing folder other than /")
    if options.history and options.uninstall:
        parser.error("--history does not go with --uninstall")
    for file in options.history:
        if not file.is_file():
            parser.error(f"--history: there is no file {file}")
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.umask(0o022)
    try:
        system = OfflineSystem(options.root.resolve()) if options.root else _this_system()
        _lock(system)
        if options.uninstall:
            uninstall(system, options.purge)
        else:
            keys = {key: value for key in ("site", "timezone") if (value := getattr(options, key))}
            install(Bundle(Path(sys.argv[0])), system, keys)
            if options.history:
                import_history(system, options.history)
    except (Failure, OSError, KeyboardInterrupt) as error:
        say(f"Error: {str(error) or 'interrupted'}")
        sys.exit(1)


def _this_system() -> LiveSystem:
    if os.geteuid() != 0:
        raise Failure("this needs root; run it with sudo")
    if not Path("/run/systemd/system").is_dir():
        raise Failure("systemd is not running here")
    return LiveSystem(Path("/"))


def _lock(system: OfflineSystem) -> None:
    """Held until the process ends."""
    (system.root / "run").mkdir(exist_ok=True)
    descriptor = os.open(system.root / "run/edgecast-install.lock", os.O_CREAT | os.O_WRONLY, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Failure("another install is under way") from None
