"""What every client's reader yields."""

from dataclasses import dataclass, field
from typing import Any

from engram.core.kinds import Role

_MOST_WAITING = 200
_LONGEST_NAME = 200


@dataclass(frozen=True, kw_only=True)
class Step:
    """A prompt, a message of the assistant or a tool call. An empty one still shows where a reply ends."""

    role: Role
    line: int
    time: object = None
    """As the file has it."""
    session: str = ""
    folder: str = ""
    id: str = ""
    """The client's own, if it is unique across sessions. A forked session repeats its parent's."""
    text: str = ""
    call: dict[str, Any] = field(default_factory=dict)
    """A finished tool call, in the shape of a hook's payload."""


def name_in(value: object) -> str:
    """The start of an id or a time. Many steps may share one, and each would pay for its length."""
    return value[:_LONGEST_NAME] if isinstance(value, str) else ""


class Waiting(dict[str, dict[str, Any]]):
    """Tool calls by id, until their results come. Some never get one, so the oldest make room."""

    def add(self, call_id: object, name: object, given: object) -> None:
        self[str(call_id)] = {"tool_name": name, "tool_input": given}
        if len(self) > _MOST_WAITING:
            del self[next(iter(self))]

    def take(self, call_id: object) -> dict[str, Any]:
        return self.pop(str(call_id), {})
