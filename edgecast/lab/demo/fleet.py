"""The sample's detectors as a few cabinets, each with a real daemon, on the page of a real centre."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.records import Reading
from edgecast.errors import EdgecastError
from edgecast.files import FileOptions, read_files
from edgecast.lab.demo.play import DETECTORS, SAMPLE, STRIDE, Show, busiest, by_interval, plan_for
from edgecast.lab.demo.site import TIMEOUT, DemoSite
from edgecast.progress import Progress

CABINETS = "north", "east", "south"
SHOWN_FROM = 7 * HOUR


def run_fleet_demo(url: str, listen: str, days: int, pause: float, show: Show) -> None:
    """Fast-forward through `days`, then play an interval every `pause` seconds until the sample ends."""
    sample = read_files([SAMPLE], FileOptions())
    names, live_from = busiest(sample), sample.first + days * DAY + SHOWN_FROM
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edgecast-demo-")))
        feeds: dict[DemoSite, dict[int, list[Reading]]] = {}
        for number, cabinet in enumerate(CABINETS):
            detectors = names[number :: len(CABINETS)][:DETECTORS]
            # A site closes an interval at once only when all its detectors have reported.
            whole = {at: own for at, own in by_interval(sample, detectors).items() if len(own) == DETECTORS}
            (folder / cabinet).mkdir()
            site = DemoSite(
                url, folder / cabinet, sample.interval, *plan_for(detectors, whole), f"-{cabinet}"
            )
            feeds[stack.enter_context(site)] = whole
        centre = stack.enter_context(_centre(url, listen, folder, [site.topics.site for site in feeds]))
        for site in feeds:
            site.start()
        history = range(sample.first, live_from, STRIDE * sample.interval)
        with Progress("Learning from the days before", len(history), "steps") as progress:
            for first in progress.track(history):
                span = range(first, min(first + history.step, live_from), sample.interval)
                for site, feed in feeds.items():
                    if readings := [reading for start in span for reading in feed.get(start, ())]:
                        site.play(readings)
        dead = [*feeds][-1].group.members[-1]
        show(f"Open http://{listen}/ to see {len(feeds)} cabinets with real counts. Ctrl-C ends the demo.")
        show(f"From now on detector {dead} is made to count nothing, as a dead loop would.")
        for start in range(live_from, sample.last, sample.interval):
            for site, feed in feeds.items():
                if start in feed:
                    site.play([one._replace(count=0) if one.detector == dead else one for one in feed[start]])
            if centre.poll() is not None:
                raise EdgecastError("the centre has ended")
            time.sleep(pause)


@contextmanager
def _centre(url: str, listen: str, folder: Path, sites: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    command = [sys.executable, "-P", "-m", "edgecast", "centre", "--url", url, "--listen", listen]
    command += ["--store", str(folder / "store"), *(f"--site={site}" for site in sites)]
    with (folder / "log").open("wb") as log, subprocess.Popen(command, stderr=log) as centre:
        try:
            deadline = time.monotonic() + TIMEOUT
            while "connected to" not in (folder / "log").read_text():
                if centre.poll() is not None or time.monotonic() > deadline:
                    raise EdgecastError(f"the centre did not start: {(folder / 'log').read_text().strip()}")
                time.sleep(0.05)
            yield centre
        finally:
            centre.kill()
