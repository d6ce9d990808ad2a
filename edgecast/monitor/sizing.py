"""The memory and the days of history that a config implies. Tests hold them to a real unit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from edgecast.config import Config
from edgecast.engine.model import Model
from edgecast.engine.records import QUANTITIES, Binned
from edgecast.engine.series_models import SeriesModels
from edgecast.errors import EdgecastError
from edgecast.formats.status import read_status
from edgecast.store.retention import size_limit
from edgecast.text import counted

MEMORY_CAP_MB = 384  # MemoryMax in edgecast.service
TYPICAL_DETECTORS = 16
_EMPTY_DAEMON_MB = 60
_MODEL_COPIES = 2.5  # at the peak: an import learns with a second set, and each step has its own arrays
_BIN_BYTES, _FORECAST_BYTES, _CHANCE_BYTES = 31, 39, 22
_ALERT_BYTES = 6000  # of log in a day: a dozen changes, each with its message


class Size(NamedTuple):
    detectors: int
    memory_mb: float
    reading_days: float  # that fit the database, up to `retention_days`
    forecast_days: float
    groups: int  # and routes


def size_of(config: Config, detectors: int) -> Size:
    """A detector is taken to send one quantity, unless the config lists them."""
    settings, quantities = config.settings(), len(set(config.quantities or ["count"]))
    groups = settings.groups
    series = detectors * quantities + sum(1 if group.is_route else quantities for group in groups)
    models = SeriesModels(replace(settings, groups=(), alerts=()), Model.blank(), None)
    models.observe([Binned(0, {"": (1.0,) * len(QUANTITIES)}, {})])
    series_mb = (
        sum(array.nbytes for array in models.snapshot().values() if array.ndim) / len(models.series) / 1e6
    )
    readings = (detectors + len(groups)) * settings.slots * _BIN_BYTES  # a day
    readings += len(settings.alerts) * _ALERT_BYTES
    forecasts = series * settings.slots * len(settings.horizons) * _FORECAST_BYTES
    forecasts += len(settings.alerts) * settings.slots * len(settings.horizons) * _CHANCE_BYTES
    reading_days = min(size_limit(config.max_database_mb) / readings, config.retention_days)
    forecast_days = min(
        (size_limit(config.max_database_mb) - readings * reading_days) / forecasts, reading_days
    )
    memory_mb = _EMPTY_DAEMON_MB + series * series_mb * _MODEL_COPIES
    return Size(detectors, memory_mb, reading_days, max(forecast_days, 0), len(groups))


def sizes_of(config: Config) -> list[Size]:
    """For the detectors that the unit has, or a typical site's, and for `max_detectors`."""
    present = None
    with suppress(EdgecastError, OSError):
        present = (status := read_status(config.state_path)) and status.detector_count
    numbers = {min(present or TYPICAL_DETECTORS, config.max_detectors), config.max_detectors}
    return [size_of(config, number) for number in sorted(numbers)]


def described(size: Size) -> str:
    groups = {0: "", 1: " and 1 group or route"}.get(size.groups, f" and {size.groups} groups or routes")
    return (
        f"{counted(size.detectors, 'detector')}{groups}: up to {size.memory_mb:.0f} MB of memory; "
        f"readings for {_days(size.reading_days)}, forecasts for {_days(size.forecast_days)}"
    )


def warnings_of(sizes: list[Size], config: Config) -> Iterator[str]:
    """Forecasts give way first, so at `max_detectors` only the readings need to fit."""
    if size := next((size for size in sizes if size.memory_mb > MEMORY_CAP_MB), None):
        yield (
            f"{counted(size.detectors, 'detector')} need more memory than the service's cap of "
            f"{MEMORY_CAP_MB} MB; lower `max_detectors`, or raise MemoryMax with `systemctl edit edgecast`"
        )
    spans = [(size, "readings", size.reading_days) for size in sizes]
    for size, rows, days in [*spans, (sizes[0], "forecasts", sizes[0].forecast_days)]:
        if days < config.retention_days:
            yield (
                f"with {counted(size.detectors, 'detector')}, {rows} are kept for {_days(days)}, not the "
                f"{config.retention_days} of `retention_days`; raise `max_database_mb`"
                + ", or lower `max_detectors`"
                * (size is not sizes[0])
            )
            return


def _days(days: float) -> str:
    return counted(int(days), "day") if days >= 1 else "under a day"
