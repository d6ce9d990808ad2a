"""`edgecast watch` on a terminal: the list of units, and one unit's page."""

import curses
import time
from contextlib import suppress

from edgecast.monitor.alerts import condition, notable
from edgecast.monitor.pages import fleet_summary, fleet_table, unit_page
from edgecast.monitor.terminal import COLOURS, Line, encodable
from edgecast.monitor.view import UnitView
from edgecast.monitor.watcher import Watcher
from edgecast.text.table import clipped

_REFRESH = 1  # seconds
_ESCAPE = "\x1b"
_ENTER = ("\n", "\r", curses.KEY_ENTER)
_BACKSPACE = ("\x7f", "\b", curses.KEY_BACKSPACE)
_FAR = 10**9


def has_screen() -> bool:
    """Whether this kind of terminal can place its cursor."""
    try:
        curses.setupterm()
    except curses.error:
        return False
    return bool(curses.tigetstr("cup"))


def run(watcher: Watcher) -> None:
    curses.wrapper(lambda window: _Screen(window, watcher).run())


class _Screen:
    def __init__(self, window: curses.window, watcher: Watcher) -> None:
        self._window, self._watcher = window, watcher
        self._all: list[UnitView] = []
        self._views: list[UnitView] = []  # those that match the search
        self._table: list[Line] = []
        # The cursor stays with its unit as rows move. Until it is moved, it stays with the worst.
        self._selected: str | None = None
        self._top = 0
        self._page_top: int | None = None  # while a unit's page is open
        self._search, self._typing = "", False
        self._styles = {"heading": curses.A_BOLD}
        curses.set_escdelay(50)
        with suppress(curses.error):
            curses.curs_set(0)
        with suppress(curses.error):
            curses.use_default_colors()
            for number, (tone, colour) in enumerate(COLOURS.items(), 1):
                curses.init_pair(number, getattr(curses, f"COLOR_{colour.upper()}"), -1)
                self._styles[tone] = curses.color_pair(number)

    def run(self) -> None:
        due = 0.0
        while True:
            if time.monotonic() >= due:
                self._all, due = self._watcher.views(), time.monotonic() + _REFRESH
                self._filter()
            self._draw()
            self._window.timeout(max(int(1000 * (due - time.monotonic())), 0) + 1)
            try:
                key = self._window.get_wch()
            except curses.error:
                continue
            if self._typing and key not in self._moves():
                self._type(key)
            elif key == "q":
                return
            else:
                self._press(key)

    def _filter(self) -> None:
        def words(view: UnitView) -> str:
            alerts = (f"{one.name} {condition(one)} {one.detector}" for one in notable(view.alerts))
            return " ".join(
                [view.site, view.level, view.state, *(one.text for one in view.findings), *alerts]
            )

        self._views = [view for view in self._all if self._search.casefold() in words(view).casefold()]
        self._table = fleet_table(self._views)

    @property
    def _cursor(self) -> int:
        return next((index for index, view in enumerate(self._views) if view.site == self._selected), 0)

    @property
    def _visible_rows(self) -> int:
        """Rows between the two lines on top and the one at the bottom."""
        return max(self._window.getmaxyx()[0] - 3, 1)

    def _moves(self) -> dict[int | str, int]:
        moves: dict[int | str, int] = {curses.KEY_UP: -1, curses.KEY_DOWN: 1}
        moves |= {curses.KEY_PPAGE: -self._visible_rows, curses.KEY_NPAGE: self._visible_rows}
        return moves | {curses.KEY_HOME: -_FAR, curses.KEY_END: _FAR}

    def _type(self, key: int | str) -> None:
        if key in _BACKSPACE:
            self._search = self._search[:-1]
        elif key == _ESCAPE:
            self._search = ""
        elif isinstance(key, str) and key.isprintable():
            self._search += key
        self._typing = key not in (*_ENTER, _ESCAPE)
        self._filter()

    def _press(self, key: int | str) -> None:
        move = (self._moves() | {"k": -1, "j": 1, " ": self._visible_rows}).get(key)
        if self._page_top is not None:
            if move:
                self._page_top = max(self._page_top + move, 0)
            elif key in (_ESCAPE, curses.KEY_LEFT, *_ENTER, *_BACKSPACE):
                self._page_top = None
        elif move and self._views:
            index = min(self._cursor + move, len(self._views) - 1)
            self._selected = self._views[index].site if index > 0 else None
        elif key in (curses.KEY_RIGHT, *_ENTER) and self._views:
            self._selected, self._page_top = self._views[self._cursor].site, 0
        elif key == "/":
            self._typing = True
        elif key == _ESCAPE:
            self._type(key)

    def _draw(self) -> None:
        height, width = self._window.getmaxyx()
        self._window.erase()
        opened = next((view for view in self._all if view.site == self._selected), None)
        if self._page_top is not None and opened:
            lines = unit_page(opened, width - 1)
            self._page_top = min(self._page_top, max(len(lines) - self._visible_rows - 1, 0))
            for row, line in enumerate(lines[self._page_top :][: self._visible_rows + 1], 1):
                self._put(row, line)
            footer = "arrows: scroll   Esc: back   q: quit"
        else:
            self._page_top = None
            footer = self._draw_list()
        summary, notice = fleet_summary(self._all), self._watcher.notice()
        if notice and self._watcher.fault:
            self._put(0, Line(notice, "critical"), curses.A_REVERSE)
        else:
            self._put(0, Line(f"{summary.text}   {notice or self._watcher.address}", summary.tone))
        self._put(height - 1, Line(footer), curses.A_DIM)
        self._window.refresh()

    def _draw_list(self) -> str:
        """Returns the footer."""
        cursor, rows, count = self._cursor, self._visible_rows, len(self._views)
        self._top = max(min(self._top, cursor, count - rows), cursor - rows + 1, 0)
        self._put(1, self._table[0])
        for index in range(self._top, min(self._top + rows, count)):
            self._put(index - self._top + 2, self._table[index + 1], curses.A_REVERSE * (index == cursor))
        place = f"{cursor + 1 if count else 0}/{count}"
        if self._typing:
            return f"{place}   /{self._search}_   Enter: keep   Esc: clear"
        search = f"/{self._search}   Esc: clear" if self._search else "/: search"
        return f"{place}   arrows: move   Enter: open   {search}   q: quit"

    def _put(self, row: int, line: Line, style: int = 0) -> None:
        width = self._window.getmaxyx()[1] - 1
        text = encodable(clipped(line.text, width), self._window.encoding)
        with suppress(curses.error):  # the window is too small for this row
            self._window.addstr(row, 0, text, self._styles.get(line.tone, 0) | style)
