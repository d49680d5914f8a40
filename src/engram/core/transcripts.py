"""What the import of a client's transcript reports."""

from dataclasses import dataclass, field

EVENT_PREFIX = "transcript:"
"""How the `event` of an imported turn starts, which tells it from one that was logged as it happened."""


@dataclass(frozen=True, kw_only=True)
class LoggedPast:
    """What became of a batch of past turns."""

    turns: int
    known: int
    hooked: int


@dataclass(frozen=True, kw_only=True)
class ImportedTranscript:
    path: str
    client: str
    """A client's name, as `engram setup` takes it, or "markdown"."""
    turns: int = 0
    """How many turns are new in the log."""
    known: int = 0
    """Turns that an earlier import logged."""
    hooked: int = 0
    """Turns from a time when hooks were logging the session."""
    kept: int = 0
    """Memories that the gate made."""
    doubtful: int = 0
    """Claims that the gate sent to the review inbox."""
    problems: list[str] = field(default_factory=list)
    """What could not be imported: the file, the line and the cause."""
    skipped: list[str] = field(default_factory=list)
    """What was left out on purpose, and why."""
    warnings: list[str] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)
    """The sorts of secret that were removed."""
