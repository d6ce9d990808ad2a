"""Faults whose message is for the user. The command line prints them without a traceback."""


class EdgecastError(Exception):
    """The job failed."""

    exit_status = 1


class UsageError(EdgecastError):
    """An option or the config is wrong."""

    exit_status = 2


class Rejected(EdgecastError):
    """One message or reading is refused; `reason` is a short fixed word to count it under."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def clock_went_back(detector: str) -> Rejected:
    return Rejected(
        "wrong_time",
        f"detector {detector!r}: the message has no stamp, and the unit's clock has gone back to a time "
        "that is logged already",
    )
