"""Files into a unit's log, a page at a time. Another unit's database is taken row for row."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from math import inf, lcm
from pathlib import Path
from typing import TypeVar

from edgecast.config import Config
from edgecast.daemon.control.protocol import AddAlerts, AddBins, AddForecasts, Finish, Reply
from edgecast.engine.intake.binning import renamed
from edgecast.engine.intake.regrid import is_learnable
from edgecast.engine.recovery import flagged_bins
from edgecast.engine.settings import MIN_INTERVAL
from edgecast.errors import EdgecastError, UsageError
from edgecast.files import Recording
from edgecast.formats.topics import logged_name
from edgecast.history.access import UnitAccess
from edgecast.progress import Progress
from edgecast.store.folder import DATABASE_FILE
from edgecast.store.history import HistoryReader
from edgecast.store.reader import is_database
from edgecast.store.rows import MarkedBin

T = TypeVar("T")
PAGE = 1000  # rows in a request, which the daemon writes in one go


@dataclass
class Imported:
    detectors: set[str]
    before: Reply  # the unit as it was
    intervals: Counter[str] = field(default_factory=Counter)  # by what became of them
    forecasts: int = 0
    first: float = inf  # starts
    last: float = -inf


def is_unit_database(path: Path, config: Config) -> bool:
    """Any other file, and a database that has only the public views, is for the file reader."""
    if not path.is_file() or not is_database(path):
        return False
    own = config.state_path / DATABASE_FILE
    if own.exists() and path.samefile(own):
        raise UsageError(f"{path} is this unit's own database")
    with HistoryReader.open(path) as database:
        return database.has_known_tables()


def import_history(
    config: Config, databases: Sequence[Path], recording: Recording | None, name: str | None
) -> Imported:
    """`name` is for the recording's only detector."""
    with ExitStack() as stack:
        readers = [stack.enter_context(HistoryReader.open(path)) for path in databases]
        sizes = [reader.sizes() for reader in readers]
        names = [_logged_names(bins, config) for bins, _ in sizes]
        detectors = {detector for logged in names for detector in logged.values()}
        detectors -= {group for reader in readers for group in reader.groups()}
        detectors |= {name or detector for detector in (recording.detectors if recording else ())}
        unit = stack.enter_context(UnitAccess(config))
        result = Imported(detectors, unit.ask(Finish()))
        if result.before.interval != config.interval:
            raise EdgecastError(
                "the config has another `interval` than the running daemon; restart that first"
            )
        if len(together := detectors.union(result.before.live)) > config.max_detectors:
            raise EdgecastError(
                f"the unit would have {len(together):,} detectors, and `max_detectors` is "
                f"{config.max_detectors:,}; import only this site's, or raise it"
            )
        try:
            # A unit's own readings come first, so that an export cannot take their place.
            for reader, (bins, forecasts), logged in zip(readers, sizes, names, strict=True):
                own = (one for one in reader.bins() if one.bin.detector in bins)
                own = (one._replace(bin=renamed(one.bin, logged[one.bin.detector])) for one in own)
                _add_bins(unit, config, own, sum(bins.values()), result)
                result.intervals["damaged"] += reader.damaged_bins
                rows = (
                    row._replace(detector=logged.get(row.detector, row.detector))
                    for row in reader.forecast_rows()
                )
                for page in _pages(rows, forecasts, "forecasts"):
                    result.forecasts += unit.ask(AddForecasts(page)).rows["taken"]
                for chances in _pages(reader.chance_rows(), None, "chances"):
                    unit.ask(AddAlerts(chances=chances))
                for alerts in _pages(reader.alert_rows(), None, "alerts"):
                    unit.ask(AddAlerts(alerts))
            if recording:
                _add_bins(unit, config, _bins_of(recording, config, name), None, result)
        except Exception:
            with suppress(EdgecastError):
                unit.ask(Finish())
            raise
        with Progress("Learning", unit="steps") as progress:
            unit.ask(Finish(), progress.advance)
    return result


def _logged_names(names: Collection[str], config: Config) -> dict[str, str]:
    """A database that has both an id and its name keeps them apart, so that a restore is exact."""
    aliased = {name: logged_name(name, config.aliases) for name in names}
    return {name: name if alias in names else alias for name, alias in aliased.items()}


def _bins_of(recording: Recording, config: Config, name: str | None) -> Iterator[MarkedBin]:
    """Rows that fit the unit's grid go onto it. Others keep their own, as after a change of `interval`."""
    unit, own = replace(config.settings(), groups=(), alerts=()), recording.settings
    periods = recording.periods()
    fitting = {
        period for period in periods if not (unit.interval % period or (unit.phase - own.phase) % period)
    }
    other = replace(unit, interval=lcm(MIN_INTERVAL, *periods - fitting), phase=own.phase)
    for settings, wanted in (unit, fitting), (other, periods - fitting):
        readings = (reading for reading in (recording if wanted else ()) if reading.period in wanted)
        named = (reading._replace(detector=name) for reading in readings) if name else readings
        yield from (MarkedBin(bin_, imported=True, forgotten=False) for bin_ in flagged_bins(named, settings))


def _add_bins(
    unit: UnitAccess, config: Config, bins: Iterable[MarkedBin], total: int | None, result: Imported
) -> None:
    present = max(result.before.wall, result.before.site_time or 0) if config.clock == "system" else inf
    for page in _pages(bins, total, "intervals"):
        past = [one for one in page if _has_begun(one, present) or not is_learnable(one.bin)]
        result.intervals["future"] += len(page) - len(past)
        if past:
            result.intervals.update(unit.ask(AddBins(past)).rows)
            starts = [one.bin.start for one in past if is_learnable(one.bin)]
            result.first, result.last = min([result.first, *starts]), max([result.last, *starts])


def _has_begun(marked: MarkedBin, present: float) -> bool:
    """An export's row for the interval under way would pass for all of it. A unit has marked its own."""
    return marked.bin.start + marked.bin.interval * marked.imported <= present


def _pages(rows: Iterable[T], total: int | None, noun: str) -> Iterator[list[T]]:
    rows = iter(rows)
    with Progress("Logging", total, noun) as progress:
        while page := list(islice(rows, PAGE)):
            yield page
            progress.advance(len(page))
