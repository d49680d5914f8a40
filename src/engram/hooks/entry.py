"""The hook's process. It hands the payload to the resident and prints the answer, and so imports next to nothing."""

import _thread
import os
import re
import sys
import time

from engram.core import limits, switch
from engram.core.credentials import usual_agent
from engram.core.profiles import profile_folder
from engram.hooks.options import Options
from engram.remote.resident_link import Absent, Link, is_allowed

CLIENTS = ("claude", "codex", "gemini")
# Shares of the deadline. What is left after them is for doing without the resident.
_TO_BE_WELCOMED, _TO_BE_ANSWERED = 0.3, 0.5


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
    is_off = switch.is_off_by_variable() or switch.is_paused()
    _thread.start_new_thread(_keep_deadline, (None if is_off else client, options.deadline))
    # Read even when off, or the client would write to a closed pipe.
    body = _input()
    if is_off:
        _note_off(body)
        return
    if len(body) > limits.HOOK_BYTES:
        most = limits.HOOK_BYTES // limits.MB
        _note(client, f"An event was larger than {most} MB, and was not logged. `engram import` reads its transcript.")
        return
    if client not in CLIENTS:
        _note("hook", f"{client!r} is no client. Use `engram hook {'|'.join(CLIENTS)}`, or run `engram setup`.")
        client = "unknown"
    link, is_slow = Link(options.store), False
    sender = (client, agent or usual_agent(link.token), _folder(), os.environ.get("TZ", ""), profile_folder(client))
    try:
        if is_allowed():
            seconds, patience = options.deadline * _TO_BE_ANSWERED, options.deadline * _TO_BE_WELCOMED
            _write(link.ask("hook", body, seconds, patience, sender=sender, at=at))
            return
    except Absent:
        pass
    except OSError:
        is_slow = True

    from engram.hooks import alone, spool

    event = alone.keep(body, spool.Sender(*sender), at, options)
    if is_slow:
        _note(client, "The resident process did not answer in time. If this recurs, run `engram stop`.")
    else:
        link.start()
    if event:
        alone.handle(event, options.store, _write)


def _note_off(body: bytes) -> None:
    """So that importing the session's transcript does not bring in what was said meanwhile."""
    if session := re.search(rb'"session_id"\s*:\s*"([^"]+)"', body):
        switch.note_off(session[1].decode(errors="replace"))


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
