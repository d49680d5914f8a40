"""The resident process: one open store and one model, for every hook and MCP server."""

import hmac
import json
import os
import re
import secrets
import shutil
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import engram
from engram.api import Engram
from engram.clients.common.hooks import Moment
from engram.core import plain_files, wire
from engram.core.caller import Caller
from engram.core.errors import EngramError
from engram.core.settings_file import load_settings
from engram.core.times import system_clock
from engram.hooks import faults
from engram.hooks.events import Sender, parse
from engram.hooks.handler import Handler, without_retries
from engram.remote.resident import Status
from engram.remote.resident_link import GREETING_BYTES, WELCOME, Link, receive, send
from engram.resident.chores import Chores
from engram.runtime import every_operation

OPERATIONS = every_operation()
# Any user may take the port on a dead resident's card, so there the resident too must show what the card says.
_WELCOME = WELCOME if hasattr(socket, "AF_UNIX") else secrets.token_hex(16)
_LONGEST_ADDRESS = 100  # macOS allows 104 bytes
_TICK_SECONDS = 0.2
_CLIENT_SECONDS = 10
_WARMING_SECONDS = 0.8
_STORING_SECONDS = 0.25
_LEARNING_SECONDS = 0.5


class Resident:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._installed = _installed()
        self._memory = Engram(store=link.store, project=None, settings=without_retries(load_settings()))
        self._opened = _identity(link.store)
        self._handler = Handler(self._memory, lambda agent, is_declared: self._chores.learn_soon(agent, is_declared))
        self._chores: Chores = Chores(self._memory, self._handler)
        self._started_at = system_clock()
        self._used_at = time.monotonic()
        self._is_leaving = False

    def serve(self) -> None:
        """Returns when idle, stopped or out of date, after finishing the requests that it has taken."""
        signal.signal(signal.SIGTERM, lambda *_: self._leave())
        self._chores.start()
        talks: list[threading.Thread] = []
        with _listening(self._link) as (listener, key):
            listener.settimeout(_TICK_SECONDS)
            while not self._is_leaving:
                talks = [each for each in talks if each.is_alive()]
                try:
                    connection, _ = listener.accept()
                except TimeoutError:
                    if (not talks and self._is_idle()) or not _is_published(self._link, key):
                        self._leave()
                else:
                    talks.append(threading.Thread(target=self._converse, args=[connection, key], daemon=True))
                    talks[-1].start()
        for each in talks:
            each.join()
        self._chores.stop()
        self._memory.close()

    def _leave(self) -> None:
        self._is_leaving = True

    def _is_idle(self) -> bool:
        return time.monotonic() - self._used_at > self._memory.settings.resident.idle_seconds

    def _converse(self, connection: socket.socket, key: str) -> None:
        with connection, suppress(OSError, ValueError, LookupError, TypeError):
            connection.settimeout(_CLIENT_SECONDS)
            greeting = json.loads(receive(connection, GREETING_BYTES))
            if hmac.compare_digest(greeting["key"], key) and self._welcomes(greeting):
                send(connection, _WELCOME.encode())
                send(connection, self._answer(greeting, receive(connection)))

    def _welcomes(self, greeting: dict[str, Any]) -> bool:
        topic, version = greeting["topic"], greeting["version"]
        if topic in ("status", "stop"):
            return not self._is_leaving
        is_current = (self._installed, self._opened) == (_installed(), _identity(self._link.store))
        if not is_current or _numbers(version) > _numbers(engram.__version__):
            self._leave()
        # An older client is served, since it may be an MCP server that was running during the upgrade.
        is_able = self._chores.is_warm.wait(_WARMING_SECONDS) if topic == "hook" else greeting["name"] in OPERATIONS
        return is_able and not self._is_leaving

    def _answer(self, greeting: dict[str, Any], body: bytes) -> bytes:
        if greeting["topic"] == "stop":
            self._leave()
            return b""
        if greeting["topic"] == "status":
            status = Status(os.getpid(), engram.__version__, self._started_at, self._chores.model)
            return json.dumps(wire.to_json(status)).encode()
        try:
            if greeting["topic"] == "hook":
                return self._hook(Sender(*greeting["sender"]), greeting["at"], body)
            return json.dumps(self._operation(greeting["name"], body)).encode()
        finally:
            self._used_at = time.monotonic()

    def _hook(self, sender: Sender, at: float, body: bytes) -> bytes:
        """The event goes through the spool, so a locked store delays nothing and a crash loses nothing."""
        try:
            if not (event := parse(body, sender, at)):
                return b""
            if spooled := self._handler.keep(event):
                self._chores.store_soon()
            if event.moment in (Moment.START, Moment.REPLY):
                self._chores.wait_until_learned(_LEARNING_SECONDS, is_reply=event.moment is Moment.REPLY)
            answer = self._handler.answer(event)
            self._chores.verify_soon(event.sender)
            if spooled:
                self._chores.wait_until_stored(spooled, _STORING_SECONDS)
        except Exception as error:  # noqa: BLE001
            faults.note(sender.client, error)
            return b""
        return answer

    def _operation(self, name: str, body: bytes) -> dict[str, Any]:
        try:
            request, operation = json.loads(body), OPERATIONS[name]
            caller, now = wire.from_json(request["caller"], Caller), wire.from_json(request["now"], datetime)
            arguments = wire.fields_from_json(request["arguments"], operation)
            return {"result": wire.to_json(self._memory.backend.run(operation, caller, now, arguments))}
        except EngramError as error:
            return wire.error_to_json(error)
        except Exception as error:  # noqa: BLE001
            faults.note("resident", error)
            return wire.error_to_json(EngramError(f"`{name}` failed with {type(error).__name__}. Run `engram doctor`."))


@contextmanager
def _listening(link: Link) -> Iterator[tuple[socket.socket, str]]:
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
        card = {"pid": os.getpid(), "address": listener.getsockname(), "key": key, "welcome": _WELCOME}
        plain_files.write_private(link.card, json.dumps(card).encode())
        cleanup.callback(_withdraw, link, key)
        plain_files.remove(link.starting)
        yield listener, key


def _is_published(link: Link, key: str) -> bool:
    """Not if the folder was deleted, after which another resident may have started."""
    return key.encode() in plain_files.read(link.card)


def _withdraw(link: Link, key: str) -> None:
    if _is_published(link, key):
        plain_files.remove(link.card)


def _socket_path(link: Link, cleanup: ExitStack) -> Path:
    path = Path(link.folder, "socket")
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        return path
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_ADDRESS - len("/engram-12345678/socket")
    folder = tempfile.mkdtemp(prefix="engram-", dir=None if is_short else "/tmp")
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder, "socket")


def _installed() -> tuple[str, str]:
    """Changes with the settings, and with any installation of the package, since that writes each file anew."""
    return plain_files.stamp(plain_files.settings_file()), plain_files.stamp(engram.__file__)


def _identity(store: str) -> int | None:
    """Changes when a store's file is deleted or replaced."""
    try:
        return Path(store).stat().st_ino
    except OSError:
        return None


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
