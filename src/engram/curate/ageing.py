"""The jobs that put memories away: those whose `until` has come, and captured ones that nobody uses."""

from datetime import datetime, timedelta, timezone

from engram.domain.capture import is_captured
from engram.domain.curation import Work
from engram.domain.kinds import Answer, Kind, Layer, Status, Topic
from engram.domain.records import Memory
from engram.domain.times import to_micros
from engram.recall.embedding import Indexer
from engram.runtime import Context
from engram.store import jobs, journal, memories
from engram.store.database import Connection
from engram.store.lapsed import RETIRED, holds
from engram.store.view import View
from engram.write.versions import Versions

ACTOR = "upkeep"
ARCHIVED = "archived unused"
UNANSWERED = "left unanswered"
_PIECE = 200
_LASTING = (Kind.IDENTITY, Kind.FEEDBACK, Kind.SKILL)
# A job does not know its user's zone, so it waits until a date has ended everywhere. Reads do not wait.
_LAST_ZONE = timezone(timedelta(hours=-12))
_ENDING = "SELECT id, until FROM memories WHERE namespace = ? AND until IS NOT NULL AND status IN ('open', 'stale')"
# The conditions are those of the index memories_idle, word for word.
_IDLE = (
    "SELECT coalesce(used_at, recorded_at), seq, id FROM memories"
    """ WHERE namespace = ? AND status IN ('open', 'stale') AND data LIKE '%"captured"%'"""
    " AND coalesce(used_at, recorded_at) BETWEEN ? AND ? AND (coalesce(used_at, recorded_at) > ? OR seq > ?)"
    " ORDER BY 1, 2 LIMIT ?"
)
_UNANSWERED = (
    "SELECT i.id, about.memory FROM inbox i JOIN inbox_memories about ON about.item = i.id AND about.position = 0"
    " WHERE i.namespace = ? AND i.answer IS NULL AND i.topic = ? AND i.raised_at < ?"
)
_IDLE_SINCE, _IDLE_ROW = "archive: idle since", "archive: row"


def retire(ctx: Context) -> Work:
    with ctx.runtime.database.read() as db:
        if not db.rows(f"{_ENDING} LIMIT 1", [ctx.caller.agent]):
            return Work()
    with ctx.write(shared=()) as (db, view):
        ended, versions = _ended(ctx, db, view), Versions(db, view, Indexer(ctx, [], embed=False))
        for memory in memories.select(db, memories.with_ids(ended[:_PIECE])):
            versions.change(memory, status=Status.RESOLVED)
            versions.record(ctx, RETIRED, "Its until has come.", [memory], actor=ACTOR)
    return Work({"retired": len(ended[:_PIECE])}, more=len(ended) > _PIECE)


def _ended(ctx: Context, db: Connection, view: View) -> list[str]:
    return [
        id_
        for id_, until in db.rows(_ENDING, [view.agent])
        if holds(db, view, until, ctx.now, _LAST_ZONE) and not journal.was_undone(db, RETIRED, [id_])
    ]


def lapse_questions(ctx: Context) -> Work:
    """Doubtful captures that nobody answers make room in the inbox. They stay archived, as they were meanwhile."""
    if not (days := ctx.settings.upkeep.question_days):
        return Work()
    with ctx.write(shared=()) as (db, view):
        waiting = db.rows(_UNANSWERED, [view.agent, str(Topic.CAPTURE), to_micros(ctx.now - timedelta(days=days))])
        due = {id_: item for item, id_ in waiting if not journal.was_undone(db, UNANSWERED, [id_])}
        versions = Versions(db, view, Indexer(ctx, [], embed=False))
        for memory in memories.select(db, memories.with_ids(due)):
            versions.answer(ctx, due[memory.id], Answer.DECLINE)
            versions.record(ctx, UNANSWERED, f"It waited in the inbox for {days:g} days.", [memory], actor=ACTOR)
    return Work({"unanswered captures closed": len(due)})


def archive(ctx: Context) -> Work:
    """Reads on through the memories in order of last use. Using one moves it ahead, to be met again."""
    if not (days := ctx.settings.upkeep.archive_days):
        return Work()
    ctx.runtime.uses.flush()
    horizon, archived = ctx.now - timedelta(days=days), 0
    with ctx.write(shared=()) as (db, view):
        rows, versions = _next_idle(db, view.agent, horizon), Versions(db, view, Indexer(ctx, [], embed=False))
        for memory in memories.select(db, memories.with_ids(rows)):
            if _may_age(db, memory) and not _was_touched(ctx, db, memory, horizon):
                versions.change(memory, status=Status.ARCHIVED)
                reason = f"It was captured, and nobody has used it for {days:g} days."
                versions.record(ctx, ARCHIVED, reason, [memory], actor=ACTOR)
                archived += 1
    return Work({"archived": archived}, more=len(rows) == _PIECE)


def _next_idle(db: Connection, namespace: str, horizon: datetime) -> list[str]:
    since, row, until = (
        jobs.cursor(db, namespace, _IDLE_SINCE),
        jobs.cursor(db, namespace, _IDLE_ROW),
        to_micros(horizon),
    )
    rows = db.rows(_IDLE, [namespace, since, until, since, row, _PIECE])
    since, row = rows[-1][:2] if rows else min((since, row), (until, 0))  # back, if the clock was set back
    jobs.set_cursor(db, namespace, _IDLE_SINCE, since)
    jobs.set_cursor(db, namespace, _IDLE_ROW, row)
    return [id_ for *_, id_ in rows]


def _may_age(db: Connection, memory: Memory) -> bool:
    if not is_captured(memory) or memory.kind in _LASTING or memory.layer is Layer.INVARIANT:
        return False
    return not journal.was_undone(db, ARCHIVED, [memory.id])


def _was_touched(ctx: Context, db: Connection, memory: Memory, horizon: datetime) -> bool:
    """Saying it again, editing it or reopening it is a use too."""
    ((latest,),) = db.rows(
        "SELECT max(j.at) FROM journal_memories about JOIN journal j ON j.id = about.entry"
        " WHERE about.memory = ? AND j.actor NOT IN (?, 'verify')",
        [memory.id, ACTOR],
    )
    if latest is None or latest <= to_micros(horizon):
        return False
    db.run("UPDATE memories SET used_at = ? WHERE id = ?", [min(latest, to_micros(ctx.now)), memory.id])
    return True
