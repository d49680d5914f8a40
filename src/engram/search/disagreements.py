"""Memories in use that disagree, or of which one may change the other: who is tied to whom, and who goes first."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from engram.core.kinds import Kind, Layer, Link, Origin, Scope, Status
from engram.core.records import Memory
from engram.db import edges, memories
from engram.db.database import Connection
from engram.db.view import View, Where

IN_USE = (Status.OPEN, Status.STALE)
TIES = (Link.CONTRADICTS, Link.AMENDS, Link.FOLLOWS)


class Tie(NamedTuple):
    """The other end of a link."""

    link: Link
    is_source: bool
    number: int
    memory: Memory

    def is_later_than(self, memory: Memory) -> bool:
        then, own = self.memory.observed_at, memory.observed_at
        return then > own or (then == own and self.is_source)


class Ties:
    """For one transaction. Ranking and notes ask about the same memories, so it keeps the links last read."""

    def __init__(self, db: Connection, view: View) -> None:
        self._db, self._view = db, view
        self._read: set[str] = set()
        self._edges: list[edges.Edge] = []

    def of(self, found: Sequence[Memory], where: Where, links: Collection[Link] = TIES) -> dict[str, list[Tie]]:
        """For each memory in use, its ties to trusted ones in use that meet the condition."""
        ids = {each.id for each in found if each.status in IN_USE}
        if not ids <= self._read:
            self._read, self._edges = ids, edges.of(self._db, self._view, ids)
        ties = [each for each in self._edges if each.link in links and not ids.isdisjoint((each.source, each.target))]
        if not ties:
            return {}
        ends = {end for each in ties for end in (each.source, each.target)}
        live = self._view.without_shadowed(where.also(memories.LIVE))
        rows = memories.numbered(self._db, memories.with_ids(ends).tested(live)).items()
        others = {each.id: (number, each) for number, each in rows if each.origin is not Origin.UNTRUSTED}
        tied: dict[str, list[Tie]] = defaultdict(list)
        for source, link, target, _ in ties:
            for one, other in ((source, target), (target, source)):
                if one in ids and other in others:
                    tied[one].append(Tie(link, other == source, *others[other]))
        return dict(tied)


def rivals_of(db: Connection, view: View, found: Sequence[Memory], where: Where) -> dict[str, dict[int, Memory]]:
    """For each memory in use, those in use that contradict it and meet the condition, by row number."""
    tied = Ties(db, view).of(found, where, (Link.CONTRADICTS,))
    return {id_: {each.number: each.memory for each in others} for id_, others in tied.items()}


def outranks(one: Memory, other: Memory) -> bool:
    """A project's memory wins over a global one, but not over an invariant, or a rule from a more trusted source."""
    if (one.scope, other.scope) != (Scope.PROJECT, Scope.GLOBAL) or other.layer is Layer.INVARIANT:
        return False
    return other.kind is not Kind.FEEDBACK or one.origin.trust >= other.origin.trust
