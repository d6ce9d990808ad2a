"""Small tables, written to disk and read back."""

from datetime import UTC, datetime, timedelta

from edgecast.files import FileOptions, read_files

T0 = datetime(2026, 3, 17, 11, 30)


def at(text):
    """Epoch seconds of a UTC time."""
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


def times(number, minutes=15, first=T0):
    return [first + timedelta(minutes=minutes * i) for i in range(number)]


def long_form(number=8, minutes=15, detectors="ab", first=T0):
    """Rows of (time, detector, count)."""
    return [
        (time, name, 10 + (7 * i + 3 * k) % 23)
        for i, time in enumerate(times(number, minutes, first))
        for k, name in enumerate(detectors)
    ]


def table(rows, header="time,detector,count", form="{0:%Y-%m-%dT%H:%M:%S},{1},{2}"):
    return "".join(f"{line}\n" for line in [header, *(form.format(*row) for row in rows)])


def expected(rows):
    return sorted((at(time.isoformat()), name, count) for time, name, count in rows)


def counts(recording):
    return [(reading.start, reading.detector, reading.count) for reading in recording]


def read(folder, *contents, **options):
    paths = [folder / f"file{number or ''}.csv" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_files(paths, FileOptions(**options))


def told(recording):
    return "\n".join(recording.notes)
