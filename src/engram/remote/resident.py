"""Running operations in the resident process, so that many clients share one copy of the model."""

import json
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from engram.core import wire
from engram.core.caller import Caller
from engram.core.errors import EngramError, StoreUnavailable
from engram.core.settings import Settings
from engram.remote.local import open_local
from engram.remote.resident_link import Absent, Link, is_allowed
from engram.runtime import READS, LocalBackend, Operation

_ANSWER_SECONDS = 300
_STOP_SECONDS = 15
_LEAVING_SECONDS = 2


@dataclass(frozen=True)
class Status:
    pid: int
    version: str
    started_at: datetime
    model: str | None
    """The encoder that it has loaded; None while it searches by keyword."""


class ResidentBackend:
    """Starts the resident on demand. Where that fails or is turned off, operations run in this process."""

    def __init__(self, store: str, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._link = Link(store)
        self._local: LocalBackend | None = None
        self._opening = threading.Lock()

    def run(self, operation: Operation, caller: Caller, now: datetime | None, arguments: Mapping[str, Any]) -> Any:
        name = operation.__name__
        if is_allowed():
            try:
                answer = self._ask(name, {"caller": caller, "now": now, "arguments": arguments})
            except Absent:
                pass
            except OSError:
                if name not in READS:
                    raise StoreUnavailable(
                        f"The resident process did not answer, so `{name}` may or may not have taken effect. "
                        "Check before trying again."
                    ) from None
            else:
                if "error" in answer:
                    raise wire.error_from_json(answer)
                return wire.from_json(answer["result"], wire.hints_of(operation)["return"])
        return self._opened().run(operation, caller, now, arguments)

    def close(self) -> None:
        if self._local:
            self._local.close()

    def _ask(self, name: str, request: dict[str, Any]) -> Any:
        body = json.dumps(wire.to_json(request)).encode()
        try:
            return json.loads(self._link.ask("operation", body, _ANSWER_SECONDS, name=name))
        except Absent:
            self._link.start()
            self._link.wait_for_start()
            return json.loads(self._link.ask("operation", body, _ANSWER_SECONDS, name=name))

    def _opened(self) -> LocalBackend:
        with self._opening:
            self._local = self._local or open_local(self._store, self._settings)
            return self._local


def status(store: str) -> Status | None:
    """The store's resident, if one answers. It starts none."""
    try:
        found: Status = wire.from_json(json.loads(Link(store).ask("status", b"", 2)), Status)
    except OSError:
        return None
    return found


def silent_pid(store: str) -> int | None:
    """For when `status` gets no answer: the resident that holds the store's lock all the same."""
    link = Link(store)
    try:
        pid = int(json.loads(Path(link.card).read_bytes())["pid"])
        return None if _is_gone(link, _LEAVING_SECONDS) else pid
    except (OSError, ValueError, LookupError, TypeError):
        return None


def stop(store: str) -> bool:
    """End the store's resident once it has finished what it is doing. False if none was running."""
    link = Link(store)
    link.wait_for_start()
    try:
        link.ask("stop", b"", 2)
        answered = True
    except OSError:
        answered = False
    if Path(link.lock).exists() and not _is_gone(link, _STOP_SECONDS):
        raise EngramError(f"The resident process does not stop. End the one whose pid is in {link.card}.")
    return answered


def free_file(store: str) -> None:
    """Before a store's file may be replaced, which Windows refuses while the resident has it open."""
    if os.name == "nt" and "://" not in store:
        stop(store)


def _is_gone(link: Link, seconds: float) -> bool:
    """A resident holds its lock until it ends."""
    with suppress(Timeout), FileLock(link.lock, timeout=seconds, mode=0o600):
        return True
    return False
