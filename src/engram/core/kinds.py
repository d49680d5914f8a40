"""The enumerations of the memory model, and what a kind implies."""

from enum import StrEnum
from typing import Self

from engram.core.errors import InvalidInput


class Choice(StrEnum):
    """An enumeration that explains itself when given a wrong value."""

    @classmethod
    def parse(cls, value: object) -> Self:
        try:
            return cls(str(value).strip().lower())
        except ValueError:
            raise InvalidInput(f"Unknown {cls.__name__.lower()} {value!r}. Use one of: {', '.join(cls)}.") from None


class Type(Choice):
    EPISODIC = "episodic"
    SEMANTIC = "semantic"
    PROCEDURAL = "procedural"
    RELATIONAL = "relational"


class Domain(Choice):
    BEHAVIORAL = "behavioral"
    RELATIONAL = "relational"
    TECHNICAL = "technical"


class Layer(Choice):
    INVARIANT = "invariant"
    LONG = "long"
    SHORT = "short"


class Scope(Choice):
    GLOBAL = "global"
    PROJECT = "project"


class Status(Choice):
    OPEN = "open"
    RESOLVED = "resolved"
    STALE = "stale"
    SUPERSEDED = "superseded"
    ARCHIVED = "archived"


class Action(Choice):
    CREATED = "created"
    DUPLICATE = "duplicate"
    MERGED = "merged"
    SUPERSEDED = "superseded"


class Topic(Choice):
    """What an item of the review inbox asks."""

    INVARIANT = "invariant"
    REPLACE = "replace"
    STATUS = "status"
    ERASE = "erase"
    CONFLICT = "conflict"
    CAPTURE = "capture"
    GROWING = "growing"
    FLIPPING = "flipping"
    OVERLAP = "overlap"
    STALE = "stale"
    UNUSED = "unused"
    PROMOTION = "promotion"
    SKILL = "skill"
    UNDO = "undo"
    EDITED = "edited"
    DELETED = "deleted"
    ARRIVED = "arrived"

    @property
    def is_about_file(self) -> bool:
        return self in (Topic.EDITED, Topic.DELETED, Topic.ARRIVED)

    @property
    def erases_if_accepted(self) -> bool:
        return self in (Topic.ERASE, Topic.DELETED)

    @property
    def asks_for_principle(self) -> bool:
        return self in (Topic.GROWING, Topic.FLIPPING, Topic.OVERLAP)


class Answer(Choice):
    ACCEPT = "accept"
    DECLINE = "decline"
    # Which of two conflicting memories to keep.
    NEW = "new"
    OLD = "old"
    BOTH = "both"
    CONSOLIDATE = "consolidate"
    KEEP = "keep"
    ARCHIVE = "archive"
    DISMISS = "dismiss"


class Link(Choice):
    """The type of an edge, read from its source to its target."""

    RELATES_TO = "relates_to"
    DEPENDS_ON = "depends_on"
    SUPERSEDES = "supersedes"
    CONTRADICTS = "contradicts"
    DERIVED_FROM = "derived_from"
    AMENDS = "amends"
    FOLLOWS = "follows"

    @classmethod
    def parse(cls, value: object) -> Self:
        return super().parse("_".join(str(value).replace("-", " ").split()))

    @property
    def is_mutual(self) -> bool:
        return self in (Link.RELATES_TO, Link.CONTRADICTS)


class Category(Choice):
    """What an entity is."""

    PERSON = "person"
    REPOSITORY = "repository"
    PACKAGE = "package"
    SERVICE = "service"
    FILE = "file"


class Audience(Choice):
    PRIVATE = "private"
    GROUP = "group"


class Role(Choice):
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"
    SYSTEM = "system"


class Origin(Choice):
    """Where text came from, least trusted first."""

    UNTRUSTED = "untrusted"
    AGENT = "agent"
    IMPORT = "import"
    USER = "user"

    @property
    def trust(self) -> int:
        return list(Origin).index(self)

    def capped_at(self, ceiling: "Origin") -> "Origin":
        return self if self.trust <= ceiling.trust else ceiling


class Kind(Choice):
    IDENTITY = "identity"
    FEEDBACK = "feedback"
    SKILL = "skill"
    PERSON = "person"
    PREFERENCE = "preference"
    FACT = "fact"
    REFERENCE = "reference"
    DECISION = "decision"
    EVENT = "event"
    BLOCKER = "blocker"
    TASK = "task"
    HANDOFF = "handoff"

    @property
    def type(self) -> Type:
        return _IMPLIED[self][0]

    @property
    def domain(self) -> Domain:
        return _IMPLIED[self][1]

    @property
    def default_layer(self) -> Layer:
        return _IMPLIED[self][2]


_IMPLIED = {
    Kind.IDENTITY: (Type.PROCEDURAL, Domain.BEHAVIORAL, Layer.INVARIANT),
    Kind.FEEDBACK: (Type.PROCEDURAL, Domain.BEHAVIORAL, Layer.LONG),
    Kind.SKILL: (Type.PROCEDURAL, Domain.TECHNICAL, Layer.LONG),
    Kind.PERSON: (Type.RELATIONAL, Domain.RELATIONAL, Layer.LONG),
    Kind.PREFERENCE: (Type.RELATIONAL, Domain.RELATIONAL, Layer.LONG),
    Kind.FACT: (Type.SEMANTIC, Domain.TECHNICAL, Layer.LONG),
    Kind.REFERENCE: (Type.SEMANTIC, Domain.TECHNICAL, Layer.LONG),
    Kind.DECISION: (Type.EPISODIC, Domain.TECHNICAL, Layer.LONG),
    Kind.EVENT: (Type.EPISODIC, Domain.TECHNICAL, Layer.LONG),
    Kind.BLOCKER: (Type.EPISODIC, Domain.TECHNICAL, Layer.SHORT),
    Kind.TASK: (Type.EPISODIC, Domain.TECHNICAL, Layer.SHORT),
    Kind.HANDOFF: (Type.EPISODIC, Domain.TECHNICAL, Layer.SHORT),
}


class Event(StrEnum):
    """What the change feed says happened to a memory."""

    CREATED = "created"
    UPDATED = "updated"
    SUPERSEDED = "superseded"
    ERASED = "erased"


class Period(Choice):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


class Format(Choice):
    JSONL = "jsonl"
    MEMORY = "memory"
    OPENCLAW = "openclaw"
    NOTES = "notes"
    SKILLS = "skills"


CORRECTIONS = (Kind.FEEDBACK, Kind.PREFERENCE, Kind.IDENTITY)
"""The kinds in which the user tells an agent how to behave."""
IN_USE = (Status.OPEN, Status.STALE)
