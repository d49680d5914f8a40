"""The server's process: its socket, its start and its end."""

import logging
import signal
import threading
from collections.abc import Iterable
from ipaddress import ip_address

import uvicorn

from engram import __version__
from engram.api import Engram
from engram.backend import LocalBackend
from engram.serve.http import create_app
from engram.serve.http_records import log_as_json, tell
from engram.serve.listening import UVICORN, listening

_IDLE_CONNECTION_SECONDS = 75  # longer than clients and proxies keep theirs, so that they close first


def serve(memory: Engram, host: str, port: int, names: Iterable[str]) -> None:
    """Returns after SIGTERM or Ctrl-C, once the requests under way are answered."""
    config = uvicorn.Config(
        create_app(memory, [host, *names]),
        timeout_keep_alive=_IDLE_CONNECTION_SECONDS,
        timeout_graceful_shutdown=memory.settings.server.shutdown_seconds,
        **UVICORN,
    )
    server = uvicorn.Server(config)
    with listening(host, port) as listener:
        log_as_json()
        # uvicorn raises the signal again when it is done, which would end the process before the store is closed.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        assert isinstance(memory.backend, LocalBackend)
        threading.Thread(target=memory.backend.runtime.encoders.get, daemon=True).start()
        if mirror := memory.backend.runtime.mirror:
            mirror.drain_soon()
        _announce(memory, *listener.getsockname()[:2])
        server.run([listener])
    tell("stopped")


def _announce(memory: Engram, address: str, port: int) -> None:
    # Asked first, so that a server which has said that it listens outlives its database.
    is_closed = all(token.revoked_at for token in memory.tokens())
    tell("listening", url=f"http://{f'[{address}]' if ':' in address else address}:{port}", version=__version__)
    if not ip_address(address).is_loopback:
        tell("Traffic is not encrypted. Use a private network or a TLS proxy.", level=logging.WARNING)
    if is_closed:
        tell("No client can get in yet. Run `engram token create --agent NAME`.", level=logging.WARNING)
