"""Freezes a release's state folder as a crash leaves it. Run it in a checkout of that release:

python make_state.py state-0.1.0.tar.gz
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.daemon import T0, reading
from tests.support.site import OfflineUnit, traffic

HOUR = 3600


def quarters(first, last):
    return [reading("fine", T0 + 900 * n, 10 + n % 7) for n in range(first, last)]


def main(archive):
    with tempfile.TemporaryDirectory() as folder:
        unit = OfflineUnit(Path(folder), interval=HOUR)
        messages = list(traffic(81, interval=HOUR))
        late = messages.pop(141)
        for hour in range(80):
            own = [
                message
                for message in messages
                if message[1]["start"] == reading("", T0 + HOUR * hour)[1]["start"]
            ]
            unit.play(own + quarters(4 * hour, 4 * hour + 4))
            if hour < 78:
                unit.deliver()
        unit.play([late, reading("a", T0 + 9000 * HOUR, 5)])
        # An interval that is half in, and only in the stash.
        unit.commit = lambda now: unit.stash(now)
        unit.schedule.prompt.take = lambda now: False
        assert unit.play([messages[-2], *quarters(320, 322)])
        with tarfile.open(archive, "w:gz") as tar:
            for name in ("edgecast.db", "edgecast.db-wal", "stash.bin", "learned.bin"):
                tar.add(Path(folder, name), name)


if __name__ == "__main__":
    main(sys.argv[1])
