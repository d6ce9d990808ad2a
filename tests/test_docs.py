"""The manual stays in step with the code, and its links lead somewhere."""

import re
import runpy
from urllib.parse import unquote

import pytest

from edgecast.cli import COMMANDS, cli
from tests.support.command import ROOT

REFERENCE = runpy.run_path(str(ROOT / "tools" / "write_reference.py"))
AGAIN = "run `python tools/write_reference.py`"
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("[!.]*/README.md")]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ +(.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.strip().lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    found = re.findall(r'\]\(([^)\s]+)|^\[[^]]+\]: +(\S+)|(?:src|href)="([^"]+)"', text, re.MULTILINE)
    for link in map("".join, found):
        if not re.match(r"[a-z]+:", link):
            place, _, anchor = unquote(link).partition("#")
            target = page.parent / place if place else page
            if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
                yield link


def test_the_command_reference_is_current():
    assert (ROOT / "docs" / "cli.md").read_text("utf-8") == REFERENCE["commands"](), AGAIN


def test_the_schemas_are_current():
    committed = {f"schemas/{path.name}": path.read_text("utf-8") for path in ROOT.glob("docs/schemas/*")}
    assert committed == REFERENCE["schemas"](), AGAIN


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_has_help(name):
    command = cli.get_command(None, name)
    assert command.help
    assert not [one.name for one in command.params if one.param_type_name == "option" and not one.help]


@pytest.mark.parametrize("page", sorted(set(PAGES)), ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    assert not list(broken_links(page))


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# The `x`: y\n[a](a.md#the-x-y) [`b`](b.md) ![c](c.png) [d](#d) [e](https://e) `[f](f)`\n"
    )
    assert list(broken_links(page)) == ["b.md", "c.png", "#d"]
