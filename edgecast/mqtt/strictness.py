"""Certificates that Python accepts up to 3.12, and refuses from 3.13 on, where it holds them to RFC 5280."""

import socket
import ssl

from edgecast.errors import UsageError
from edgecast.formats.endpoint import Endpoint

MEND = 'see "Certificates from elsewhere" in docs/troubleshooting.md'
STRICT_CODES = range(78, 95)  # OpenSSL's X509_V_ERR_* for these rules
_TIMEOUT = 10
# As DER spells them.
_NEEDED = {
    "key usage": bytes.fromhex("0603551d0f"),
    "critical basic constraints": bytes.fromhex("0603551d130101ff"),
    "subject key identifier": bytes.fromhex("0603551d0e"),
}


def is_strict() -> bool:
    return bool(ssl.create_default_context().verify_flags & ssl.VERIFY_X509_STRICT)


def strictness_warning(name: str, endpoint: Endpoint | None, connect: bool = False) -> str | None:
    """From `ca_file` alone, or with `connect` from the broker's whole chain, if that can be reached."""
    if endpoint is None or not endpoint.address.tls or not (connect or endpoint.ca_file):
        return None
    try:
        context = ssl.create_default_context(cafile=endpoint.file("ca_file"))
    except (UsageError, OSError):  # `access_of` explains these
        return None
    flaw = _flaw_in_authorities(context) if endpoint.ca_file else None
    if connect:
        flaw = _flaw_in_chain(context, endpoint, flaw)
    who = "this Python refuses" if is_strict() else "Python 3.13 and later, as in trixie, will refuse"
    return flaw and f"{who} the {name}'s certificate ({flaw}); {MEND}"


def _flaw_in_authorities(context: ssl.SSLContext) -> str | None:
    """Of several, any may be the one in use."""
    lacks = [
        [name for name, spelling in _NEEDED.items() if spelling not in authority]
        for authority in context.get_ca_certs(binary_form=True)
    ]
    return f"the authority in ca_file has no {' and no '.join(lacks[0])}" if lacks and all(lacks) else None


def _flaw_in_chain(context: ssl.SSLContext, endpoint: Endpoint, otherwise: str | None) -> str | None:
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    address = endpoint.address
    try:
        with socket.create_connection((address.host, address.port), _TIMEOUT) as plain:
            context.wrap_socket(plain, server_hostname=address.host).close()
    except ssl.SSLCertVerificationError as error:
        return error.verify_message if error.verify_code in STRICT_CODES else otherwise
    except OSError:
        return otherwise
    return None
