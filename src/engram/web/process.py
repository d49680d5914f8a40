"""Runs an application on a port, for `engram ui` and `engram serve`."""

import signal
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from engram.core import limits
from engram.core.errors import InvalidInput


def run(app: ASGIApp, host: str, port: int, started: Callable[[str, int], None], options: str) -> None:
    """Returns after SIGTERM or Ctrl-C. `started` gets the address; `options` are those that choose another."""
    server = server_of(app)
    with listener(host, port, options) as listening:
        # uvicorn raises the signal again when it is done, which would end the process before the store is closed.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        started(*listening.getsockname()[:2])
        server.run([listening])


def server_of(app: ASGIApp, **config: Any) -> uvicorn.Server:
    quiet: dict[str, Any] = {"log_config": None, "access_log": False, "server_header": False, "ws": "none"}
    # httptools, which uvicorn prefers where it is installed, has no limit on headers.
    bounded: dict[str, Any] = {"http": "h11", "h11_max_incomplete_event_size": limits.HEADER_BYTES}
    return uvicorn.Server(uvicorn.Config(app, **quiet, **bounded, **config))


def listener(host: str, port: int, options: str, *, reuse_port: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        made = socket.create_server((host, port), family=family, reuse_port=reuse_port)
    except (OSError, TypeError, ValueError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise InvalidInput(f"Cannot listen on {host!r}, port {port}: {cause}. Choose another {options}.") from None
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets that it made
    return made
