"""One `edgecast centre` with a fleet of 1,000 units of 16 series."""

import json
import re
import time
from pathlib import Path
from urllib.request import urlopen

from benchmarks.speed.processes import cpu_seconds
from benchmarks.speed.table import Line, duration, megabytes
from tests.support.broker import Broker, Client
from tests.support.centre import CentreProcess, rows
from tests.support.daemon import SITE, Daemon, stamp
from tests.support.site import traffic

UNITS, SERIES, INTERVAL, ROUNDS = 1000, 16, 300, 4


def _real_messages(folder, broker):
    """A real unit's status, and its forecasts by round."""
    detectors, first = [f"lane-{n}" for n in range(SERIES)], int(time.time()) // INTERVAL * INTERVAL
    origins = [stamp(first + n * INTERVAL) for n in range(ROUNDS)]
    with Client(broker, "edgecast/+/forecast/#") as client, Daemon(folder / "unit", broker.url) as daemon:
        client.publish_all(traffic(ROUNDS, detectors, first))
        daemon.wait(lambda: len(client.messages) == SERIES * ROUNDS)
        status = daemon.wait_status(lambda status: status.get("origin") == origins[-1])
        sent = [(message.topic, message.payload.decode()) for message in client.messages]
    by_round = [[one for one in sent if json.loads(one[1])["origin"] == origin] for origin in origins]
    return [[*forecasts, (f"edgecast/{SITE}/status", json.dumps(status))] for forecasts in by_round]


def centre(folder):
    with Broker(folder) as broker:
        rounds = _real_messages(folder, broker)
    sites, seconds, pages = [f"cab-{n:04}" for n in range(UNITS)], [], []
    with (
        Broker(folder) as broker,
        CentreProcess(folder, "--url", broker.url) as centre,
        Client(broker) as fleet,
    ):
        for number, messages in enumerate(rounds, 1):
            before = cpu_seconds(centre.process)
            # Series by series, so that the sites are as mixed as they can be.
            mixed = [
                (topic.replace(SITE, site), body.replace(SITE, site))
                for topic, body in messages
                for site in sites
            ]
            fleet.publish_all(mixed, retain=True)
            for site in sites:
                centre.wait(
                    lambda site=site, due=SERIES * number: len(rows(centre.copy(site), "readings")) == due
                )
            time.sleep(2)
            seconds.append(cpu_seconds(centre.process) - before)
            began = time.monotonic()
            assert sites[0].encode() in urlopen(f"http://127.0.0.1:{centre.port}/").read()
            pages.append(time.monotonic() - began)
            urlopen(f"http://127.0.0.1:{centre.port}/metrics").read()
        peak = 1024 * int(
            re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{centre.process.pid}/status").read_text())[1]
        )
    share = max(seconds) / INTERVAL
    yield Line(
        "1,000 units of 16 series: worst round's CPU",
        f"{share:.1%} of a core",
        target="25%",
        met=share <= 0.25,
    )
    yield Line("Peak memory", megabytes(peak), target="300 MB", met=peak <= 300e6)
    yield Line("The fleet page, at worst", duration(max(pages)), target="1 s", met=max(pages) <= 1)
