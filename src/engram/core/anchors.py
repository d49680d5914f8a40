"""What a memory names in a repository, and what a check found."""

from dataclasses import dataclass

from engram.core.kinds import Choice
from engram.core.records import Memory


class AnchorSort(Choice):
    PATH = "path"
    SYMBOL = "symbol"
    FLAG = "flag"
    SCRIPT = "script"


class AnchorState(Choice):
    PRESENT = "present"
    MOVED = "moved"
    GONE = "gone"
    NOT_CHECKABLE = "not checkable"


@dataclass(frozen=True)
class Anchor:
    sort: AnchorSort
    name: str
    foreign: bool = False
    """The wording shows that it belongs to another tool or lies outside the repository."""


@dataclass(frozen=True)
class Mark:
    """An anchor's state in one checkout."""

    sort: AnchorSort
    name: str
    state: AnchorState
    moved_to: str | None = None

    def __str__(self) -> str:
        if self.state is AnchorState.MOVED:
            return f"{self.name} moved to {self.moved_to}"
        return f"{self.name} is {self.state}"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What a client found out about one memory in its checkout."""

    id: str
    marks: list[Mark]
    missing: bool | None = None
    """Whether an anchor is gone from the default branch. None if git cannot tell."""
    ended: bool = False
    """The branch or file condition in its `until` holds."""
    progress: int = 0
    """How far the default branch has come in that checkout. It is lower in a clone that lags behind."""


@dataclass(frozen=True)
class Checked:
    memory: Memory
    marks: list[Mark]


@dataclass(frozen=True, kw_only=True)
class Verified:
    """What `verify` found and did."""

    checkout: str | None
    """None outside a checkout of the project, where only dates and other memories can retire anything."""
    default_branch: str | None
    checked: list[Checked]
    """The memories that name something."""
    changed: list[Memory]
    """Those that turned stale, recovered or were retired, with their new status."""
    complete: bool
    """False if git failed or took too long. Then nothing turned stale or recovered."""
