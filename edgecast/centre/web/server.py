"""The web server. Its threads end with the process, and leave the main one to the collector."""

import logging
import socket
import threading

from waitress.server import create_server

from edgecast.centre.collector import Collector
from edgecast.centre.web.access import Access
from edgecast.centre.web.app import create_app


def serve(collector: Collector, access: Access, listener: socket.socket) -> str:
    """Returns the page's address at once. `listener` is from `access.listen()`."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of every request that waits
    server = create_server(
        create_app(collector, access),
        sockets=[listener],
        threads=3,
        ident="edgecast",
        connection_limit=500,
        channel_timeout=30,
        asyncore_use_poll=True,
        max_request_header_size=32768,
        max_request_body_size=32768,
    )
    threading.Thread(target=server.run, name="web", daemon=True).start()
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"
