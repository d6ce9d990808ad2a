"""An axis that runs in real time and is labelled in the site's, which is right when the clocks change."""

from itertools import count

import numpy as np
from matplotlib.axes import Axes

from edgecast.engine.durations import DAY
from edgecast.lab.report.labels import format_time
from edgecast.lab.report.scope import ReportScope

_STEPS = [60 * minutes for minutes in (1, 5, 15, 30, 60, 120, 180, 360, 720)] + [
    DAY * n for n in (1, 2, 7, 14)
]
_FIRST_MONDAY = 4 * DAY


def ticks(scope: ReportScope, start: int, end: int, most: int) -> dict[int, str]:
    """Labels by instant, at round local times."""
    offsets = scope.utc_offset(start), scope.utc_offset(end)
    first, last = start + min(offsets), end + max(offsets)
    step = next((step for step in _STEPS if (end - start) / step <= most), None)
    if step is None:
        months = np.arange(*np.array([first, last + 31 * DAY], "M8[s]").astype("M8[M]"))
        every = next(n for n in count(1) if len(months) / n <= most and (12 % n == 0 or n % 12 == 0))
        times = months[months.astype(int) % every == 0].astype("M8[s]").astype(int).tolist()
    else:
        times = range(first + (_FIRST_MONDAY - first) % step, last + 1, step)
    labels = {}
    for local in times:
        style = "%b %Y" if step is None else "%H:%M" if local % DAY else "%a %-d %b"
        # Around a change of the clocks, a local time comes twice or not at all.
        for offset in (scope.utc_offset(local - DAY), scope.utc_offset(local + DAY)):
            if start <= local - offset <= end and scope.utc_offset(local - offset) == offset:
                labels[local - offset] = format_time(local, style)
    return labels


def time_axis(axes: Axes, scope: ReportScope, start: float, end: float, most: int = 9) -> None:
    labels = ticks(scope, int(start), int(end), most)
    # A label at the very end would be cut off by the figure's edge.
    labels = {
        instant: label for instant, label in labels.items() if end - instant > (end - start) / most / 2.5
    }
    axes.set_xticks(list(labels), list(labels.values()))
    axes.set_xlim(start, end)
