"""What a client's payload means, in terms that are the same for every client."""

import hashlib
import json
import os
from enum import Enum
from typing import Any, NamedTuple

from engram.core.checks import storable
from engram.core.errors import InvalidInput
from engram.core.plain_files import LONGEST_PATH, usable
from engram.hooks.spool import Record, Sender
from engram.language import tool_calls
from engram.language.frame import as_typed, without_frames
from engram.language.secrets import redact

_DELIVERY_FIELDS = ("agent_id", "tool_use_id", "prompt_id", "turn_id", "timestamp")


class Moment(Enum):
    START = "SessionStart"
    SUBAGENT = "SubagentStart"
    PROMPT = "UserPromptSubmit"
    BEFORE_TOOL = "PreToolUse"
    TOOL = "PostToolUse"
    REPLY = "Stop"
    COMPACT = "PreCompact"
    END = "SessionEnd"


_MOMENTS = {moment.value: moment for moment in Moment} | {
    "BeforeAgent": Moment.PROMPT,
    "PostToolUseFailure": Moment.TOOL,
    "BeforeTool": Moment.BEFORE_TOOL,
    "AfterTool": Moment.TOOL,
    "AfterAgent": Moment.REPLY,
}
_ROLES = {Moment.PROMPT: "user", Moment.TOOL: "tool", Moment.REPLY: "assistant"}
_MARKS = {Moment.COMPACT: "compacted", Moment.END: "ended"}


class Event(NamedTuple):
    sender: Sender
    moment: Moment
    at: float
    payload: dict[str, Any]

    def field(self, name: str) -> str:
        value = self.payload.get(name)
        return storable(value) if isinstance(value, str) else ""

    @property
    def session(self) -> str:
        return self.field("session_id").strip()[:200] or self.sender.client

    @property
    def transcript(self) -> str:
        return usable(self.field("transcript_path"))

    @property
    def prompt(self) -> str:
        return as_typed(self.field("prompt"))


def parse(body: bytes, sender: Sender, at: float) -> Event | None:
    """None for an event that Engram has no use for."""
    try:
        payload = json.loads(body.decode("utf-16" if body[:2] == b"\xff\xfe" else "utf-8-sig", "replace"))
        moment = _MOMENTS.get(payload["hook_event_name"])
    except (ValueError, LookupError, TypeError, RecursionError):
        what = "not a hook's JSON payload" if body.strip() else "empty"
        raise InvalidInput(f"The hook's input was {what}. Run `engram setup` to register the hooks anew.") from None
    if isinstance(folder := payload.get("cwd"), str) and folder and "\0" not in folder:
        sender = sender._replace(folder=os.path.join(sender.folder, usable(folder[:LONGEST_PATH])))
    return Event(sender, moment, at, payload) if moment else None


def records_of(event: Event, never_log: "list[str] | tuple[str, ...]", chars: int) -> list[Record]:
    """What to keep of the event, redacted."""
    if tool_calls.is_never_logged(event.payload, event.sender.folder, never_log):
        return []
    if mark := _MARKS.get(event.moment):
        return [Record(event.sender, mark, event.at, event.session, mark=mark)]
    said = [(_ROLES.get(event.moment, ""), _text(event))]
    if event.moment is Moment.TOOL and not event.field("agent_id"):
        said += [("user", text) for text in tool_calls.answers(event.payload)]
    kept = ((role, tool_calls.shortened(redact(storable(text))[0].strip(), chars)) for role, text in said)
    return [
        Record(event.sender, _identity(event, text), event.at + order / 1000, event.session, role, text)
        for order, (role, text) in enumerate(kept)
        if text
    ]


def _text(event: Event) -> str:
    if event.moment is Moment.PROMPT:
        return event.prompt
    if event.moment is Moment.TOOL:
        return tool_calls.summary(event.payload, event.sender.folder)
    if event.moment is Moment.REPLY:
        return without_frames(event.field("last_assistant_message") or event.field("prompt_response"))
    return ""


def _identity(event: Event, text: str) -> str:
    """The same for two deliveries of one event, and different when the user says the same thing again."""
    names = [event.field(name) for name in _DELIVERY_FIELDS]
    if not any(names) and os.path.isfile(event.transcript):
        names = [str(os.path.getsize(event.transcript))]
    return hashlib.sha256(json.dumps([event.session, event.moment.name, *names, text]).encode()).hexdigest()[:24]
