"""Carries out an operator's requests on a unit. Each is a generator of short steps, between which it runs on.

What the log and the models are still owed is committed before the log changes, and cleared only when the
snapshot is saved. So the next start completes a request that a crash has cut short.
"""

import sqlite3
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import TypeVar

import msgspec

from edgecast.clock import clocks
from edgecast.daemon.control.protocol import AddAlerts, AddBins, AddForecasts, Forget, Rename, Reply, Request
from edgecast.daemon.unit import Unit
from edgecast.engine.intake.regrid import is_learnable
from edgecast.engine.records import Bin, Moment
from edgecast.errors import EdgecastError
from edgecast.formats.corrections import Deletion, Edit
from edgecast.formats.payloads import as_time
from edgecast.problems import log
from edgecast.store import edits
from edgecast.store.rows import MarkedBin
from edgecast.text import listed

T = TypeVar("T")
MOST_CONFLICTS = 12  # intervals in which an old and a new id may both count during a changeover
_DOING = {"nothing": "forgetting", "imported": "deleting what was imported of", "all": "deleting"}
Steps = Generator[None, None, T]


class _Unfinished(msgspec.Struct):
    edit: Rename | Forget | None = None
    last_imported: Bin | None = None


class Editor:
    def __init__(self, unit: Unit, now: Callable[[], Moment] = clocks) -> None:
        self._unit, self._now = unit, now
        try:
            self._unfinished = msgspec.msgpack.decode(unit.store.state()["unfinished"], type=_Unfinished)
        except (KeyError, msgspec.DecodeError, UnicodeDecodeError):
            self._unfinished = _Unfinished()
        self._must_relearn = self._has_open_request

    @property
    def has_unfinished(self) -> bool:
        return self._has_open_request or self._unit.engine.is_behind_plan

    @property
    def _has_open_request(self) -> bool:
        return self._unfinished != _Unfinished()

    def run(self, request: Request) -> Steps[Reply]:
        try:
            match request:
                case AddBins(bins):
                    return Reply(rows=self._add_bins(bins))
                case AddForecasts(forecasts):
                    return Reply(rows={"taken": self._write(lambda db: edits.add_forecasts(db, forecasts))})
                case AddAlerts(alerts, chances):
                    return Reply(
                        rows={"taken": self._write(lambda db: edits.add_alerts(db, alerts, chances))}
                    )
                case Rename() | Forget():
                    self._begin(request)
            rows = yield from self._finish()
        except EdgecastError as error:
            return Reply(error=str(error))
        engine = self._unit.engine
        return Reply(None, rows, [*engine.health()], engine.settings.interval, engine.time, clocks().wall)

    def _add_bins(self, bins: list[MarkedBin]) -> Counter[str]:
        if learnable := [one.bin for one in bins if is_learnable(one.bin) and not one.forgotten]:
            self._unit.engine.note_import({bin_.detector for bin_ in learnable})
            learnable += filter(None, [self._unfinished.last_imported])
            self._unfinished.last_imported = max(learnable, key=lambda bin_: bin_.start)
        written: list[MarkedBin] = []
        outcomes = Counter[str](self._write(lambda db: edits.add_bins(db, bins, on_put=written.append)))
        self._unit.corrections.add(written)
        self._commit()
        self._must_relearn |= bool(outcomes["taken"] or outcomes["corrected"])
        return outcomes

    def _begin(self, edit: Rename | Forget) -> None:
        for group in self._unit.engine.settings.groups:
            if group.name in (edit.old, getattr(edit, "new", None)):
                raise EdgecastError(
                    f"{group.name!r} is a {group.kind}; change or remove it in the config first"
                )
        if not self._knows(edit.old):
            known = listed(sorted(self._unit.engine.detectors), 10) or "none"
            raise EdgecastError(f"this unit has no detector {edit.old!r}; it has {known}")
        if isinstance(edit, Forget):
            self._must_relearn |= edit.delete == "imported"
        elif self._knows(edit.new):
            conflicts = self._write(lambda db: edits.count_conflicts(db, edit.old, edit.new))
            if conflicts > MOST_CONFLICTS and not edit.force:
                raise EdgecastError(
                    f"{edit.old} and {edit.new} differ in {conflicts:,} intervals, so they seem to be two "
                    "detectors; nothing was changed. To join them all the same, add --force"
                )
            self._must_relearn = True
        self._unfinished.edit = edit

    def _knows(self, detector: str) -> bool:
        return detector in self._unit.engine.detectors or self._write(lambda db: edits.has_bins(db, detector))

    def _finish(self) -> Steps[Counter[str]]:
        unit, unfinished, rows = self._unit, self._unfinished, Counter[str]()
        if not self.has_unfinished:
            return rows
        if unfinished.edit:
            rows = yield from self._edit(unfinished.edit)
        if self._must_relearn or unit.engine.is_behind_plan:
            if unfinished.last_imported:
                unit.engine.go_on_after(unfinished.last_imported, self._now())
            yield from self._relearn()
        self._commit()
        if unit.engine.needs_snapshot and not unit.save_snapshot():
            raise EdgecastError(f"{unit.problems.current()['snapshot']}; the next start tries again")
        self._unfinished, self._must_relearn = _Unfinished(), False
        self._commit()
        return rows

    def _edit(self, edit: Rename | Forget) -> Steps[Counter[str]]:
        unit, old = self._unit, edit.old
        new = edit.new if isinstance(edit, Rename) else None
        delete: Deletion = edit.delete if isinstance(edit, Forget) else "nothing"
        log.info(
            "%s", f"renaming detector {old!r} to {new!r}" if new else f"{_DOING[delete]} detector {old!r}"
        )
        row_edits = edits.row_edits(old, new, delete)
        self._commit()
        unit.release(old, new, goes_on=delete == "imported")
        unit.corrections.add_edit(Edit(old, as_time((unit.engine.origin or 0) + 1), new, delete))
        # The newest rows go first and at once, so that none that comes meanwhile is touched.
        rows, ends = Counter[str](), dict.fromkeys(row_edits, edits.END_OF_TIME)
        while ends := {table: end for table, end in ends.items() if end > -edits.END_OF_TIME}:
            for table, end in ends.items():
                ends[table], changed = self._write(partial(edits.edit_before, end, table, row_edits[table]))
                rows += changed
            yield
        return rows

    def _relearn(self) -> Iterator[None]:
        unit = self._unit
        unit.collect(self._now())
        for _ in unit.engine.relearn_aside():
            yield
            unit.collect(self._now())
        log.info("the models have learned the log as it now stands")

    def _write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        self._commit()
        if (result := self._unit.store.transact(work)) is None:
            raise self._disk_fault()
        return result

    def _commit(self) -> None:
        saved = msgspec.msgpack.encode(self._unfinished) if self._has_open_request else None
        self._unit.store.put_state({"unfinished": saved})
        if not self._unit.commit(self._now()):
            raise self._disk_fault()

    def _disk_fault(self) -> EdgecastError:
        fault = self._unit.problems.current().get("disk", "cannot write the database").partition(";")[0]
        return EdgecastError(f"{fault}; mend that, and run this again")
