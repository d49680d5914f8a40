"""Runs an application on a port, for `engram ui` and `engram serve`."""

import signal
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from engram.core import limits
from engram.core.errors import InvalidInput


def run(app: ASGIApp, host: str, port: int, started: Callable[[str, int], None], options: str, **config: Any) -> None:
    """Returns after SIGTERM or Ctrl-C. `started` gets the address; `options` are those that choose another."""
    quiet: dict[str, Any] = {"log_config": None, "access_log": False, "server_header": False, "ws": "none"}
    # httptools, which uvicorn prefers where it is installed, has no limit on headers.
    bounded: dict[str, Any] = {"http": "h11", "h11_max_incomplete_event_size": limits.HEADER_BYTES}
    server = uvicorn.Server(uvicorn.Config(app, **quiet, **bounded, **config))
    with _listener(host, port, options) as listener:
        # uvicorn raises the signal again when it is done, which would end the process before the store is closed.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        started(*listener.getsockname()[:2])
        server.run([listener])


def _listener(host: str, port: int, options: str) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError, ValueError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise InvalidInput(f"Cannot listen on {host!r}, port {port}: {cause}. Choose another {options}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets that it made
    return listener
