"""Reading without searching: by name, by filter, in order."""

from dataclasses import replace

from engram.domain.checks import checked_count, required_text
from engram.domain.errors import NotFound
from engram.domain.kinds import Audience
from engram.domain.records import Memory, Turn
from engram.domain.requests import Filters
from engram.recall.notes import with_notes
from engram.recall.reading import Reading
from engram.recall.selection import selection_of
from engram.runtime import Context
from engram.store import journal, memories, turns
from engram.store.database import Connection
from engram.store.view import View


def get(ctx: Context, name: str) -> Memory:
    with ctx.read() as (db, view):
        (memory,) = with_notes(Reading(ctx, db, view), [named(db, view, name)])
    return replace(memory, uses=memory.uses + ctx.runtime.uses.pending(memory.id))


def history(ctx: Context, name: str) -> list[Memory]:
    with ctx.read() as (db, view):
        latest = memories.latest_version(db, named(db, view, name))
        return sorted(journal.versions_of(db, latest), key=lambda each: (each is latest, each.observed_at))


def list_memories(ctx: Context, filters: Filters, limit: int | None) -> list[Memory]:
    selection = selection_of(ctx, filters)
    with ctx.read() as (db, view):
        where = selection.where(view)
        if filters.layer == "invariant":  # only a literal lets the planner use their own index
            where = where.also("m.layer = 'invariant'")
        if filters.scope is None and filters.as_of is None and filters.status is None:
            where = view.without_shadowed(where)
        most = None if limit is None else checked_count(limit, "limit")
        found = memories.select(db, where, "m.observed_at DESC, m.seq DESC", most)[::-1]
        return with_notes(Reading(ctx, db, view, Audience.parse(filters.audience)), found)


def latest_turns(ctx: Context, session: str | None, limit: int) -> list[Turn]:
    with ctx.read() as (db, view):
        where = (
            view.turns() if session is None else view.turns().also("t.session = ?", required_text(session, "session"))
        )
        return turns.select(db, where, "t.seq DESC", checked_count(limit, "limit"))[::-1]


def named(db: Connection, view: View, name: str) -> Memory:
    if memory := memories.find(db, view, required_text(name, "id or key")):
        return memory
    raise NotFound(f"There is no memory with the id or key {name!r}. Find it with `engram recall` or `engram list`.")
