"""The `edgecast` command. Each subcommand is the `command` of its own module, imported when called."""

import os
from importlib import import_module
from typing import Any

import click

from edgecast import __version__
from edgecast.errors import EdgecastError

COMMANDS = {
    "demo": "Play real counts through a broker and the daemon.",
    "run": "Run the daemon.",
    "replay": "Run the engine offline on files and score it.",
    "train": "Fit the trees to your own roads.",
    "compare": "Set the published methods side by side.",
    "check": "Validate a config; with --listen, explain what arrives.",
    "status": "Show how this unit is doing.",
    "watch": "Show every unit on a broker, live.",
    "centre": "Keep a copy of every unit's log, and serve the fleet's page.",
    "push": "Send a site plan to the units that match.",
    "report": "Write this unit's HTML report.",
    "import": "Take exports or a backup into this unit.",
    "backup": "Copy this unit's database to one file.",
    "rename": "Carry a detector's history to a new name.",
    "forget": "Drop what was learned of a detector.",
}
EXTRA_OF_MODULE = {
    "amqtt": "demo",
    **dict.fromkeys(["flask", "prometheus_client", "waitress", "werkzeug"], "centre"),
    **dict.fromkeys(["dask", "distributed"], "cluster"),
    **dict.fromkeys(["pyarrow", "python_calamine"], "files"),
    **dict.fromkeys(["jinja2", "markupsafe", "matplotlib"], "lab"),
    **dict.fromkeys(["joblib", "lightgbm", "scipy", "sklearn", "statsmodels"], "lab"),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"edgecast.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EdgecastError as error:
            failure = click.ClickException(str(error))
            failure.exit_code = error.exit_status  # type: ignore[misc]
            raise failure from error
        except ModuleNotFoundError as error:
            extra = EXTRA_OF_MODULE.get((error.name or "").partition(".")[0])
            if extra is None:
                raise
            raise click.ClickException(
                f"this needs {error.name}, from the '{extra}' extra: "
                f"run `pip install '.[{extra}]'` in the edgecast folder"
            ) from error
        except MemoryError as error:
            raise click.ClickException(
                "there is not enough memory; take fewer detectors or horizons at a time, or allow more"
            ) from error
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe leaves
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Short-term traffic forecasts on roadside units."""


def main() -> None:
    # The matrices are small, so further BLAS threads only cost memory and time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    cli(prog_name="edgecast")
