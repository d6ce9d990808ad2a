"""What a unit's status means for a person: how bad it is, and what to do."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from edgecast.engine.records import OK
from edgecast.formats.status import PlanStatus, Status
from edgecast.text import clock_offset, duration, listed

Level = Literal["ok", "warning", "critical"]
RANK: dict[Level, int] = {"critical": 0, "warning": 1, "ok": 2}
STALE_AFTER = 35 * 60  # two heartbeats missed
LOG = "journalctl -u edgecast -n 30"
NO_ALARM = (OK, "out_of_service")
_SHARE_REJECTED = 0.05  # a stray message must not raise an alarm that lasts until the next restart
_NAMED = 3

CREDENTIAL_STORE = "/etc/credstore"
# The centre does not know whether a unit's config names a credential. This form works either way.
CHECK = f"sudo CREDENTIALS_DIRECTORY={CREDENTIAL_STORE} edgecast check"
_LISTEN = f"see what arrives with `{CHECK} --listen`"
_CLASH = "Give every unit a `site` of its own. If it has one, check the line."
_ACL = "Check the broker's ACL, and that the unit's certificate or user is named as its `site`."
_FREE_SPACE = "Free space on the card, or replace it if `dmesg` shows I/O errors."
# Critical means that current forecasts are not reaching the centre, or that data is at risk.
PROBLEMS: dict[str, tuple[Level, str]] = {
    "broker": ("critical", "Check `systemctl status mosquitto`, and [broker] in the config."),
    "centre": ("critical", "Check the uplink, and [centre] in the config. Forecasts are kept meanwhile."),
    "broker_clash": ("critical", _CLASH),
    "centre_clash": ("critical", _CLASH),
    "subscription": ("critical", "Let the unit read these topics in the broker's ACL."),
    "certificate": (
        "warning",
        "Fix it before an upgrade of the system or of Python, then restart the daemon.",
    ),
    "no_data": ("critical", f"Check the detectors' power and network; {_LISTEN}."),
    "publish_refused": ("critical", _ACL),
    "status_refused": ("warning", _ACL),
    "alert_refused": (
        "warning",
        "Add that line at the centre, then reload its broker. Forecasts go on meanwhile.",
    ),
    "corrections_refused": (
        "warning",
        "Add that line at the centre. Without `edgecast centre`, set `corrections = false`.",
    ),
    "plan_unmet": ("warning", "Correct the name in the site plan, or connect that detector."),
    "plan_refused": (
        "warning",
        "Push a corrected plan, or the earlier one. The last good one stays in force.",
    ),
    "plan_unused": ("warning", "Push a plan that fits, or correct the config and reload the daemon."),
    "plan_subscription": ("warning", "Add that line, reload the broker, then restart this unit's daemon."),
    "disk": ("critical", f"{_FREE_SPACE} A restart before that loses what is in memory."),
    "disk_space": ("warning", "Free space on the card: `du -xh / | sort -h | tail` shows what fills it."),
    "snapshot": ("warning", _FREE_SPACE),
    "database": ("warning", "Replace the card if this happens again. The notice ends after a day."),
    "session": ("warning", "Turn on the broker's persistence. The notice ends after a day."),
    "dropped": (
        "warning",
        "Raise `max_backlog_mb`, or the broker's size limit. The notice ends after a day.",
    ),
    "relearned": (
        "warning",
        "Nothing to do, unless damage comes again: then replace the card. It ends after a day.",
    ),
    "time_jump": ("warning", "Check where the detectors get their time. The notice ends after a day."),
    "counter": (
        "warning",
        "Check the device's power. If it wraps or traffic comes in bursts, set `modulus` or `burst` in its "
        "[[source]]. The notice ends after a day.",
    ),
    "alias_clash": ("warning", "Give one of the two another name in the site plan. It ends after a day."),
    "model": ("warning", "Copy the model file again, then `sudo systemctl reload edgecast`."),
    "config": ("warning", f"Run `{CHECK}`, then `sudo systemctl restart edgecast`."),
}
_UNTIL_REPAIRED = "Until it is repaired, list it under `out_of_service`."
FAULTS = {
    "silent": "Check its power and cable. Or use `out_of_service`, `edgecast rename` or `edgecast forget`.",
    "switched_off": "It says so on one of its `off_topics`. In Frigate, turn on the camera and its "
    "detection, and check its stream. If it is meant to be off, list it under `out_of_service`.",
    "stuck_at_zero": "Check the loop. If the lane is closed, enter or extend its [[event]]. "
    + _UNTIL_REPAIRED,
    "stuck": f"Reset the detector. {_UNTIL_REPAIRED}",
    "impossible": f"Check its sensitivity, and the unit of what it sends. {_UNTIL_REPAIRED}",
    "wrong_period": "Its readings' period does not divide `interval`, so it is only estimated. Set "
    "`interval` to that period or a multiple of it.",
    "lagging": "Its readings come after the forecasts have left, so it is only estimated. Check its clock "
    "and how often it uploads, or raise `grace`.",
    "wrong_clock": "Set the detector's clock and time zone.",
    "partial": "Some of its messages are missing: check its link, and that it publishes at QoS 1.",
}
_STATES = {
    "lost": ("its connection broke", "Check the cabinet's power and uplink. If it has power, it is logging."),
    "stopped": ("the daemon was stopped", "Start it: `sudo systemctl start edgecast`."),
}


class Finding(msgspec.Struct):
    level: Level
    kind: str
    text: str
    advice: str


def level_of(findings: Iterable[Finding]) -> Level:
    return min((finding.level for finding in findings), key=RANK.__getitem__, default="ok")


def faulty_detectors(status: Status | None) -> dict[str, str]:
    detectors = status.detectors if status else None
    return {name: one.state for name, one in (detectors or {}).items() if one.state not in NO_ALARM}


def plan_text(plan: PlanStatus) -> str:
    if not plan.pushed:
        return f"{plan.name}, from the config; pushes are {'' if plan.accepts else 'not '}accepted"
    if plan.pushed == plan.name:
        return f"{plan.name}, pushed"
    return f"{plan.name}: the config's own with the pushed {plan.pushed}"


def clock_error(status: Status) -> int | None:
    """Seconds by which the unit's clock is ahead of the readings, if that is too much and matters."""
    clock = status.clock
    return clock.offset if clock and clock.mode == "system" and not clock.trusted else None


def findings_of(status: Status, silent_for: float | None) -> list[Finding]:
    """Worst first. `silent_for` is the seconds since the unit last gave a sign of life."""
    if status.state in _STATES:  # the rest of what it said is history
        return [Finding("critical", status.state, *_STATES[status.state])]
    found = [*_problems(status), *_detectors(status), *_data(status)]
    if silent_for is not None and silent_for > STALE_AFTER:
        advice = f"Unless a clock has just been set, it is cut off or hangs: see `{LOG}`."
        text = f"no word from the daemon for {duration(silent_for)}"
        found.insert(0, Finding("critical", "stale", text, advice))
    return sorted(found, key=lambda finding: RANK[finding.level])


def _problems(status: Status) -> Iterator[Finding]:
    problems = status.problems or {}
    states = {one.state for one in (status.detectors or {}).values()} - {"out_of_service"}
    silence_explained = "broker" in problems or states == {"switched_off"}
    for kind, text in problems.items():
        if kind != "no_data" or not silence_explained:
            level, advice = PROBLEMS.get(kind, ("warning", f"See `{LOG}`."))
            yield Finding(level, kind, text, advice)
    if status.state == "starting" and "broker" not in problems:
        yield Finding(
            "warning", "starting", "it has not reached the detectors' broker yet", "Look again soon."
        )
    if status.disk and status.disk.lost:
        text = f"{status.disk.lost} readings were lost while the disk failed"
        yield Finding(
            "warning", "readings_lost", text, "Once the card works again, a restart ends this notice."
        )


def _detectors(status: Status) -> Iterator[Finding]:
    by_fault = defaultdict(list)
    for name, fault in faulty_detectors(status).items():
        by_fault[fault].append(name)
    if {"no_data", "broker"} & (status.problems or {}).keys():
        by_fault.pop("silent", None)  # they all are, and not by their own fault
    lags = {name: one.lag for name, one in (status.detectors or {}).items() if one.lag}
    for fault, names in by_fault.items():
        named = [f"{name} ({duration(lags[name])} late)" if name in lags else name for name in names]
        text = f"{fault.replace('_', ' ')}: {listed(named, _NAMED)}"
        yield Finding("warning", f"detector_{fault}", text, FAULTS.get(fault, "Check the detector."))


def _data(status: Status) -> Iterator[Finding]:
    if offset := clock_error(status):
        text = f"the unit's clock is {clock_offset(offset)} the readings"
        yield Finding("warning", "clock", text, "Check `timedatectl`, and the detectors' clocks.")
    rejected = sum((status.rejected or {}).values())
    if rejected > max(status.accepted or 0, 0) * _SHARE_REJECTED:
        text = f"{rejected} rejected since the start; the last: {status.last_rejection or 'unknown'}"
        yield Finding("warning", "rejected", text, f"Correct the sender or its [[source]]; {_LISTEN}.")
    elif (
        status.detector_count == 0
        and status.data_age is None
        and not status.problems
        and status.state == "online"
    ):
        yield Finding("warning", "waiting", "no reading has arrived yet", f"If one was due, {_LISTEN}.")
