"""Write the parts of the manual that come from the code: docs/cli.md and docs/schemas/.

python tools/write_reference.py
"""

import inspect
import json
import re
from pathlib import Path

import click
import msgspec

from edgecast.cli import COMMANDS, cli
from edgecast.engine.records import QUANTITIES
from edgecast.formats.alert_message import AlertMessage
from edgecast.formats.corrections import CorrectionsMessage
from edgecast.formats.payloads import ForecastMessage, ReadingMessage
from edgecast.formats.status import Status

DOCS = Path(__file__).resolve().parents[1] / "docs"
HEAD = """\
# Commands

<!-- Written by tools/write_reference.py from the commands' help. -->

Every command takes `--help`. Results go to stdout, and other messages go to stderr. The exit status is 0 for
success, 1 for a failure, and 2 for a wrong option or config.
"""
# Options that all of these commands have are listed once, under the title.
SHARED = {
    "Site options": ("replay", "train", "compare"),
    "File options": ("replay", "train", "compare", "import"),
    "Broker options": ("watch", "centre", "push"),
    "Unit options": ("check", "status", "import", "backup", "rename", "forget"),
}


def schemas() -> dict[str, str]:
    def one_of(name: str) -> dict[str, object]:
        return {"required": [name], "properties": {name: {"type": "number"}}}

    messages = {
        "reading": (ReadingMessage, {"anyOf": [one_of(name) for name in QUANTITIES]}),  # no type can say this
        "forecast": (ForecastMessage, {}),
        "alert": (AlertMessage, {}),
        "corrections": (CorrectionsMessage, {}),
        "status": (Status, {}),
    }
    texts = {}
    for name, (message, further) in messages.items():
        parts = msgspec.json.schema(message)["$defs"]
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **parts.pop(message.__name__)}
        schema |= further | ({"$defs": parts} if parts else {})
        texts[f"schemas/{name}.json"] = json.dumps(schema, indent=2) + "\n"
    return texts


def commands() -> str:
    top = click.Context(cli, info_name="edgecast")
    contexts = {name: click.Context(cli.get_command(top, name), top, name) for name in COMMANDS}
    options = {name: _options(context) for name, context in contexts.items()}
    shared = {
        title: [row for row in options[names[0]] if all(row in options[name] for name in names)]
        for title, names in SHARED.items()
    }
    shared["Site options"] = [row for row in shared["Site options"] if row not in shared["File options"]]
    lines = [HEAD]
    for name, context in contexts.items():
        arguments = context.command.collect_usage_pieces(context)[1:]
        prose = inspect.cleandoc(context.command.help or "").split("\b\n")[0]  # without the examples
        titles = [title for title, names in SHARED.items() if name in names]
        lines += [f"## {name}\n"]
        lines += [f"`edgecast {name} {' '.join(arguments)}`\n"] if arguments else []
        lines += [prose.strip() + "\n"]
        lines += [row for row in options[name] if not any(row in shared[title] for title in titles)]
        lines += [f"- [{title}](#{title.lower().replace(' ', '-')})" for title in titles] + [""]
    for title, rows in shared.items():
        lines += [f"## {title}\n", *rows, ""]
    return "\n".join(lines)


def _options(context: click.Context) -> list[str]:
    records = (
        one.get_help_record(context) for one in context.command.params if isinstance(one, click.Option)
    )
    return [_row(*record) for record in records if record]


def _row(flags: str, text: str) -> str:
    """Click's notes in brackets, such as [default: 8; 0<=x<=21], are put as a person would write them."""
    text, notes = re.fullmatch(r"(.*?)(?: \[([^][]*)\])?", " ".join(text.split())).groups("")
    for note in notes.split("; "):
        if limits := re.fullmatch(r"(.*)<=x<=(.*?)(?:\.0)?", note):
            text += f" Range: {limits[1]}\N{EN DASH}{limits[2]}."
        elif note and not re.fullmatch(r"x>(0|=1)", note):
            text += f" {note[0].upper()}{note[1:]}.".replace("X>=", "Minimum: ")
    return f"- `{re.sub('(INTEGER|FLOAT) RANGE', 'N', flags)}`: {text}"


if __name__ == "__main__":
    for place, text in schemas().items():
        (DOCS / place).write_text(text, "utf-8")
    (DOCS / "cli.md").write_text(commands(), "utf-8")
