"""Installing, upgrading and removing. At every moment, a power cut leaves one whole version in place."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from contextlib import ExitStack, suppress
from pathlib import Path

from . import Failure
from .bundle import Bundle, check_free_space
from .machine import OfflineSystem, call

_DATABASE_SUFFIXES = ("", "-wal", "-shm")
_STRICT_SINCE = (3, 13)  # the Python that holds certificates to RFC 5280


def say(text: str) -> None:
    """A remote session that has dropped must not stop an upgrade half-way."""
    with suppress(OSError):
        print(text, file=sys.stderr)


def install(bundle: Bundle, system: OfflineSystem, keys: dict[str, str]) -> None:
    """`keys` are the site and time zone, for a unit that has no config yet."""
    new_config = _config_to_write(bundle, system, keys)
    old = system.current.resolve() if system.current.exists() else None
    account = system.account()
    _make_folders(system, account)
    with ExitStack() as on_failure:
        on_failure.callback(_remove_releases, system, set((system.home / "releases").glob("*")))
        if new_config:
            _write(system.config, new_config)
            on_failure.callback(system.config.unlink)
        if new_config or not old:
            _set_permissions(system.config, 0o640, -1, account[1])
        say(f"Unpacking edgecast {bundle.version}")
        release = bundle.unpack(system.home / "releases", system.root)
        say("Checking it against this unit's config and a copy of its data")
        try:
            migrating, warnings = _check(release, system, account)
            if warnings and old and _is_stricter_than(old):
                raise Failure("\n".join(warnings))
        except Failure as failure:
            outcome = "The installed version was not touched." if old else "Nothing was installed."
            raise Failure(f"edgecast {bundle.version} failed its check: {failure}\n{outcome}") from None
        for warning in warnings:
            say(f"Warning: {warning}")
        _switch(system, old, release, migrating)
        on_failure.pop_all()
    _remove_releases(system, set())
    if system.runs_services:
        say(f"edgecast {bundle.version} is running. See how it does: sudo edgecast status")
    else:
        say(f"edgecast {bundle.version} is installed under {system.root}, and enabled")


def import_history(system: OfflineSystem, files: list[Path]) -> None:
    """After the switch, so that a file that cannot be read costs no install."""
    command: list[str | Path] = [system.command, "import", "--config", system.config]
    if not system.runs_services:
        command += ["--state-dir", system.state]
    say("Importing the history")
    if subprocess.run([*command, "--", *files], check=False).returncode:
        raise Failure("edgecast is installed, but without the history. Next: sudo edgecast import FILE...")


def uninstall(system: OfflineSystem, purge: bool) -> None:
    _remove_service(system)
    kept = [system.config.parent, system.state]
    for folder in [system.home, *kept, Path(f"{system.unit}.d")] if purge else [system.home]:
        if folder.is_symlink():
            folder.unlink()
        elif folder.exists():
            shutil.rmtree(folder)
    say("edgecast is removed" + ("" if purge else f"; {kept[0]} and {kept[1]} are kept"))


def _config_to_write(bundle: Bundle, system: OfflineSystem, keys: dict[str, str]) -> str | None:
    if system.config.exists():
        with suppress(ValueError):  # the check explains a bad config better
            present = tomllib.loads(system.config.read_text(encoding="utf-8-sig"))
            for key, value in keys.items():
                if present.get(key) != value:
                    raise Failure(f"{system.config} has another {key}; edit it, or leave out --{key}")
        return None
    if len(keys) < 2:
        raise Failure(f"there is no {system.config} yet, so give --site and --timezone")

    def setting(line: re.Match[str]) -> str:
        return f"{line[1]} = {json.dumps(keys[line[1]], ensure_ascii=False)}"

    return re.sub(r"(?m)^(site|timezone) = .*", setting, bundle.text("edgecast.toml"))


def _make_folders(system: OfflineSystem, account: tuple[int, int]) -> None:
    for folder, mode, user, group in (
        (system.config.parent, 0o755, -1, -1),
        (system.credentials, 0o700, -1, -1),
        (system.state, 0o750, *account),
    ):
        if not folder.exists():
            folder.mkdir(parents=True)
            _set_permissions(folder, mode, user, group)


def _check(release: Path, system: OfflineSystem, account: tuple[int, int]) -> tuple[Path | None, list[str]]:
    """Returns the database, if the release will migrate it, and the warnings about certificates."""
    call(release / "bin/edgecast", "check", "--config", system.config, account=account)
    # Beside the releases, so that what a power cut leaves is tidied with them. /tmp may be in memory.
    with tempfile.TemporaryDirectory(dir=release.parent) as scratch:
        _set_permissions(Path(scratch), 0o700, *account)
        trial = sys.executable, "-IS", release / "installer/trial.py", release / "lib"
        *lines, answer = call(*trial, system.config, system.root, scratch, account=account).splitlines()
    warnings = [line.partition(" ")[2] for line in lines if line.startswith("certificate: ")]
    if answer == "-":
        return None, warnings
    database = Path(answer)
    check_free_space(database.parent, database.stat().st_size)
    return database, warnings


def _is_stricter_than(old: Path) -> bool:
    """Whether the old release keeps a link that this one would lose.

    One whose Python is gone keeps nothing, and a unit that logs without its centre is better than none.
    """
    try:
        python = re.search(r"installed for Python (\d+)\.(\d+)", (old / "bin/edgecast").read_text())
        call(old / "bin/edgecast", "--version")
    except (Failure, OSError):
        return False
    return bool(python and tuple(map(int, python.groups())) < _STRICT_SINCE <= sys.version_info[:2])


def _switch(system: OfflineSystem, old: Path | None, new: Path, migrating: Path | None) -> None:
    # An older version refuses a migrated database, so going back needs the file as it was.
    saved = migrating and migrating.with_name(f"{migrating.name}.before-upgrade")
    whole_copy = False
    try:
        say("Switching over")
        system.stop()
        if migrating and saved:
            _copy_database(migrating, saved)
            whole_copy = True
        _activate(system, new)
        system.start()
    except (Failure, OSError, KeyboardInterrupt) as error:
        say(f"The new version did not start: {str(error) or 'interrupted'}")
        if not old:
            _remove_service(system)
            raise Failure("Nothing was installed.") from None
        system.stop()
        if migrating and saved and whole_copy:
            aside = migrating.with_name(f"{migrating.name}.failed-upgrade-{int(time.time())}")
            _move_database(migrating, aside)
            _move_database(saved, migrating)
            say(f"Anything that it logged is in {aside}")
        _activate(system, old)
        try:
            system.start()
        except Failure as failure:
            raise Failure(f"The old version is back in place, but does not start either: {failure}") from None
        raise Failure("The old version is running again.") from None
    finally:
        if saved and (not whole_copy or system.current.resolve() == new):
            _remove_database(saved)


def _activate(system: OfflineSystem, release: Path) -> None:
    _sync(release)
    _write(system.unit, (release / system.unit.name).read_text())
    _link(system.current, release)
    _link(system.command, system.current / "bin/edgecast")
    system.enable()
    _sync(system.current)  # before the old release is deleted
    system.reload()


def _remove_service(system: OfflineSystem) -> None:
    if system.unit.exists():
        system.stop()
        system.disable()
        system.unit.unlink()
        system.reload()
    for link in (system.command, system.current):
        if link.is_symlink():
            link.unlink()


def _remove_releases(system: OfflineSystem, kept: set[Path]) -> None:
    for release in (system.home / "releases").glob("*"):
        if release not in kept and release.resolve() != system.current.resolve():
            shutil.rmtree(release, ignore_errors=True)


def _copy_database(source: Path, target: Path) -> None:
    _remove_database(target)
    for suffix in _DATABASE_SUFFIXES:
        if (part := Path(f"{source}{suffix}")).exists():
            copy, facts = Path(shutil.copyfile(part, f"{target}{suffix}")), part.stat()
            _set_permissions(copy, facts.st_mode, facts.st_uid, facts.st_gid)
            _sync(copy)


def _move_database(source: Path, target: Path) -> None:
    for suffix in _DATABASE_SUFFIXES:
        with suppress(FileNotFoundError):
            Path(f"{source}{suffix}").rename(f"{target}{suffix}")


def _remove_database(path: Path) -> None:
    for suffix in _DATABASE_SUFFIXES:
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _set_permissions(path: Path, mode: int, user: int, group: int) -> None:
    path.chmod(mode)
    if os.geteuid() == 0:
        os.chown(path, user, group)


def _sync(path: Path) -> None:
    """The whole file system that it is on."""
    call("sync", "--file-system", path)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    with draft.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(path)
