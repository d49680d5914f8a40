"""What walking the graph returns."""

from dataclasses import dataclass

from engram.domain.kinds import Category, Link
from engram.domain.records import Memory, Turn

_BACKWARDS = {
    Link.DEPENDS_ON: "needed by",
    Link.SUPERSEDES: "superseded by",
    Link.DERIVED_FROM: "source of",
    Link.AMENDS: "amended by",
    Link.FOLLOWS: "followed by",
}


@dataclass(frozen=True, kw_only=True)
class Linked:
    """An edge that was added or removed."""

    source: Memory
    link: Link
    target: Memory


@dataclass(frozen=True, kw_only=True)
class Neighbour:
    memory: Memory
    link: Link
    outgoing: bool
    """The edge points at this memory, not away from it."""
    via: str
    """The id of the memory at the edge's other end."""
    depth: int
    entity: str | None = None
    """What both name, if that is all that relates them."""

    @property
    def label(self) -> str:
        """Reads from `via` to this memory."""
        if self.entity:
            return f"also names {self.entity}"
        return self.link.replace("_", " ") if self.outgoing or self.link.is_mutual else _BACKWARDS[self.link]


@dataclass(frozen=True, kw_only=True)
class Entity:
    name: str
    category: Category
    aliases: tuple[str, ...]
    memories: int
    """How many current memories name it."""


@dataclass(frozen=True, kw_only=True)
class EntityPage:
    """What is known about a person or a thing. Each list has the newest first."""

    entity: Entity
    preferences: list[Memory]
    facts: list[Memory]
    history: list[Memory]
    """Events, decisions, and what no longer holds."""
    last_event: Memory | None
    last_turn: Turn | None
    """The latest turn of the log that they spoke or that names them."""

    @property
    def last_interaction(self) -> Memory | Turn | None:
        if self.last_event and self.last_turn:
            return self.last_event if self.last_event.observed_at > self.last_turn.at else self.last_turn
        return self.last_event or self.last_turn

    @property
    def sections(self) -> list[tuple[str, list[Memory]]]:
        return [("Preferences", self.preferences), ("Facts", self.facts), ("History", self.history)]
