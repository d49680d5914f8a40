"""Reading without searching: memories by name or filter, the log in order, and the feed of changes."""

import base64
import heapq
import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from engram.core.checks import checked_count, optional_text, required_text
from engram.core.errors import InvalidInput, NotFound
from engram.core.kinds import (
    Audience,
    Event,
)
from engram.core.records import Memory, Turn
from engram.core.requests import Filters
from engram.core.times import from_micros
from engram.db import feed, journal, memories, turns
from engram.db.database import Connection, marks
from engram.db.view import View, Where
from engram.runtime import Context, operation
from engram.search.filters import selection_of
from engram.search.notes import Reading, with_notes

NOW = "now"
_MOST_CHANGES = 1000


@dataclass(frozen=True, kw_only=True)
class Change:
    """One entry of the change feed."""

    event: Event
    id: str
    """The memory's id."""
    namespace: str
    agent: str
    """Who made the change."""
    at: datetime
    memory: Memory | None
    """The memory as it is now; None once it is erased."""


@dataclass(frozen=True, kw_only=True)
class Changes:
    """One page of the change feed."""

    changes: list[Change]
    cursor: str
    """Give it as `after` to go on from here."""
    more: bool


@dataclass(frozen=True, kw_only=True)
class LoggedSession:
    """A session as the log has it."""

    id: str
    opening: Turn
    """The user's first turn, or else the first of all."""
    turns: int
    started_at: datetime
    latest_at: datetime


@operation(reads=True)
def get(ctx: Context, name: str) -> Memory:
    """The memory with this id or key, or `NotFound`."""
    with ctx.read() as (db, view):
        (memory,) = with_notes(Reading(ctx, db, view), [named(db, view, name)])
    return ctx.runtime.uses.with_pending(memory)


@operation(reads=True)
def history(ctx: Context, name: str) -> list[Memory]:
    """Every version of the memory with this id or key, oldest first."""
    with ctx.read() as (db, view):
        latest = memories.latest_version(db, named(db, view, name))
        return sorted(journal.versions_of(db, latest), key=lambda each: (each is latest, each.observed_at))


@operation(reads=True)
def list_memories(ctx: Context, filters: Filters = Filters(), limit: int | None = None) -> list[Memory]:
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


@operation(reads=True)
def latest_turns(ctx: Context, *, session: str | None = None, limit: int = 20) -> list[Turn]:
    """The latest turns of the log, or of one session, oldest first."""
    with ctx.read() as (db, view):
        where = (
            view.turns() if session is None else view.turns().also("t.session = ?", required_text(session, "session"))
        )
        return turns.select(db, where, "t.seq DESC", checked_count(limit, "limit"))[::-1]


@operation(reads=True)
def logged_sessions(ctx: Context, *, limit: int = 20) -> list[LoggedSession]:
    """The sessions of the log, the latest first."""
    with ctx.read() as (db, view):
        where = view.turns()
        rows = db.rows(
            "SELECT coalesce(min(CASE WHEN t.role = 'user' THEN t.seq END), min(t.seq)), count(*), min(t.at), max(t.at)"
            f" FROM turns t WHERE {where.sql} GROUP BY t.session ORDER BY 4 DESC, 1 DESC LIMIT ?",
            [*where.parameters, checked_count(limit, "limit")],
        )
        numbers = tuple(row[0] for row in rows)
        openings = turns.numbered(db, Where(f"t.seq IN {marks(numbers)}", numbers)) if rows else {}
    return [
        LoggedSession(
            id=openings[number].session,
            opening=openings[number],
            turns=count,
            started_at=from_micros(first),
            latest_at=from_micros(last),
        )
        for number, count, first, last in rows
    ]


@operation(reads=True)
def turns_around(ctx: Context, turn: str, *, each_side: int = 2) -> list[Turn]:
    """The turn with this id, among those before and after it in its session."""
    most = checked_count(each_side, "each_side")
    with ctx.read() as (db, view):
        own = Where("t.namespace = ?", (view.agent,))
        if not (found := turns.numbered(db, own.also("t.id = ?", required_text(turn, "turn's id")))):
            raise NotFound(f"The log has no turn {turn!r}; it may have expired. Search with `engram recall --log`.")
        ((number, middle),) = found.items()
        session = own.also("t.session = ?", middle.session)
        before = turns.select(db, session.also("t.seq < ?", number), "t.seq DESC", most)
        return [*reversed(before), middle, *turns.select(db, session.also("t.seq > ?", number), "t.seq", most)]


@operation(reads=True)
def changes(ctx: Context, *, after: str | None = None, namespace: str | None = None, limit: int = 100) -> Changes:
    """Who changed which memories, oldest first. `after` is an earlier result's `.cursor`, or "now".

    It covers the memories that the caller may read, in every project. A page holds at most 1,000 changes, and `.more`
    says whether another waits. A cursor stays valid after `migrate`.
    """
    limit, only = min(checked_count(limit, "limit", 1), _MOST_CHANGES), optional_text(namespace, "namespace")
    with ctx.read() as (db, view):
        reached = {name: feed.head(db, name) for name in view.versions} if after == NOW else _positions(after)
        names = [name for name in view.versions if only in (None, name)]
        streams = [feed.following(db, name, reached.get(name, 0), limit + 1) for name in names]
        # Merging keeps each namespace's own order, even where writers' clocks disagree.
        entries = list(islice(heapq.merge(*streams, key=lambda entry: entry.at), limit))
        stored = {each.id: each for each in memories.select(db, memories.with_ids({e.memory for e in entries}))}
    return Changes(
        changes=[
            Change(
                event=Event(entry.event),
                id=entry.memory,
                namespace=entry.namespace,
                agent=entry.agent,
                at=from_micros(entry.at),
                memory=stored.get(entry.memory),
            )
            for entry in entries
        ],
        cursor=_cursor(reached | {entry.namespace: entry.position for entry in entries}),
        more=sum(map(len, streams)) > limit,
    )


def named(db: Connection, view: View, name: str) -> Memory:
    if memory := memories.find(db, view, required_text(name, "id or key")):
        return memory
    raise NotFound(f"There is no memory with the id or key {name!r}. Find it with `engram recall` or `engram list`.")


def _cursor(positions: dict[str, int]) -> str:
    """A position for each namespace. One counter for all would make every writer wait for every other."""
    return base64.urlsafe_b64encode(json.dumps(positions, separators=(",", ":")).encode()).decode().rstrip("=")


def _positions(cursor: object) -> dict[str, int]:
    if cursor is None:
        return {}
    if isinstance(cursor, str):
        with suppress(ValueError, RecursionError):
            read = json.loads(base64.urlsafe_b64decode(f"{cursor}=="))
            if isinstance(read, dict) and all(type(each) is int and 0 <= each < 2**63 for each in read.values()):
                return read
    raise InvalidInput(f"That is not a cursor. Give the one that the last call returned, or {NOW!r}, or none.")
