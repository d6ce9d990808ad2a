"""Each detector's state, as the status shows it."""

from edgecast.engine.intake.feeds import Feed
from edgecast.engine.intake.state import IntakeState
from edgecast.engine.records import OK, DetectorHealth
from edgecast.engine.settings import Settings

SILENT_AFTER = 2  # intervals; one is a lost message


def health_of(detector: str, feed: Feed, state: IntakeState, settings: Settings) -> DetectorHealth:
    interval = settings.interval
    habit = feed.usual_silence(interval)
    allowed = SILENT_AFTER + habit / interval
    present = max(state.time or 0, state.last_silent or 0)
    overdue = feed.last_start is None or present - feed.last_start >= allowed * interval
    all_silent = state.last_silent is not None
    # One interval with a reading too many is a timer that runs fast, and nothing to act on.
    fault = None if feed.fault == "wrong_period" else feed.fault
    if detector in settings.out_of_service:
        flag = "out_of_service"
    elif feed.wrong_clock and state.closes - feed.seen <= allowed:
        flag = "wrong_clock"
    elif (overdue and (all_silent or state.closes > feed.seen)) or (
        all_silent and not habit and fault == feed.fault
    ):
        flag = "silent"
    elif not feed.fits(interval):
        flag = "wrong_period"
    elif feed.lagging and fault in (None, "partial"):  # the rest of its interval is on its way
        flag = "lagging"
    else:
        flag = fault or OK
    lag = feed.lag if feed.lagging and flag in ("lagging", "wrong_clock") else None
    return DetectorHealth(flag, feed.last_start, lag)
