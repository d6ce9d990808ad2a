"""Vendors' messages into readings, as the config's [[source]] blocks describe them.

A `Source` (block.py) is compiled into a `MessageMapping` (mapping.py, with patterns.py, expressions.py and
stamps.py), which takes a message apart into one record per detector. `SourceReader` (reader.py) then treats
each record by its source's kind:

- A total for a period becomes a reading at once (totals.py).
- A vehicle event, or a counter's value (counters.py), goes to its detector's `Aggregator` (aggregator.py).
  That sums vehicles by interval (counts.py), and gives a reading when the interval is over.

Intervals follow each detector's own clock (clocks.py), so a wrong clock on either side cannot mix up which
vehicles belong together. Whether to believe that time is for the engine to judge.

Silence is not an empty road. Time is *heard* while no vehicle can have been missed, and a count of an
interval that was not all heard is partial. An interval without vehicles is a zero only if the device was also
known to be *alive* throughout (availability.py).

Time comes in as an argument, and nothing is written here. The caller commits the changed rows (state.py)
before it acknowledges a message, so a crash neither loses a vehicle nor counts one twice.
"""

from edgecast.sources.block import Source
from edgecast.sources.mapping import check_overlaps, check_sources, optional_of, subscriptions_of
from edgecast.sources.reader import SourceOutcome, SourceReader

__all__ = [
    "Source",
    "SourceOutcome",
    "SourceReader",
    "check_overlaps",
    "check_sources",
    "optional_of",
    "subscriptions_of",
]
