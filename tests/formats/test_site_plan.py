"""Groups, routes and alerts in a config."""

import re

import pytest

from edgecast.config import load_config
from edgecast.engine.plan import Group, Threshold
from edgecast.errors import UsageError
from tests.support.command import ROOT


def group(name, *members, kind="group"):
    return f'[[{kind}]]\nname = "{name}"\nmembers = {list(members)}\n'


def alert(name="slow", detector="a", quantity="count", rest="above = 5"):
    return f'[[alert]]\nname = "{name}"\ndetector = "{detector}"\nquantity = "{quantity}"\n{rest}\n'


def settings(folder, text):
    (folder / "edgecast.toml").write_text(f'site = "s"\ntimezone = "UTC"\n{text}')
    return load_config(folder / "edgecast.toml").settings()


def test_the_manuals_example(tmp_path):
    plan = settings(
        tmp_path, re.search(r"```toml\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.DOTALL)[1]
    )
    assert plan.groups == (
        Group("north", ("north-1", "north-2")),
        Group("a6-inbound", ("link-1", "link-2"), True),
    )
    assert plan.alerts[0].threshold == Threshold("a6-inbound", "travel_time", 600, above=True)


def test_names_go_through_aliases_and_groups(tmp_path):
    event = '[[event]]\nname = "fair"\nstart = 2026-03-14\ndetectors = ["{}"]\n'.format
    plan = settings(
        tmp_path,
        'out_of_service = ["g"]\n[aliases]\nloop = "a"\n'
        + (group("g", "loop", "b") + group("h", "g", "c") + alert(detector="loop", rest="above = 0"))
        + (event("g") + event("c")),
    )
    assert plan.out_of_service == {"a", "b"}
    assert plan.alerts[0].threshold == Threshold("a", "count", 0, above=True)
    assert [event.detectors for event in plan.events] == [("a", "b", "g", "h"), ("c", "h")]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (group("g", "a", "a"), "group 'g' has 'a' twice"),
        (group("g", "a") + group("h", "g", "a"), "group 'h' has 'a' twice"),
        (group("g", "h") + group("h", "g"), "among its own members"),
        (group("g", "a") + group("g", "b", kind="route"), "two groups or routes are named 'g'"),
        (group("g"), "group no. 1.members"),
        ("".join(group(f"g{n}", f"g{n + 1}") for n in range(9)), "nested more than 8"),
        ('[aliases]\nloop = "g"\n' + group("g", "a"), "names both"),
        ('quantities = ["count"]\n' + group("r", "a", kind="route"), '"travel_time"'),
        (group("g", "a").replace("members", "member"), "did you mean `members`"),
        (alert().replace("[[alert]]", "[alert]"), "with two brackets"),
        (alert(rest=""), "either `above` or `below`"),
        (alert(rest="above = 1\nbelow = 2"), "either `above` or `below`"),
        (alert(rest="above = nan"), "alert no. 1.above"),
        (alert(rest='above = "10 min"'), "a bare number"),
        (alert(rest="below = 0"), "can be below 0"),
        (alert(rest="above = 1\nchance = 30"), "such as 0.3"),
        (alert(quantity="speed"), 'add "speed" to `quantities`'),
        (alert(name="a/b"), "part of a topic"),
        (alert(name="unusual"), "built-in"),
        (alert() + alert(), "two alerts are named"),
        (group("r", "a", kind="route") + alert(detector="r"), "a route has only"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, complaint):
    with pytest.raises(UsageError, match=re.escape(complaint)):
        settings(tmp_path, text)
