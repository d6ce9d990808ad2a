"""Write the parts of the manual that come from the code: docs/cli.md and docs/schemas/.

python tools/write_reference.py
"""

import inspect
import json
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

<!-- Written by tools/write_reference.py. Change the commands' help, and run it again. -->

`edgecast --version` prints the version, and every command takes `--help`. Results go to stdout; progress and
logs go to stderr. The exit status is 0 when done, 1 on a failure and 2 for bad usage or a bad config.
"""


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
    readers = [
        name for name, context in contexts.items() if any(p.name == "files" for p in context.command.params)
    ]
    shared = [row for row in options[readers[0]] if all(row in options[name] for name in readers)]
    lines = [HEAD]
    for name, context in contexts.items():
        usage = " ".join(["edgecast", name, *context.command.collect_usage_pieces(context)])
        prose, *examples = inspect.cleandoc(context.command.help or "").split("\b\n")
        lines += [f"## {name}\n", f"`{usage}`\n", prose.strip() + "\n"]
        lines += [f"```\n{example.strip()}\n```\n" for example in examples]
        lines += _table([row for row in options[name] if name not in readers or row not in shared])
        lines += ["It also takes the [file options](#file-options).\n"] if name in readers else []
    lines += ["## File options\n", f"For {', '.join(f'`{name}`' for name in readers)}.\n", *_table(shared)]
    return "\n".join(lines)


def _options(context: click.Context) -> list[tuple[str, str]]:
    records = (
        one.get_help_record(context) for one in context.command.params if isinstance(one, click.Option)
    )
    return [record for record in records if record]


def _table(options: list[tuple[str, str]]) -> list[str]:
    rows = [(f"`{flags}`", " ".join(text.split())) for flags, text in options]
    cells = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows]
    return ["| Option | Meaning |", "|---|---|", *(f"| {row} |" for row in cells), ""] if rows else []


if __name__ == "__main__":
    for place, text in schemas().items():
        (DOCS / place).write_text(text, "utf-8")
    (DOCS / "cli.md").write_text(commands(), "utf-8")
