import pytest

from edgecast.lab.pages import render
from edgecast.lab.pages.figures import embed, figure
from tests.support.browser import view

AWKWARD = '<script>x</script> "$a_{$" & 北'


@pytest.fixture
def page(tmp_path, monkeypatch):
    (tmp_path / "sample_pages").mkdir()
    (tmp_path / "sample_pages" / "__init__.py").touch()
    (tmp_path / "sample_pages" / "page.html").write_text(
        '{% extends "shell.html" %}{% block title %}{{ name }}{% endblock %}{% block content %}{{ plot }}'
        "<table><tr><td>{{ 1234.56|number }}<td>{{ none|number }}</table>{% endblock %}"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with figure(2) as drawn:
        drawn.subplots().set_title(AWKWARD)
        plot = embed(drawn, AWKWARD)
    path = tmp_path / "page.html"
    path.write_text(render("sample_pages", "page.html", name=AWKWARD, plot=plot), encoding="utf-8")
    return path


@pytest.mark.filterwarnings("error::UserWarning")  # such as a missing glyph
def test_users_text_stays_text_in_title_caption_and_figure(page):
    seen = view(page, width=400)
    assert [seen.title] == seen.headings == seen.images == [AWKWARD]
    assert "script" not in seen.tags
    assert seen.tables == [[["1,234.6", "–"]]]


def test_the_browser_check_notices_a_broken_image(tmp_path):
    (tmp_path / "page.html").write_text('<img alt="lost" src="data:image/svg+xml,nonsense">')
    with pytest.raises(AssertionError, match="lost"):
        view(tmp_path / "page.html")
