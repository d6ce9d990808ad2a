"""Freezes the `feed_state` rows that a checkout stores in mid-interval. Run it in that checkout:

PYTHONPATH=. python make_rows.py rows-NAME.json
"""

import json
import sys
from pathlib import Path

from tests.support.daemon import T0
from tests.support.feeds import COUNTER, FRIGATE, ONLINE, Unit, counter, frigate

UNSTAMPED = '[[source]]\ntopic = "counts/{loop}"\ndetector = "{loop}"\nperiod = 300\n'
SOURCES = FRIGATE + COUNTER + UNSTAMPED
STOPPED = T0 + 400
HELD = T0 + 395 + 7200  # the stamp of the camera `ahead`, whose clock has just jumped


def main(path):
    unit = Unit(SOURCES)
    unit.send(ONLINE)
    unit.send(counter(T0, 65_500, boot=1), at=T0)
    for second in (20, 50, 80):
        unit.send(frigate(T0 + second), at=T0 + second)
    unit.send(("counts/east", "41"), at=T0 + 241)
    unit.send(counter(T0 + 300, 65_530, boot=1), at=T0 + 300)
    unit.send(frigate(T0 + 320, camera="ahead"), at=T0 + 320)
    unit.send(frigate(T0 + 350), at=T0 + 350)
    unit.send(counter(T0 + 390, 65_534, boot=1), at=T0 + 390)
    unit.send(frigate(HELD, camera="ahead"), at=T0 + 395)
    unit.run_until(STOPPED)
    unit.link_down()
    Path(path).write_text(
        json.dumps({key: row.hex() for key, row in sorted(unit.rows.items())}, indent=1) + "\n"
    )


if __name__ == "__main__":
    main(sys.argv[1])
