"""The resident's socket, which only its owner can use."""

import json
import os
import secrets
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from engram.domain import plain_files
from engram.remote.resident_link import Link

_LONGEST_ADDRESS = 100  # macOS allows 104 bytes


@contextmanager
def listening(link: Link) -> Iterator[tuple[socket.socket, str]]:
    """The socket and the key that clients must show. Both are on the card for as long as this lasts."""
    with ExitStack() as cleanup:
        if hasattr(socket, "AF_UNIX"):
            path = _socket_path(link, cleanup)
            path.unlink(missing_ok=True)
            listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(path))
            cleanup.callback(path.unlink, missing_ok=True)
            path.chmod(0o600)
            listener.listen(socket.SOMAXCONN)
        else:
            listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        key = secrets.token_hex(16)
        card = {"pid": os.getpid(), "address": listener.getsockname(), "key": key}
        plain_files.write_private(link.card, json.dumps(card).encode())
        cleanup.callback(_withdraw, link, key)
        plain_files.remove(link.starting)
        yield listener, key


def is_published(link: Link, key: str) -> bool:
    """Not if the folder was deleted, after which another resident may have started."""
    return key.encode() in plain_files.read(link.card)


def _withdraw(link: Link, key: str) -> None:
    if is_published(link, key):
        plain_files.remove(link.card)


def _socket_path(link: Link, cleanup: ExitStack) -> Path:
    path = Path(link.folder, "socket")
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        return path
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_ADDRESS - len("/engram-12345678/socket")
    folder = tempfile.mkdtemp(prefix="engram-", dir=None if is_short else "/tmp")
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder, "socket")
