"""The socket that a server listens on."""

import socket
from typing import Any

from engram.core import limits
from engram.core.errors import InvalidInput

UVICORN: dict[str, Any] = {
    "log_config": None,
    "access_log": False,
    "server_header": False,
    "ws": "none",
    "http": "h11",  # httptools, which uvicorn prefers where it is installed, has no such limit
    "h11_max_incomplete_event_size": limits.HEADER_BYTES,
}
"""What both servers run with."""


def listening(host: str, port: int, options: str = "--host or --port") -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError, ValueError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise InvalidInput(f"Cannot listen on {host!r}, port {port}: {cause}. Choose another {options}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets that it made
    return listener
