"""What the pages show, as CSV."""

from collections.abc import Iterable, Iterator
from itertools import chain

import msgspec

from edgecast.centre.web.day import Day, Point
from edgecast.centre.web.fleet import Row
from edgecast.formats.forecasts_csv import as_text_cell
from edgecast.monitor.alerts import condition
from edgecast.text import utc_stamp


def fleet_csv(rows: Iterable[Row]) -> str:
    def cells(row: Row) -> Iterable[object]:
        lists = {
            "differs": row.differs,
            "findings": [finding.text for finding in row.findings],
            "alerts": [f"{alert.name} {condition(alert)}" for alert in row.alerts],
        }
        return (msgspec.structs.asdict(row) | {key: " | ".join(one) for key, one in lists.items()}).values()

    return _csv(Row.__struct_fields__, map(cells, rows))


def day_csv(day: Day) -> str:
    def rows() -> Iterator[list[object]]:
        for trace in day.series:
            alerts = [mark for mark in trace.marks if mark.kind != "event"]
            for point in trace.points:
                start, *figures = msgspec.structs.astuple(point)

                held = " | ".join(f"{one.name} {one.kind}" for one in alerts if one.start <= start < one.end)
                yield [
                    trace.detector,
                    trace.quantity,
                    trace.kind,
                    utc_stamp(start.timestamp()),
                    *figures,
                    held,
                ]

    return _csv(["detector", "quantity", "kind", *Point.__struct_fields__, "alerts"], rows())


def _csv(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    return "".join(",".join(map(_cell, row)) + "\n" for row in chain([header], rows))


def _cell(value: object) -> str:
    return as_text_cell(value) if isinstance(value, str) else "" if value is None else str(value).lower()
