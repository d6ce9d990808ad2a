"""Readings as an export, and as messages."""

from tests.support.daemon import reading, stamp


def write_export(path, readings):
    rows = (f"{stamp(one.start)},{one.detector},{one.count:g}\n" for one in readings)
    path.write_text("time,detector,count\n" + "".join(rows))
    return path


def messages(readings):
    return [reading(one.detector, one.start, one.count) for one in readings]
