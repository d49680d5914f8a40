"""What passes between a store and the folders that mirror it: a vault, and a repository's `.memory/`."""

from dataclasses import dataclass, field
from datetime import datetime

from engram.domain.kinds import Link
from engram.domain.records import GUARDS, Memory

# A guard is each user's own choice, and the others name what only one store has.
_STAYS_HOME = (GUARDS, "captured", "consolidates", "of_session", "worktree")


def travelling(data: dict[str, object]) -> dict[str, object]:
    """What goes through git of a memory's `data`."""
    return {name: data[name] for name in sorted(data) if name not in _STAYS_HOME}


@dataclass(frozen=True, kw_only=True)
class Filed:
    """A memory that is in use, with its place."""

    memory: Memory
    branch: list[str]
    links: list[tuple[Link, str]]
    """To other memories, by id."""


@dataclass(frozen=True, kw_only=True)
class Deed:
    """One thing that the memory did. It holds none of the user's words."""

    at: datetime
    action: str
    reason: str
    memory: str
    """The id of the latest version of what it was done to."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    filed: list[Filed]
    deeds: list[Deed]
    latest: dict[str, str]
    """For each id that was asked about and is stored, its latest version's."""
    erased: list[str]
    """Of the ids that were asked about, those that were forgotten."""
    waiting: list[str]
    """The memories with an open question about a file."""


@dataclass(frozen=True, kw_only=True)
class Synced:
    """What one sync of one folder did. The lists name files in it."""

    folder: str
    taken: list[str] = field(default_factory=list)
    """Edits that are now in the store."""
    asked: list[str] = field(default_factory=list)
    """Edits, deletions and arrivals that wait in the inbox."""
    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What was left as it is: the file, the cause and the remedy."""
    warnings: list[str] = field(default_factory=list)
