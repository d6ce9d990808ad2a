"""A pushed site plan: how it is read and named, and what it makes of a unit's config."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import asdict

from edgecast.config import Config, converted, toml_table
from edgecast.engine.settings import FORECASTABLE
from edgecast.errors import UsageError
from edgecast.formats.site_plan import PLAN_KEYS, SitePlan
from edgecast.text import listed

PLAN_FILE = "plan.toml"  # in the state folder
MAX_PLAN_BYTES = 128 << 10
READ_ACL = "pattern read edgecast/%u/plan"


def parse_plan(content: bytes) -> SitePlan:
    """Raises UsageError."""
    if len(content) > MAX_PLAN_BYTES:
        raise UsageError(f"over {MAX_PLAN_BYTES >> 10} KiB, the limit for a plan")
    table = toml_table(content)
    if others := [f"`{key}`" for key in table if key in Config.__struct_fields__ and key not in PLAN_KEYS]:
        raise UsageError(
            f"only a unit's own config may set {listed(others, 4)}; a plan has only {', '.join(PLAN_KEYS)}"
        )
    return converted(table, SitePlan)


def check_plan(plan: SitePlan) -> None:
    """Raise UsageError for what no unit could take, whatever its config."""

    def check(zone: str) -> None:
        combined(converted({"site": "any", "timezone": zone, "quantities": FORECASTABLE}, Config), plan)

    # With an offset on only one end of an event, the zone decides which end comes first.
    for zone in ("Etc/GMT-14", "Etc/GMT+12"):
        with suppress(UsageError):
            return check(zone)
    return check("UTC")


def combined(config: Config, plan: SitePlan) -> Config:
    """The plan added to the config's own. Where both use a name, the plan wins. Raises UsageError.

    Events are only ever added, since many share a name.
    """
    groups = {table.name for table in (*plan.group, *plan.route)}
    alerts = {table.name for table in plan.alert}
    # The plan's come first, so that an error's "event no. 2" is the file's.
    keys = {
        "out_of_service": tuple(dict.fromkeys(plan.out_of_service + config.out_of_service)),
        "aliases": config.aliases | plan.aliases,
        "event": plan.event + config.event,
        "group": plan.group + tuple(table for table in config.group if table.name not in groups),
        "route": plan.route + tuple(table for table in config.route if table.name not in groups),
        "alert": plan.alert + tuple(table for table in config.alert if table.name not in alerts),
    }
    both = converted(asdict(config) | keys, Config)
    both.settings()
    return both


def stored_plan(state_dir: Path) -> SitePlan:
    """The last that the unit took, which is empty if there is none. Raises UsageError."""
    path = state_dir / PLAN_FILE
    try:
        return parse_plan(path.read_bytes())
    except FileNotFoundError:
        return SitePlan()
    except (OSError, UsageError) as error:
        reason = getattr(error, "strerror", error)
        raise UsageError(f"the pushed plan cannot be read from {path}: {reason}") from None


def with_stored(config: Config, plan: SitePlan) -> Config:
    """As `combined`, for a plan that did fit once."""
    try:
        return combined(config, plan)
    except UsageError as error:
        raise UsageError(f"the config clashes with the pushed plan {name_of(plan)}: {error}") from None


def entries_of(plan: SitePlan) -> dict[str, str]:
    """A line for each thing that it says, however that was spelled, and the line's subject.

    Names are made from these lines, so rewording them would set units of two releases at odds.
    """
    return {subject + rest: subject for subject, rest in _entries(plan)}


def name_of(plan: SitePlan) -> str:
    """Comments, layout and the order of tables do not count."""
    return digest("\n".join(sorted(entries_of(plan))).encode())


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]


def _entries(plan: SitePlan) -> Iterator[tuple[str, str]]:
    for name in plan.out_of_service:
        yield f"out of service {_quoted(name)}", ""
    for id_, name in plan.aliases.items():
        yield f"alias {_quoted(id_)}", f" = {_quoted(name)}"
    for kind, tables in (("group", plan.group), ("route", plan.route)):
        for table in tables:
            yield f"{kind} {_quoted(table.name)}", f": {_quoted(*sorted(table.members))}"
    for alert in plan.alert:
        limit = f"above {alert.above:.15g}" if alert.below is None else f"below {alert.below:.15g}"
        rule = f"{alert.quantity} of {_quoted(alert.detector)} {limit}, chance {alert.chance:.15g}"
        yield f"alert {_quoted(alert.name)}", f": {rule}"
    for event in plan.event:
        start, end = event.span()
        where = _quoted(*sorted({*event.detectors})) if event.detectors else "all detectors"
        effect = "closes" if event.closed else "at"
        yield f"event {_quoted(event.name.strip())}", f": {start} to {end}, {effect} {where}"


def _quoted(*names: str) -> str:
    return json.dumps(names, ensure_ascii=False)[1:-1]
