"""Where the page listens, and who may read it."""

import hmac
import re
import socket
from dataclasses import dataclass, field
from hashlib import sha256
from ipaddress import ip_address
from pathlib import Path

from edgecast.errors import EdgecastError, UsageError
from edgecast.mqtt.access import read_password

_ADDRESS = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::([0-9]{1,5}))?", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    port: int = 8080  # 0 takes a free one
    password: str | None = field(default=None, repr=False)
    behind_proxy: bool = False

    def __post_init__(self) -> None:
        if not self.admits_host(f"[{self.host}]" if ":" in self.host else self.host):
            raise UsageError(
                f"--listen: {self.host} is not loopback, so anyone could read the page. Give "
                "--page-password-file, or --behind-proxy if a proxy decides who may"
            )

    def admits_host(self, header: str) -> bool:
        """Another site can point its own name at loopback, and so read a page that has no password."""
        found = _ADDRESS.fullmatch(header)
        return bool(self.password or self.behind_proxy or (found and _is_loopback(found[1] or found[2])))

    def admits_password(self, given: str) -> bool:
        if not self.password:
            return True
        # As digests, so that the time does not tell the length either.
        return hmac.compare_digest(*(sha256(text.encode()).digest() for text in (given, self.password)))

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            raise EdgecastError(f"cannot listen on {self.host}, port {self.port}: {error.strerror}") from None


def access_from(listen: str, password_file: Path | None, behind_proxy: bool) -> Access:
    """From the command's options."""
    found = _ADDRESS.fullmatch(listen)
    if not found or not found[3] or int(found[3]) > 65535:
        raise UsageError(f"--listen: {listen!r} is not HOST:PORT, as in 127.0.0.1:8080 or [::1]:8080")
    password = read_password(password_file, "--page-password-file") if password_file else None
    return Access(found[1] or found[2], int(found[3]), password, behind_proxy)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
