"""The [broker] and [centre] tables of the config: where a broker is, and how to be let in."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Meta

from edgecast.errors import UsageError

CREDENTIAL = "credential:"
FILE_KEYS = ("password_file", "ca_file", "cert_file", "key_file")
_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}


class Address(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str  # of a WebSocket, with its query
    username: str | None
    password: str | None

    @property
    def tls(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    @property
    def websocket(self) -> bool:
        return self.scheme in ("ws", "wss")

    def __repr__(self) -> str:
        """Without the user, password and path, any of which may be secret."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"


def parse_url(url: str) -> Address:
    """Raises ValueError, whose text never repeats the URL."""
    try:
        parts = urlsplit(url.strip())
        host, port = parts.hostname or "", parts.port
        host.encode("idna")
    except ValueError:
        raise ValueError("`url` has a malformed host or port") from None
    if parts.scheme not in _PORTS:
        raise ValueError("`url` must begin with mqtt://, mqtts://, ws:// or wss://")
    if not host or port == 0 or " " in host or not host.isprintable():
        raise ValueError("`url` has a malformed host or port")
    path = parts.path + (f"?{parts.query}" if parts.query else "")
    if parts.fragment or "@" in path or (parts.scheme.startswith("mqtt") and path.strip("/")):
        raise ValueError("`url` has something after the port; a password belongs in `password_file`")
    username, password = (unquote(part) if part else None for part in (parts.username, parts.password))
    return Address(parts.scheme, host, port or _PORTS[parts.scheme], path or "/mqtt", username, password)


class Endpoint(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str = "mqtt://127.0.0.1:1883"
    username: str | None = None
    password: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    client_id: Annotated[str, Meta(min_length=1, max_length=256)] | None = None
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    keepalive: Annotated[int, Meta(ge=5, le=3600)] = 60

    def __post_init__(self) -> None:
        address = self.address
        if not address.tls and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("certificates are given, but `url` is not mqtts:// or wss://")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs `cert_file`")
        passwords = [given for given in (self.password, self.password_file, address.password) if given]
        if len(passwords) > 1:
            raise ValueError("the password is given twice")
        if passwords and not (self.username or address.username):
            raise ValueError("a password needs a `username`")

    @property
    def address(self) -> Address:
        return parse_url(self.url)

    def __repr__(self) -> str:
        return f"Endpoint({self.address})"

    def resolved(self, resolve: Callable[[str], str]) -> "Endpoint":
        """With its file names made absolute."""
        files = {
            key: resolve(name)
            for key in FILE_KEYS
            if (name := getattr(self, key)) and not name.startswith(CREDENTIAL)
        }
        return msgspec.structs.replace(self, **files)

    def file(self, key: str) -> Path | None:
        """The file under one of FILE_KEYS. `credential:NAME` is the one that systemd passes as NAME."""
        name: str | None = getattr(self, key)
        if not name:
            return None
        if not name.startswith(CREDENTIAL):
            return Path(name)
        folder = os.environ.get("CREDENTIALS_DIRECTORY")
        if not folder:
            raise UsageError(f"{key}: {name} needs systemd's LoadCredential, or CREDENTIALS_DIRECTORY set")
        return Path(folder, name.removeprefix(CREDENTIAL))
