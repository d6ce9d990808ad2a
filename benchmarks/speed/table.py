"""The lines of the result, and their table."""

from typing import NamedTuple


class Line(NamedTuple):
    what: str
    measured: str
    peer: str = ""
    ratio: float | None = None  # measured over peer, or peer over measured where the target says "faster"
    target: str = ""
    met: bool | None = None


def faster(what, ours, peer, theirs, times):
    """Two durations in seconds, of which ours is to be `times` shorter."""
    ratio = theirs / ours
    return Line(
        what, duration(ours), f"{peer}: {duration(theirs)}", ratio, f"{times}× faster", ratio >= times
    )


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.{1 if seconds * scale < 100 else 0}f} {unit}"


def megabytes(size):
    return f"{size / 1e6:.1f} MB"


def markdown(lines_by_row):
    table = ["| Row | What | Measured | Peer | Ratio | Target | Result |", "|---" * 7 + "|"]
    for row, lines in lines_by_row.items():
        for line in lines:
            ratio = "" if line.ratio is None else f"{line.ratio:.2f}×"
            result = "" if line.met is None else "met" if line.met else "**missed**"
            cells = f"`{row}`", line.what, line.measured, line.peer, ratio, line.target, result
            table.append(f"| {' | '.join(cells)} |")
    return "\n".join(table)
