"""Self-contained HTML pages, with one shell and one style. Whatever a template is given stays text."""

from importlib.metadata import version
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from edgecast.text import counted, duration, number


def render(package: str, template: str, **values: Any) -> str:
    """Fill a template that lies in the package's folder and extends "shell.html"."""
    loader = ChoiceLoader([PackageLoader(name, ".") for name in (package, __name__)])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(counted=counted, duration=duration, number=number)
    return environment.get_template(template).render(version=version("edgecast"), **values)
