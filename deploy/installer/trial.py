"""A new release's check, run as the service's user: python trial.py LIBRARY CONFIG ROOT SCRATCH

It resumes from a copy of the unit's data and forecasts, off the network, while the old version runs on.
It also shakes hands with each TLS broker, and prints a line for a certificate that a newer Python refuses.
Its last line is the database's path if this release will change that file's schema, and else a dash.
"""

import site
import sqlite3
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from shutil import copyfile, disk_usage


def trial(config_path: Path, root: Path, scratch: Path) -> None:
    import msgspec

    from edgecast.clock import clocks
    from edgecast.config import load_config
    from edgecast.daemon.unit import Unit
    from edgecast.engine.records import Reading
    from edgecast.mqtt.strictness import strictness_warning
    from edgecast.problems import Problems
    from edgecast.store.folder import DATABASE_FILE
    from edgecast.store.reader import DatabaseReader
    from edgecast.store.snapshot import SNAPSHOT_FILE

    config = load_config(config_path)
    state = config.state_path
    if not state.is_relative_to(root):  # a rehearsal under --root
        state = root / state.relative_to("/")
    database, copy = state / DATABASE_FILE, scratch / DATABASE_FILE
    schema = None
    if database.exists():
        if disk_usage(scratch).free < (needed := 2 * database.stat().st_size + 50e6):
            sys.exit(f"trying it on a copy of the database needs {needed / 1e6:.0f} MB free in {scratch}")
        schema = _copy_if_intact(database, copy)
        with suppress(FileNotFoundError):
            copyfile(state / SNAPSHOT_FILE, scratch / SNAPSHOT_FILE)

    problems = Problems()
    unit = Unit(msgspec.structs.replace(config, state_dir=str(scratch)), problems, clocks())
    if not unit.commit(clocks(), final=True) or (schema and any(scratch.glob("*.damaged-*"))):
        sys.exit(f"on a copy of the database: {'; '.join(problems.current().values())}")
    unit.store.close()

    # On a fresh engine, since the real one may rightly distrust made-up readings.
    (scratch / "fresh").mkdir()
    fresh = msgspec.structs.replace(config, state_dir=str(scratch / "fresh"), clock="data", quantities=None)
    unit = Unit(fresh, problems, clocks())
    first = int(time.time()) // config.interval * config.interval + unit.settings.phase
    for step in range(12):
        reading = Reading("trial", first + step * config.interval, 40 + step % 3, period=config.interval)
        unit.engine.add(reading, clocks())
        unit.advance(clocks())
    if not unit.commit(clocks(), final=True) or not unit.outbox.messages:
        sys.exit("it makes no forecasts")
    for name in ("broker", "centre"):
        if warning := strictness_warning(name, getattr(config, name), connect=True):
            print(f"certificate: {warning}")
    with DatabaseReader.open(copy) as migrated:
        print(database if schema and schema != migrated.schema() else "-")


def _copy_if_intact(database: Path, copy: Path) -> object:
    """Its schema, or None. Existing damage is the daemon's to repair, and must not bar every upgrade."""
    from edgecast.store.database import is_damage
    from edgecast.store.reader import DatabaseReader

    try:
        with closing(DatabaseReader(database)) as source:
            source.copy_to(copy)
        with closing(DatabaseReader(copy)) as target:
            if target.is_intact():
                return target.schema()
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
    copy.unlink(missing_ok=True)
    return None


if __name__ == "__main__":
    site.addsitedir(sys.argv[1])
    from edgecast.errors import EdgecastError

    try:
        trial(*map(Path, sys.argv[2:5]))
    except (EdgecastError, OSError, sqlite3.Error) as error:
        sys.exit(f"on a copy of the database: {error}")
