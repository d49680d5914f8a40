"""All that happened, a page at a time: sessions, additions, and the decisions of the journal."""

import heapq
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice

from engram.core.checks import checked_count, required_text
from engram.core.kinds import Choice
from engram.core.records import Activity, Memory
from engram.core.times import from_micros, to_micros
from engram.db import journal, memories
from engram.db.database import Connection
from engram.db.view import View, Where
from engram.features.graph.job import LINKED
from engram.features.review.actors import MADE_IT, Actor, is_proposal, maker_of
from engram.runtime import Context, operation
from engram.search.lookup import LoggedSession, logged_sessions

_SHOWN = 3  # of the memories of one moment
_OF_TREE = "(j.actor = 'tree' OR j.action = 'moved')"
_WITHOUT_ENTRY = Where(
    "NOT EXISTS (SELECT 1 FROM journal_memories about CROSS JOIN journal j"
    f" WHERE about.memory = m.id AND about.position = 0 AND j.id = about.entry AND {MADE_IT.sql})",
    MADE_IT.parameters,
)


class Only(Choice):
    ALL = "all"
    SESSIONS = "sessions"
    MEMORIES = "memories"


@dataclass(frozen=True, kw_only=True)
class Moment:
    """A session, an entry of the journal, or else the memories that one write added."""

    at: datetime
    session: LoggedSession | None = None
    entry: Activity | None = None
    maker: Actor | None = None
    """Of an addition."""
    is_proposal: bool = False
    memories: list[Memory] = field(default_factory=list)
    """The first few."""
    count: int = 0


@operation(reads=True)
def timeline(ctx: Context, only: str = "all", *, start: int = 0, limit: int = 40) -> list[Moment]:
    """The latest first, after the first `start`."""
    shown, stop = Only.parse(only), checked_count(start, "start") + checked_count(limit, "limit", 1)
    sessions = [] if shown is Only.MEMORIES else logged_sessions(ctx, limit=stop)
    streams: list[list[tuple[Moment, Where | None]]] = [
        [(Moment(at=it.latest_at, session=it), None) for it in sessions]
    ]
    with ctx.read() as (db, view):
        if shown is not Only.SESSIONS:
            entries = journal.headings(db, view.memories(), stop)
            # What is older than a full page of entries cannot be on this one.
            since = min(to_micros(each.at) for each in entries) if entries[stop - 1 :] else -(2**63)
            streams += [[(Moment(at=each.at, entry=each), None) for each in entries], _additions(db, view, stop, since)]
        merged = heapq.merge(*streams, key=lambda pair: pair[0].at, reverse=True)
        return [_with_memories(db, *pair) for pair in islice(merged, start, stop)]


@operation(reads=True)
def entry_and_sequel(ctx: Context, entry: str) -> list[Activity]:
    """The entry if it is there, and then the latest that stands in the way of undoing it, if any does."""
    with ctx.read() as (db, view):
        found = journal.headings(db, view.any_memory().also("j.id = ?", required_text(entry, "entry")), 1)
        later = view.any_memory().also(
            "j.undone_at IS NULL AND j.seq > (SELECT seq FROM journal WHERE id = ?) AND j.action <> ?"
            " AND j.id IN (SELECT b.entry FROM journal_memories a JOIN journal_memories b ON b.memory = a.memory"
            " WHERE a.entry = ?)",
            entry,
            LINKED,
            entry,
        )
        if found:
            is_of_tree = found[0].actor == "tree" or found[0].action == "moved"
            found += journal.headings(db, later.also(f"{'' if is_of_tree else 'NOT '}{_OF_TREE}"), 1)
        return [replace(each, memories=journal.concerned(db, each.id, 1)[0]) for each in found]


def _additions(db: Connection, view: View, most: int, since: int) -> list[tuple[Moment, Where | None]]:
    """Each with the condition that finds its memories. A time with none has an entry instead, so `most` are enough."""
    here = Where("m.recorded_at >= ?", (since,)).tested(view.memories())
    sql = f"SELECT DISTINCT m.recorded_at FROM memories m WHERE {here.sql} ORDER BY 1 DESC LIMIT ?"
    if not (times := db.column(sql, [*here.parameters, most])):
        return []
    plain = here.also(_WITHOUT_ENTRY.sql, *_WITHOUT_ENTRY.parameters)
    rows = db.rows(
        "SELECT m.recorded_at, max(m.seq), min(m.seq), m.origin, m.author, count(*) FROM memories m"
        f" WHERE m.recorded_at >= ? AND {plain.sql} GROUP BY m.recorded_at, m.origin, m.author ORDER BY 1 DESC, 2 DESC",
        [times[-1], *plain.parameters],
    )
    alike = "m.seq BETWEEN ? AND ? AND m.recorded_at = ? AND m.origin = ? AND m.author = ?"
    return [
        (Moment(at=from_micros(at), count=count), plain.also(alike, first, last, at, origin, author))
        for at, last, first, origin, author, count in rows
    ]


def _with_memories(db: Connection, moment: Moment, added: Where | None) -> Moment:
    if moment.entry:
        some, count = journal.concerned(db, moment.entry.id, _SHOWN)
        return replace(moment, entry=replace(moment.entry, memories=some), memories=some, count=count)
    if added:
        some = memories.select(db, added, limit=_SHOWN)
        return replace(moment, memories=some, maker=maker_of(db, some[0]), is_proposal=is_proposal(db, some[0]))
    return moment
