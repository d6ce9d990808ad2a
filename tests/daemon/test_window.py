"""A broker's window and its queue, in simulated time."""

import random
from collections import deque
from itertools import accumulate
from math import inf

import pytest

from edgecast.mqtt.drain import Drain
from edgecast.mqtt.window import Window


def play(size, sent_at, delay=0.002, resumed=False):
    """How late each message came, when the commits fell, and when the queue was taken to be over."""
    random.seed(1)
    window, waiting = Window(), deque(sent_at)
    drain = Drain(window, 0, delay) if resumed else None
    now, free_at, first, over_at, late, commits = 0, 0, inf, None, [], []
    while waiting or window.unacked or drain:
        arrives = max(waiting[0], free_at) if waiting and window.unacked < size else inf
        commit = min((drain or window).ack_time, first + 60) if window.unacked else inf
        now = max(now, min(arrives, commit, drain.due if drain else inf))
        if arrives <= now:
            late.append(now - waiting.popleft())
            window.note_messages(window.unacked + 1, now)
            first = min(first, now)
            if drain:
                drain.note_message(now)
        elif drain and drain.is_over(now):
            drain, over_at = None, (now, len(late))
        elif commit <= now:
            free_at, first = now + delay if window.unacked == size else 0, inf
            commits.append(now)
            window.note_acks(now)
    return late, commits, over_at


def poisson(rate, seconds):
    chance = random.Random(2)
    return list(accumulate(chance.expovariate(rate) for _ in range(int(rate * seconds))))


@pytest.mark.parametrize("size", [1, 5, 10, 32])
@pytest.mark.parametrize("delay", [0.002, 0.05])
def test_no_window_holds_up_a_round_or_a_stream(size, delay):
    late, *_ = play(size, [300 * number for number in range(5) for _ in range(40)], delay)
    assert max(late) < 1.5 + 40 / size * 6 * delay
    late, *_ = play(size, poisson(4, 600), delay)
    assert max(late) < 5
    assert sum(late) / len(late) < 0.5 + 20 * delay


@pytest.mark.parametrize("gap", [0.05, 0.25, 0.6, 1, 10, 60])
def test_a_wide_window_costs_few_more_writes_than_the_schedule(gap):
    seconds = min(2000 * gap, 7200)
    for sent_at in (poisson(1 / gap, seconds), [gap * number for number in range(int(seconds / gap))]):
        _, commits, _ = play(1000, sent_at)
        assert len(commits) <= 1.25 * seconds / min(60, 250 * gap) + 15


@pytest.mark.parametrize("size", [1, 10, 1000])
@pytest.mark.parametrize("queued", [0, 1, 10, 55, 600])
def test_a_queue_is_over_only_when_all_of_it_has_come_and_soon_after(size, queued):
    live = [0.1 + number / 4 for number in range(200)]
    *_, (over_at, taken) = play(size, [0.01] * queued + live, resumed=True)
    assert taken >= queued
    assert over_at < 0.4 + queued / size * 0.015


def test_a_queue_does_not_end_because_the_daemon_was_busy():
    drain = Drain(Window(), 0, 0)
    drain.note_message(2)
    assert not drain.is_over(2)
