"""The operation `neighbours`: a walk along edges, earlier versions and shared entities."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from engram.core.checks import checked_count
from engram.core.errors import NotFound
from engram.core.kinds import Audience, Category, Link, Status
from engram.core.records import Memory, Turn
from engram.db import edges, entities, memories
from engram.db.database import Connection, chunks, marks
from engram.db.view import View, Where
from engram.features.graph.names import EVERYWHERE, EVERYWHERE_SHARE, Naming, most_holders
from engram.runtime import Context, operation
from engram.search.lookup import named

_BACKWARDS = {
    Link.DEPENDS_ON: "needed by",
    Link.SUPERSEDES: "superseded by",
    Link.DERIVED_FROM: "source of",
    Link.AMENDS: "amended by",
    Link.FOLLOWS: "followed by",
}
_MOST = 500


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
class Tied(Neighbour):
    """The other end of a stated link."""

    is_removable: bool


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


@operation(reads=True)
def neighbours(
    ctx: Context, name: str, *, link: str | None = None, depth: int = 1, limit: int = 50, audience: str = "private"
) -> list[Neighbour]:
    """The memories up to `depth` steps away, nearest first: linked, replaced, or naming the same rare entity."""
    only, depth = None if link is None else Link.parse(link), checked_count(depth, "depth", least=1)
    limit = min(checked_count(limit, "limit"), _MOST)
    with ctx.read() as (db, view):
        start = memories.latest_version(db, named(db, view, name))
        if start.personal and Audience.parse(audience) is Audience.GROUP:
            raise NotFound(f"{name} is personal, so a group cannot start from it. Use the audience 'private'.")
        among = readable(view, audience)
        current = among.also(memories.LATEST)
        most = most_holders(_size(db, current))
        return list(islice(_Walk(db, view, among, Naming(db, view, current), most, only).out(start, depth), limit))


@operation(reads=True)
def links_of(ctx: Context, name: str) -> list[Tied]:
    """Every link of a memory. A walk leaves out a second one between the same two, and those to what is not in use."""
    with ctx.read() as (db, view):
        start = memories.latest_version(db, named(db, view, name)).id
        found = edges.of(db, view, [start])
        ends = list({each.other(start) for each in found})
        others = {each.id: each for some in chunks(ends) for each in memories.select(db, memories.with_ids(some))}
        here = {id_ for some in chunks(ends) for id_ in memories.numbers_among(db, view.memories(), some)}
    return [
        Tied(
            memory=others[edge.other(start)],
            link=edge.link,
            outgoing=edge.source == start,
            via=start,
            depth=1,
            is_removable=edge.other(start) in here and ctx.caller.may_write(edge.namespace),
        )
        for edge in found
    ]


def readable(view: View, audience: str) -> Where:
    """What a walk or a page may show, earlier versions included."""
    where = view.memories().also(f"m.status <> 'archived' AND NOT {view.is_lapsed}")
    return where.also("m.personal = 0") if Audience.parse(audience) is Audience.GROUP else where


def _size(db: Connection, where: Where) -> int:
    """Counts no further than it matters."""
    enough = int(EVERYWHERE / EVERYWHERE_SHARE) + 1
    return len(db.rows(f"SELECT 1 FROM memories m WHERE {where.sql} LIMIT ?", [*where.parameters, enough]))


@dataclass
class _Walk:
    db: Connection
    view: View
    among: Where
    naming: Naming
    most_holders: int
    only: Link | None

    def out(self, start: Memory, deepest: int) -> Iterator[Neighbour]:
        seen, frontier, depth = {start.id}, [start], 1
        while frontier and depth <= deepest:
            reached = []
            # Stated links come first, so that a memory is not listed for a mere name when it has one.
            for step in (self._linked, self._replaced, self._alike):
                for neighbour in (each for memory in frontier for each in step(memory, depth)):
                    if neighbour.memory.id not in seen:
                        seen.add(neighbour.memory.id)
                        reached.append(neighbour.memory)
                        yield neighbour
            frontier, depth = reached, depth + 1

    def _linked(self, memory: Memory, depth: int) -> Iterator[Neighbour]:
        for edge in edges.of(self.db, self.view, [memory.id], self.only) if _is_current(memory) else ():
            for other in self._load(memories.with_ids([edge.other(memory.id)])):
                outgoing = edge.source == memory.id
                yield Neighbour(memory=other, link=edge.link, outgoing=outgoing, via=memory.id, depth=depth)

    def _replaced(self, memory: Memory, depth: int) -> Iterator[Neighbour]:
        if self.only in (None, Link.SUPERSEDES):
            for other in self._load(Where("m.superseded_by = ?", (memory.id,))):
                yield Neighbour(memory=other, link=Link.SUPERSEDES, outgoing=True, via=memory.id, depth=depth)

    def _alike(self, memory: Memory, depth: int) -> Iterator[Neighbour]:
        if self.only not in (None, Link.RELATES_TO) or not _is_current(memory):
            return
        own = entities.in_items(self.db, memories.numbered(self.db, memories.with_ids([memory.id])))
        shared = [(each.name, self.naming.sharing(each, self.most_holders)) for each in own]
        for name, items in sorted(shared, key=lambda pair: len(pair[1])):
            for other in self._load(Where(f"m.seq IN {marks(items)}", tuple(items))):
                yield Neighbour(
                    memory=other, link=Link.RELATES_TO, outgoing=True, via=memory.id, depth=depth, entity=name
                )

    def _load(self, which: Where) -> list[Memory]:
        found = memories.select(self.db, which, "m.observed_at DESC, m.seq DESC")
        allowed = memories.numbers_among(self.db, self.among, [each.id for each in found])
        return [each for each in found if each.id in allowed]


def _is_current(memory: Memory) -> bool:
    return memory.status is not Status.SUPERSEDED
