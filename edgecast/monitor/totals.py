"""Which of a unit's forecasts add up to its traffic, with each vehicle counted once."""

from edgecast.monitor.view import LatestForecast, UnitView


def counted_once(view: UnitView, quantity: str) -> list[LatestForecast]:
    """Without groups, routes, detectors that are out of service, and the lanes of a total."""
    health = (view.status.detectors if view.status else None) or {}
    own = {
        one.detector: one
        for one in view.current_forecasts()
        if one.quantity == quantity and one.forecasts and not one.kind
    }
    used = own.keys() - {name for name, one in health.items() if one.state == "out_of_service"}
    # The `fiware` preset names a road `id` and its lanes `id-1`, `id-2`. The road's own count is kept, as it
    # covers lanes without a detector too. Just `loop` and `loop-2` are more likely two places.
    roads = {name for name in used if f"{name}-1" in own and f"{name}-2" in own}
    return [one for name, one in own.items() if name in used and _road_of(name) not in roads]


def _road_of(name: str) -> str | None:
    road, _, lane = name.rpartition("-")
    return road if lane.isdecimal() else None
