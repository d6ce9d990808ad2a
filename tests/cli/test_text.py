"""The wording, tables and progress that the commands share."""

import os
import pty
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecast import progress
from edgecast.progress import Progress
from edgecast.text import duration
from edgecast.text.table import clipped, table, width_of


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (0, "0 s"),
        (0.4, "0 s"),
        (90, "90 s"),
        (131.5, "2.2 min"),
        (300, "5 min"),
        (2590, "43 min"),
        (3600, "1 h"),
        (5400, "90 min"),
        (9000, "2.5 h"),
        (86400, "1 day"),
        (12.3 * 86400, "12 days"),
    ],
)
def test_a_duration(seconds, words):
    assert duration(seconds) == words


def test_every_possible_interval_is_worded_exactly():
    for seconds in (n for n in range(1, 86401) if 86400 % n == 0):
        amount, unit = duration(seconds).split()
        assert int(amount) * {"s": 1, "min": 60, "h": 3600, "day": 86400}[unit] == seconds


@given(st.text(), st.integers(0, 40))
def test_clipped_text_fits(text, width):
    assert width_of(clipped(text, width)) <= width
    assert clipped(text, width).isprintable()


def test_columns_line_up_whatever_the_names_hold():
    assert table(["id", "n"], [["東京", "1"], ["e\u0301", "22"]], [["\x1b[2J", "3"]]) == [
        "id     n",
        "東京   1",
        "e\u0301     22",
        "",
        "?[2J   3",
    ]


def test_a_log_gets_no_line_for_each_step(capsys):
    with Progress("Reading", 1000, "rows") as reading:
        assert len(list(reading.track(range(1000)))) == 1000
    assert re.fullmatch(r"Reading: 1,000 rows in \d+\.\d s\n", capsys.readouterr().err)


@pytest.mark.parametrize(("total", "halfway"), [(2, r"\[#+-+\] +50% +1 rows"), (None, "Reading: 1 rows")])
def test_a_terminal_gets_one_line_that_is_redrawn(monkeypatch, total, halfway):
    monkeypatch.setattr(progress, "REDRAW_SECONDS", 0)
    ours, theirs = pty.openpty()
    with os.fdopen(theirs, "w") as terminal, os.fdopen(ours) as screen:
        monkeypatch.setattr(sys, "stderr", terminal)
        screen.reconfigure(newline="\n")
        with Progress("Reading", total, "rows") as reading:
            list(reading.track("ab"))
        line = screen.readline()
    assert re.search(halfway, line)
    assert "2 rows in" in line.rstrip().rpartition("\r")[2]
