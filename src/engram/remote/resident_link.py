"""Finding, starting and talking to a store's resident process. Hooks import this, so it loads next to nothing.

The resident publishes a card that only its owner can read, with its address and a key. A client greets it and sends
its request only once welcomed, so a request that was turned away is known not to have run.
"""

import _socket  # `socket` takes a fifth of a hook's time to import
import json
import os
import sys
import time
import zlib

from engram import __version__
from engram.core import credentials, plain_files

WELCOME = "welcome"
GREETING_BYTES = 1 << 16
_LENGTH_BYTES = 8
_START_SECONDS = 10
# Each request brings its own; the resident must not take them from whichever client happened to start it.
_PER_REQUEST = ("TZ", "ENGRAM_AGENT", "ENGRAM_STORE")
# As an orphan it survives a client that ends its whole tree of processes. A bare fork would be unsafe on macOS.
_ORPHANING = ("-I", "-S", "-c", "import os, sys; os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)")


class Absent(OSError):
    """No resident took the request, so it has not run."""


def is_allowed() -> bool:
    return os.environ.get("ENGRAM_RESIDENT") != "0"


def send(connection: _socket.socket, message: bytes) -> None:
    connection.sendall(len(message).to_bytes(_LENGTH_BYTES) + message)


def receive(connection: _socket.socket, most: int = sys.maxsize) -> bytes:
    if (length := int.from_bytes(_exactly(connection, _LENGTH_BYTES))) > most:
        raise ConnectionError("the message is too long")
    return _exactly(connection, length)


def _exactly(connection: _socket.socket, length: int) -> bytes:
    received = bytearray()
    while len(received) < length:
        if not (chunk := connection.recv(min(length - len(received), 1 << 20))):
            raise ConnectionError("the connection was closed")
        received += chunk
    return bytes(received)


def _run_folder(*parts: str | None) -> str:
    name = os.fsencode("\0".join(filter(None, parts)))
    return os.path.join(plain_files.data_folder(), "run", f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}")


class Link:
    """One store's resident, whether or not it is running."""

    def __init__(self, store: str) -> None:
        self.store = store if "://" in store else os.path.realpath(os.path.expanduser(store))
        self.token = credentials.token_for(self.store)
        # A resident acts with one token, so each token has its own. What is spooled outlasts a change of token.
        self.folder = _run_folder(self.store, self.token)
        agent = credentials.agent_in(self.token) or credentials.usual_agent(None)
        self.agent_folder = _run_folder(self.store, agent) if credentials.is_server(store) else self.folder
        self.card = os.path.join(self.folder, "resident.json")
        self.lock = os.path.join(self.folder, "resident.lock")
        self.starting = os.path.join(self.folder, "starting")
        """Exists from a start until the card is out. After a failed start it holds the cause."""

    def ask(self, topic: str, body: bytes, seconds: float | None, patience: float = 2, **details: object) -> bytes:
        """The answer, or `Absent`. After any other `OSError` the request may have run.

        It waits `patience` seconds to be welcomed, and `seconds` for the answer.
        """
        connection = self._welcomed({"topic": topic, "version": __version__, **details}, patience)
        try:
            connection.settimeout(seconds)
            send(connection, body)
            return receive(connection)
        finally:
            connection.close()

    def _welcomed(self, greeting: dict[str, object], seconds: float) -> _socket.socket:
        connection = None
        try:
            card = json.loads(plain_files.read(self.card))
            address = card["address"]
            connection = _socket.socket(_socket.AF_UNIX if isinstance(address, str) else _socket.AF_INET)
            connection.settimeout(seconds)
            connection.connect(address if isinstance(address, str) else tuple(address))
            send(connection, json.dumps({**greeting, "key": card["key"]}).encode())
            if receive(connection, GREETING_BYTES) == card.get("welcome", WELCOME).encode():
                return connection
        except (OSError, ValueError, LookupError, TypeError):
            pass
        if connection:
            connection.close()
        raise Absent("no resident process answers")

    def start(self) -> None:
        """Start the resident without waiting for it, unless someone has just done so."""
        if not is_allowed() or self._started_lately():
            return
        import subprocess
        import threading

        environment = {name: value for name, value in os.environ.items() if name not in _PER_REQUEST}
        if environment.get("ENGRAM_HOME"):
            environment["ENGRAM_HOME"] = plain_files.data_folder()
        launcher = [sys.executable, *_ORPHANING] if hasattr(os, "posix_spawn") else []
        try:
            plain_files.write_private(self.starting, b"")
            process = subprocess.Popen(
                [*launcher, sys.executable, "-P", "-m", "engram.resident.start"],
                env={**environment, "ENGRAM_STORE": self.store},  # a URL may hold a password, and `ps` shows arguments
                cwd=os.path.abspath(os.sep),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError:
            return  # everything works without it
        threading.Thread(target=process.wait, daemon=True).start()

    def wait_for_start(self) -> None:
        while self._started_lately() and not plain_files.read(self.starting):
            time.sleep(0.02)

    def _started_lately(self) -> bool:
        try:
            return abs(time.time() - os.stat(self.starting).st_mtime) < _START_SECONDS
        except OSError:
            return False
