"""How each detector reports: how often, how late, and whether it is worth waiting for."""

import msgspec

from edgecast.engine.durations import DAY
from edgecast.engine.intake.binning import STAMPS_KEPT, covers, infer_period, is_too_coarse
from edgecast.engine.records import Bin, Reading
from edgecast.engine.settings import Settings

LIVE_INTERVALS = 3
STRAYS_KEPT = 4
LAG_DECAY = 0.95
LONGEST_SILENCE = 14 * DAY
SHORTEST_SILENCE = 48  # intervals
SILENCE_PER_READING = 4
STEADY_RUN = 48  # this many equal steps are a detector's new period, not readings that went missing


def silence_allowed(reported: int, interval: int) -> int:
    """Intervals in which only others report before a detector is forgotten; few for a mistyped id."""
    return min(max(SILENCE_PER_READING * reported, SHORTEST_SILENCE), LONGEST_SILENCE // interval)


class Stray(msgspec.Struct, array_like=True):
    """An interval that a detector gave and that did not follow on from the site's time."""

    start: int
    moves: int  # of the site's time, when it came
    steady: float


class Feed(msgspec.Struct, array_like=True):
    """Ages count closed intervals, so an outage of the whole site ages nobody."""

    period: int
    seen: int  # closes when anything last came
    stamps: list[int] = []
    last_start: int | None = None
    reported: int = 0  # intervals
    # The first quantity of a message stands for all in it. By quantity: closes when it last did.
    leads: dict[int, int] = {}
    lag: float = 0  # seconds behind the site's time, at worst lately
    strays: list[Stray] = []
    kept_interval: bool = False  # its stamps have at some time followed one another
    coarse_run: int = 0  # readings for which its latest stamps have come like clockwork at a multiple

    @property
    def too_coarse(self) -> bool:
        """Whether its counts seem to cover several intervals each."""
        return self.coarse_run > (STEADY_RUN - STAMPS_KEPT + 1 if self.kept_interval else 0)

    def period_of(self, reading: Reading, settings: Settings) -> int:
        stamps, interval = self.stamps, settings.interval
        if reading.period is not None:
            self.period, self.coarse_run = reading.period, 0
        elif reading.start not in stamps:
            regular = len(stamps) > 2 and self.period == interval == reading.start - stamps[-1]
            stamps.append(reading.start)
            del stamps[:-STAMPS_KEPT]
            if regular:
                self.kept_interval, self.coarse_run = True, 0
            else:
                self.coarse_run = (self.coarse_run + 1) * is_too_coarse(stamps, interval)
                self.period = infer_period(stamps, interval, settings.phase)
        return self.period

    def heard(self, bin_: Bin, reading: Reading | None, lag: float, closes: int) -> None:
        """Note an accepted reading. Repeats and corrections say nothing about the feed."""
        if self.last_start is not None and bin_.start < self.last_start:
            return
        if bin_.start != self.last_start:
            self.last_start = bin_.start
            self.reported += 1
            self.lag = max(lag, self.lag * LAG_DECAY)
        for quantity, value in enumerate(bin_.values if reading is None else reading[2:6]):
            if value is not None:
                self.leads[quantity] = closes
                break

    def awaited(self, closes: int) -> list[int]:
        """The quantities to wait for; none if the detector is not live."""
        oldest = closes - min(self.reported, LIVE_INTERVALS)
        return [quantity for quantity, when in self.leads.items() if when >= oldest]

    def has_reported(self, bin_: Bin, closes: int) -> bool:
        if len(self.leads) == 1 and not bin_.parts:
            return True
        return all(covers(bin_, quantity, self.period) for quantity in self.awaited(closes))

    def has_wrong_clock(self, closes: int, interval: int) -> bool:
        """Old readings sent again in a burst, by a detector that is otherwise current, are no such sign."""
        if len(self.strays) < 3:
            return False
        return self.strays[-1].steady - self.strays[0].steady >= interval or not self.awaited(closes)
