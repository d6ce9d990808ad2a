"""A link's credentials: the password and the TLS context. Each attempt reads them, for renewals."""

import ssl
from pathlib import Path

from edgecast.errors import UsageError
from edgecast.formats.endpoint import Endpoint

_LONGEST_PASSWORD = 65535  # MQTT's limit


def access_of(endpoint: Endpoint) -> tuple[str | None, str | None, ssl.SSLContext | None]:
    """User, password and TLS context. Raises UsageError, naming the key and the file, if one is of no use."""
    address = endpoint.address
    path = endpoint.file("password_file")
    password = read_password(path, "password_file") if path else endpoint.password or address.password
    return endpoint.username or address.username, password, _tls(endpoint) if address.tls else None


def read_password(path: Path, key: str) -> str:
    """The file's first line. Errors name `key`, the setting that gave the path."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            password = file.readline(_LONGEST_PASSWORD // 4).rstrip("\n")
    except OSError as error:
        raise UsageError(f"{key}: {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{key}: {path} is not UTF-8 text") from None
    if not password.strip():
        raise UsageError(f"{key}: the first line of {path} is empty")
    return password


def _tls(endpoint: Endpoint) -> ssl.SSLContext:
    files = {key: endpoint.file(key) for key in ("ca_file", "cert_file", "key_file")}
    for key, path in files.items():
        try:
            if path:
                path.open("rb").close()
        except OSError as error:
            raise UsageError(f"{key}: {path}: {error.strerror}") from None
    authority, certificate, private_key = files.values()
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError:
        raise UsageError(f"ca_file: {authority} holds no PEM certificate") from None
    if certificate:
        try:
            context.load_cert_chain(certificate, private_key, password="")  # never prompt
        except OSError:
            raise UsageError(
                f"cert_file: {certificate} and {private_key or 'the key in it'} are not a PEM certificate "
                "and its unencrypted key"
            ) from None
    return context
