"""A hook's event: what its payload means, what is kept of it, and the spool in which that waits for the store."""

import hashlib
import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from engram.clients import client_named, guest_behind
from engram.clients.common.hooks import Answer, Hook, Moment
from engram.clients.protocol import Client
from engram.core import plain_files
from engram.core.checks import storable
from engram.core.errors import InvalidInput
from engram.core.plain_files import LONGEST_PATH, usable
from engram.hooks import faults
from engram.language import tool_calls
from engram.language.frame import as_typed, without_frames
from engram.language.secrets import redact
from engram.remote.resident_link import Link

_DELIVERY_FIELDS = ("agent_id", "tool_use_id", "prompt_id", "turn_id", "timestamp")
_USUAL_HOOKS = {moment.value: Hook(moment.value, moment) for moment in Moment}
_ROLES = {Moment.PROMPT: "user", Moment.TOOL: "tool", Moment.REPLY: "assistant"}
_MARKS = {Moment.COMPACT: "compacted", Moment.END: "ended"}


class Sender(NamedTuple):
    """Whose event it is. The resident takes none of this from its own surroundings."""

    client: str
    agent: str
    folder: str
    timezone: str
    """The client's TZ variable, if it has one."""
    profile: str = ""
    """The folder of the client's own settings."""
    is_bare: bool = False
    """Whether its environment tells it to load no instruction file."""


class Record(NamedTuple):
    """A turn to log, or with `mark` a point in the session."""

    sender: Sender
    id: str
    at: float
    session: str
    role: str = ""
    text: str = ""
    mark: str = ""
    origin: str | None = None
    speaker: str | None = None


class Event(NamedTuple):
    sender: Sender
    client: Client
    hook: Hook
    at: float
    payload: dict[str, Any]
    call: tool_calls.ToolCall
    """Empty, unless the event is about one."""

    def field(self, name: str) -> str:
        value = self.payload.get(name)
        return storable(value) if isinstance(value, str) else ""

    @property
    def moment(self) -> Moment:
        return self.hook.moment

    @property
    def session(self) -> str:
        return self.field("session_id").strip()[:200] or self.sender.client

    @property
    def is_untrusted(self) -> bool:
        return bool(self.payload.get("untrusted"))

    @property
    def audience(self) -> str:
        return "group" if self.is_untrusted or self.payload.get("group") else "private"

    @property
    def transcript(self) -> str:
        return usable(self.field("transcript_path"))

    @property
    def shows_notices(self) -> bool:
        """Whether the client can show the user a line at this event, which no one else sees."""
        if self.audience == "group" or self.payload.get("no_notices"):
            return False
        return self.client.output(self.payload, Answer(notice="?")) != self.client.output(self.payload, Answer())

    @property
    def prompt(self) -> str:
        return as_typed(self.field("prompt"))


def parse(body: bytes, sender: Sender, at: float) -> Event | None:
    """None for an event that Engram has no use for."""
    client = client_named(sender.client, sender.profile)
    try:
        given = json.loads(body.decode("utf-16" if body[:2] == b"\xff\xfe" else "utf-8-sig", "replace"))
        if guest := guest_behind(client.name, {**given}):
            if guest.has_own_hooks():
                return None
            client, sender = guest, sender._replace(client=guest.name, profile=str(guest.folder))
        payload = client.read_payload({**given})
        hook = (_USUAL_HOOKS | {each.event: each for each in client.hooks}).get(payload["hook_event_name"])
    except (ValueError, LookupError, TypeError, RecursionError):
        what = "not a hook's JSON payload" if body.strip() else "empty"
        raise InvalidInput(f"The hook's input was {what}. Run `engram setup` to register the hooks anew.") from None
    if isinstance(folder := payload.get("cwd"), str) and folder and "\0" not in folder:
        sender = sender._replace(folder=os.path.join(sender.folder, usable(folder[:LONGEST_PATH])))
    return Event(sender, client, hook, at, payload, client.read_call(payload)) if hook else None


class Spool:
    """Events on their way into the store: one redacted file each, removed once it is stored."""

    def __init__(self, store: str) -> None:
        self.folder = os.path.join(Link(store).agent_folder, "spool")

    def keep(self, event: Event, never_log: Sequence[str], chars: int) -> str | None:
        """Spool what is to be stored of the event, and return the last file."""
        return [None, *map(self._add, records_of(event, never_log, chars))][-1]

    def _add(self, record: Record) -> str | None:
        """None if it could not be written, as on a full disk. The hook can still answer."""
        path = os.path.join(self.folder, f"{record.at:017.6f}-{record.id}.json")
        try:
            plain_files.write_private(path, json.dumps(record._asdict()).encode())
        except OSError as error:
            cause = f"An event was not logged: {self.folder}: {error.strerror}."
            faults.note(record.sender.client, f"{cause} `engram import` reads its transcript.")
            return None
        return path

    def waiting(self) -> list[str]:
        """The files, oldest first."""
        try:
            names = os.listdir(self.folder)
        except OSError:
            return []
        return [os.path.join(self.folder, name) for name in sorted(names) if name.endswith(".json")]

    def read(self, path: str) -> Record | None:
        """None if it is gone, or damaged."""
        try:
            fields = json.loads(plain_files.read(path))
            return Record(**{**fields, "sender": Sender(*fields["sender"]), "at": float(fields["at"])})
        except (ValueError, TypeError, LookupError):
            return None


def records_of(event: Event, never_log: Sequence[str], chars: int) -> list[Record]:
    """What to keep of the event, redacted."""
    if tool_calls.is_never_logged(event.call, event.sender.folder, never_log):
        return []
    if mark := _MARKS.get(event.moment):
        return [Record(event.sender, mark, event.at, event.session, mark=mark)]
    said = [(_ROLES.get(event.moment, ""), _text(event))]
    if event.moment is Moment.TOOL and not event.field("agent_id"):
        said += [("user", text) for text in event.call.answers]
    kept = ((role, tool_calls.shortened(redact(storable(text))[0].strip(), chars)) for role, text in said)
    whose = {"origin": "untrusted"} if event.is_untrusted else {}
    if event.moment is Moment.PROMPT and (speaker := redact(event.field("speaker"))[0].strip()[:200]):
        whose["speaker"] = speaker
    return [
        Record(event.sender, _identity(event, text), event.at + order / 1000, event.session, role, text, **whose)
        for order, (role, text) in enumerate(kept)
        if text
    ]


def _text(event: Event) -> str:
    if event.moment is Moment.PROMPT:
        return event.prompt
    if event.moment is Moment.TOOL:
        return tool_calls.summary(event.call, event.sender.folder)
    if event.moment is Moment.REPLY:
        return without_frames(event.field("last_assistant_message"))
    return ""


def _identity(event: Event, text: str) -> str:
    """The same for two deliveries of one event, and different when the user says the same thing again."""
    names = [event.field(name) for name in _DELIVERY_FIELDS]
    if not any(names):
        names = [str(os.path.getsize(event.transcript) if os.path.isfile(event.transcript) else event.at)]
    return hashlib.sha256(json.dumps([event.session, event.moment.name, *names, text]).encode()).hexdigest()[:24]
