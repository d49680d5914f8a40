"""What the reader of a client's transcripts is given and yields, and its tools for JSON of any shape."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from engram.core import limits
from engram.core.kinds import Role

Record = dict[str, Any]
Records = Iterable[tuple[int, Record]]
"""A file's JSON objects, each with its line. They are read only as they are asked for."""
OWN_RUNS = "engram-llm-"
"""How the name of the folder starts in which a client answers as Engram's LLM."""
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
    call: Record = field(default_factory=dict)
    """A finished tool call, in the shape of a hook's payload."""


class Transcripts(NamedTuple):
    files: tuple[str, ...]
    """Patterns, from the client's folder."""
    recognises: Callable[[Record, Path], bool]
    """Asked with each of a file's first records, and before them with an empty one, since a database has none."""
    steps: Callable[[Records, Path], Iterator[Step]]


def name_in(value: object) -> str:
    """The start of an id or a time. Many steps may share one, and each would pay for its length."""
    return value[:_LONGEST_NAME] if isinstance(value, str) else ""


class Waiting(dict[str, Record]):
    """Tool calls by id, until their results come. Some never get one, so the oldest make room."""

    def add(self, call_id: object, name: object, given: object) -> None:
        self[str(call_id)] = {"tool_name": name, "tool_input": given}
        if len(self) > _MOST_WAITING:
            del self[next(iter(self))]

    def take(self, call_id: object) -> Record:
        return self.pop(str(call_id), {})


def object_in(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def objects_in(value: object) -> list[Record]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def string_in(value: object) -> str:
    return value if isinstance(value, str) else ""


def texts_in(content: object, levels: int = limits.DATA_LEVELS) -> list[str]:
    """Of a message's content, which is a string, a block, or a list of either. A model's thoughts are left out."""
    if isinstance(content, list) and levels:
        return [text for block in content for text in texts_in(block, levels - 1)]
    if isinstance(content, dict):
        content = None if content.get("thought") else content.get("text")
    return [content] if isinstance(content, str) and content else []


def parsed(written: object) -> Record:
    """The object that a text spells in JSON, if it does."""
    try:
        return object_in(json.loads(written) if isinstance(written, str) else written)
    except (ValueError, RecursionError):
        return {}
