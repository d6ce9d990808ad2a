"""The options that say where the centre's broker is, and how to be let in."""

import functools
import re
from collections.abc import Callable
from typing import Any

import click

from edgecast.errors import UsageError

_OPTIONS = {
    "url": click.option(
        "--url", required=True, metavar="URL", help="The broker: mqtt://, mqtts://, ws:// or wss://."
    ),
    "username": click.option("--username", metavar="NAME", help="A user that may read edgecast/#."),
    "password_file": click.option(
        "--password-file", metavar="FILE", help="A file whose first line is the password."
    ),
    "ask_password": click.option("--ask-password", is_flag=True, help="Ask for the password."),
    "ca_file": click.option(
        "--ca-file", metavar="FILE", help="The authority to trust, in place of the system's."
    ),
    "cert_file": click.option("--cert-file", metavar="FILE", help="A client certificate."),
    "key_file": click.option("--key-file", metavar="FILE", help="The client certificate's key."),
}


def broker_options(function: Callable[..., None]) -> Callable[..., None]:
    """Put below `@click.command()`. Passes on `endpoint: Endpoint`."""

    @functools.wraps(function)
    def gather(**arguments: Any) -> None:
        from edgecast.formats.endpoint import Endpoint
        from edgecast.mqtt.access import access_of

        given = {name: arguments.pop(name) for name in _OPTIONS}
        password = click.prompt("Password", hide_input=True, err=True) if given.pop("ask_password") else None
        try:
            endpoint = Endpoint(password=password, **given)
            access_of(endpoint)
        except (ValueError, UsageError) as error:
            raise UsageError(_in_options(str(error))) from None
        function(endpoint=endpoint, **arguments)

    command: Callable[..., None] = gather
    for option in reversed(_OPTIONS.values()):
        command = option(command)
    return command


def _in_options(complaint: str) -> str:
    """A config's keys, as options."""
    key = r"`(url|username|\w+_file)`|^(\w+_file)(?=:)"
    return re.sub(key, lambda found: "--" + (found[1] or found[2]).replace("_", "-"), complaint)
