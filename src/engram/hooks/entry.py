"""The hook's process. It hands the payload to the resident and prints the answer, and so imports next to nothing."""

import _thread
import json
import os
import re
import sys
import time

import engram
from engram.clients import BARE_VARIABLES, CLIENTS, folder_of, is_driven
from engram.core import limits, plain_files, switch
from engram.core.credentials import usual_agent
from engram.remote.resident_link import Absent, Link, is_allowed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Shares of the deadline. What is left after them is for doing without the resident.
_TO_BE_WELCOMED, _TO_BE_ANSWERED = 0.3, 0.5


class Options:
    """The few settings that a hook needs itself. Reading them takes longer than a hook may, so they are cached."""

    def __init__(self, store: str | None) -> None:
        values = _cached_options()
        self.store: str = store or os.environ.get("ENGRAM_STORE") or values["store"] or plain_files.default_store()
        self.deadline: float = values["deadline"]
        self.never_log: list[str] = values["never_log"]
        self.turn_chars: int = values["turn_chars"]


def run(client: str, store: str | None = None, agent: str | None = None) -> None:
    """Handle the event on standard input. Whatever happens, the process ends with 0: a 2 would block the prompt."""
    try:
        _run(client, store, agent)
    except BaseException as error:  # noqa: BLE001
        _note(client, error)
    finally:
        os._exit(0)


def _run(client: str, store: str | None, agent: str | None) -> None:
    options, at = Options(store), time.time()
    is_off = switch.is_off_by_variable() or switch.is_paused() or is_driven(client)
    _thread.start_new_thread(_keep_deadline, (None if is_off else client, options.deadline))
    # Read even when off, or the client would write to a closed pipe.
    body = _input()
    if is_off:
        _note_off(client, body)
        return
    if len(body) > limits.HOOK_BYTES:
        most = limits.HOOK_BYTES // limits.MB
        _note(client, f"An event was larger than {most} MB, and was not logged. `engram import` reads its transcript.")
        return
    if client not in CLIENTS:
        _note("hook", f"{client!r} is no client. Run `engram setup` to register the hooks anew.")
        client = "unknown"
    link, is_slow = Link(options.store), False
    zone, is_bare = os.environ.get("TZ", ""), client in BARE_VARIABLES and bool(os.environ.get(BARE_VARIABLES[client]))
    sender = (client, agent or usual_agent(link.token), _folder(), zone, folder_of(client), is_bare)
    try:
        if is_allowed():
            seconds, patience = options.deadline * _TO_BE_ANSWERED, options.deadline * _TO_BE_WELCOMED
            _write(link.ask("hook", body, seconds, patience, sender=sender, at=at))
            return
    except Absent:
        pass
    except OSError:
        is_slow = True

    from engram.hooks import events

    # Spooled before the slow imports, so that a client that will not wait loses nothing.
    if event := events.parse(body, events.Sender(*sender), at):
        events.Spool(options.store).keep(event, options.never_log, options.turn_chars)
    if is_slow:
        _note(client, "The resident process did not answer in time. If this recurs, run `engram stop`.")
    else:
        link.start()
    if event:
        from engram.hooks.handler import handle_alone

        handle_alone(event, options.store, _write)


def _note_off(client: str, body: bytes) -> None:
    """So that importing the session's transcript does not bring in what was said meanwhile."""
    if session := re.search(rb'"session_id"\s*:\s*"([^"]+)"', body):
        switch.note_off(session[1].decode(errors="replace"))
        return
    # The client has another name for it.
    from contextlib import suppress

    from engram.hooks import events

    with suppress(ValueError):
        if event := events.parse(body, events.Sender(client, "", "", ""), 0):
            switch.note_off(event.session)


def _input() -> bytes:
    """Of too large a payload, enough to tell so."""
    if not sys.stdin:
        return b""
    body = sys.stdin.buffer.read(limits.HOOK_BYTES + 1)
    for _ in range(limits.ANY_LINE_CHARS // limits.MB):
        if not sys.stdin.buffer.read(limits.MB):
            break
    return body


def _keep_deadline(client: str | None, seconds: float) -> None:
    time.sleep(seconds)
    try:
        if client is not None:
            _note(client, f"The hook gave up after {seconds:g} s. If this recurs, raise hooks.deadline_seconds.")
    finally:
        os._exit(0)


def _folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""


def _write(answer: bytes) -> None:
    if answer:
        sys.stdout.buffer.write(answer + b"\n")
        sys.stdout.buffer.flush()


def _note(source: str, fault: str | BaseException) -> None:
    from engram.hooks import faults

    faults.note(source, fault)


def _cached_options() -> "dict[str, Any]":
    path = os.path.join(plain_files.data_folder(), "run", "hook-options.json")
    stamp = [plain_files.stamp(plain_files.settings_file()), engram.__version__]
    try:
        cached: dict[str, Any] = json.loads(plain_files.read(path))
        return cached if cached["stamp"] == stamp else _read_options(path, stamp, cached)
    except (ValueError, LookupError, TypeError):
        return _read_options(path, stamp, {})


def _read_options(path: str, stamp: list[str], last_good: "dict[str, Any]") -> "dict[str, Any]":
    from contextlib import suppress

    from engram.core.errors import SettingsError
    from engram.core.settings import Settings
    from engram.core.settings_file import load_settings

    def needed(settings: Settings) -> "dict[str, Any]":
        hooks = settings.hooks
        return {
            "store": settings.store.location,
            "deadline": hooks.deadline_seconds,
            "never_log": list(hooks.never_log),
            "turn_chars": hooks.turn_chars,
        }

    try:
        values = needed(load_settings())
    except SettingsError:  # enough to spool the event; opening the store reports the fault
        return needed(Settings()) | last_good
    with suppress(OSError):
        plain_files.write_private(path, json.dumps({**values, "stamp": stamp}).encode())
    return values
