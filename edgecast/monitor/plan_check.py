"""What a site plan names in vain, as far as the unit's state folder tells."""

from collections import defaultdict
from collections.abc import Iterator

from edgecast.config import Config
from edgecast.engine.hierarchy import group_series
from edgecast.engine.records import Series
from edgecast.engine.settings import DEFAULT_QUANTITIES
from edgecast.errors import EdgecastError
from edgecast.formats.site_plan import unmet
from edgecast.formats.topics import logged_name
from edgecast.monitor.local import read_unit
from edgecast.text import listed


def plan_warnings(config: Config, now: float) -> Iterator[str]:
    """None unless the unit's status lists all of its detectors."""
    try:
        view = read_unit(config.site, config.state_path, now)
    except (EdgecastError, OSError):
        return
    status, settings = view.status, config.settings()
    if not (status and status.detectors and status.detector_count == len(status.detectors)):
        return
    forecast = defaultdict(set)
    for one in view.forecasts:
        forecast[one.detector].add(one.quantity)
    # The daemon may not have this config yet, so a quantity that it has just been given is no fault.
    untried = set(settings.quantities).difference(DEFAULT_QUANTITIES, *forecast.values())
    groups = {group.name for group in settings.groups}
    series = {
        Series(logged_name(name, config.aliases), quantity)
        for name in status.detectors
        for quantity in (forecast[name] | untried if forecast[name] else settings.quantities)
    }
    detectors = {one.detector for one in series}
    named = {name for event in settings.events for name in event.detectors or ()}
    if unknown := sorted(named - detectors - groups):
        yield f"[[event]] names {listed(unknown, 10)}, which this unit does not have"
    for name in sorted(groups & detectors):
        yield f"{name} is both a detector and a group or route; give one of them another name"
    series = {one for one in series if one.detector not in groups}
    yield from unmet(settings.groups, settings.alerts, {*series, *group_series(settings.groups, series)})
