"""The job that links new memories to those that name the same uncommon things."""

from collections import Counter

from engram.core.kinds import Event, Link, Origin, Status
from engram.core.records import Memory
from engram.db import edges, entities, feed, jobs, journal, memories
from engram.db.database import Connection, marks
from engram.db.view import GLOBAL, View, Where
from engram.features.graph.names import EVERYWHERE
from engram.jobs import ACTOR, HOURLY, Job, Reach, Work
from engram.memories.versions import Versions
from engram.runtime import Context

LINKED = "linked by names"
_CURSOR = "link"
_PIECE = 200
# One shared name already makes neighbours. Two say that the memories are about the same matter.
_FEWEST_SHARED = 2
_MOST_LINKS = 2  # that a new memory gets for naming the same things


def link(ctx: Context) -> Work:
    made = 0
    with ctx.write(shared=()) as (db, view):
        entries = feed.following(db, view.agent, jobs.cursor(db, view.agent, _CURSOR), _PIECE)
        new = memories.with_ids([each.memory for each in entries if each.event == Event.CREATED])
        versions = Versions.of(ctx, db, view)
        for number, memory in memories.numbered(db, new).items():
            if _is_linkable(memory) and (others := _related(db, view, number, memory)):
                for other in others:
                    versions.link(memory, Link.RELATES_TO, other)
                versions.record(ctx, LINKED, "They name the same uncommon things.", [memory, *others], actor=ACTOR)
                made += len(others)
        if entries:
            jobs.set_cursor(db, view.agent, _CURSOR, entries[-1].position)
    return Work({"links made": made}, more=len(entries) == _PIECE)


def _related(db: Connection, view: View, number: int, memory: Memory) -> list[Memory]:
    """Earlier memories of its project or the global scope, those that share the most names first."""
    shared: Counter[int] = Counter()
    for name in entities.in_items(db, [number]):
        sql = "SELECT item FROM mentions WHERE entity = ? AND namespace = ? LIMIT ?"
        if len(holders := db.rows(sql, [name.key, memory.namespace, EVERYWHERE + 1])) <= EVERYWHERE:
            shared.update(item for (item,) in holders if item < number)
    if not (numbers := [item for item, count in shared.most_common() if count >= _FEWEST_SHARED]):
        return []
    near = Where(f"m.seq IN {marks(numbers)}", tuple(numbers))
    found = memories.numbered(
        db, near.also("m.project IN (?, (SELECT project FROM memories WHERE seq = ?))", GLOBAL, number)
    )
    known = {edge.other(memory.id) for edge in edges.of(db, view, [memory.id])}
    others = [found[item] for item in numbers if item in found and found[item].id not in known]
    others = [each for each in others if _is_linkable(each) and not _was_unlinked(db, memory, each)]
    return others[:_MOST_LINKS]


def _is_linkable(memory: Memory) -> bool:
    return memory.status is Status.OPEN and memory.origin is not Origin.UNTRUSTED


def _was_unlinked(db: Connection, memory: Memory, other: Memory) -> bool:
    """An edit must not bring back a link that the user took off an earlier version."""
    if not (earlier := [each.id for each in memories.earlier_versions(db, memory)]):
        return False
    before, its = journal.concerning(earlier), journal.concerning([other.id])
    return bool(journal.select(db, before.also(its.sql, *its.parameters).also("j.action = ?", LINKED), 1))


JOB = Job("link", link, HOURLY, by_hand=True, reach=Reach.NAMESPACES)
