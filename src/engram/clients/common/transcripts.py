"""What the reader of a client's transcripts is given and yields."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from engram.clients.common.json_values import Record
from engram.core.kinds import Role

Records = Iterable[tuple[int, Record]]
"""A file's JSON objects, each with its line. They are read only as they are asked for."""
OWN_RUNS = "engram-llm-"
"""How the name of the folder starts in which a client answers as Engram's LLM."""
_MOST_WAITING = 200


@dataclass(frozen=True, kw_only=True)
class Step:
    """A prompt, a message of the assistant or a tool call. An empty one still shows where a reply ends."""

    role: Role
    line: int
    time: object = None
    """As the file has it."""
    is_time_rough: bool = False
    """If so, the time cannot tell whether hooks logged it."""
    session: str = ""
    folder: str = ""
    id: str = ""
    """The client's own, if it is unique across sessions. A forked session repeats its parent's."""
    text: str = ""
    call: Record = field(default_factory=dict)
    """A finished tool call, in the shape of a hook's payload."""
    is_untrusted: bool = False
    """Whether someone else than the user may have said it, or asked for it."""


class Transcripts(NamedTuple):
    files: tuple[str, ...]
    """Patterns, from the client's folder."""
    recognises: Callable[[Record, Path], bool]
    """Asked with each of a file's first records, and before them with an empty one, since a database has none."""
    steps: Callable[[Records, Path], Iterator[Step]]


def zstandard() -> ModuleType:
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


class Waiting(dict[str, Record]):
    """Tool calls by id, until their results come. Some never get one, so the oldest make room."""

    def add(self, call_id: object, name: object, given: object) -> None:
        self[str(call_id)] = {"tool_name": name, "tool_input": given}
        if len(self) > _MOST_WAITING:
            del self[next(iter(self))]

    def take(self, call_id: object) -> Record:
        return self.pop(str(call_id), {})
