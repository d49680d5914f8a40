"""The jobs that put away what is old: ended and unused memories, unanswered questions, turns and bookkeeping."""

from collections.abc import Collection
from datetime import datetime, timedelta, timezone
from itertools import takewhile

from engram.core.kinds import Answer, Kind, Layer, Role, Status, Topic
from engram.core.memory_marks import is_captured
from engram.core.records import Memory, Turn
from engram.core.times import system_clock, to_micros
from engram.db import feed, jobs, journal, memories, turns
from engram.db.database import WHOLE_STORE, Connection, Corpus, marks
from engram.db.holdings import drop_with
from engram.db.lapsed import RETIRED, holds
from engram.db.view import View, Where, new_epoch, next_revision
from engram.jobs import ACTOR, DAILY, HOURLY, Job, Reach, Work
from engram.language.words import spellings, stem, tokens
from engram.memories.versions import Versions
from engram.runtime import Context, every_holding
from engram.search import passages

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
_RECENT_PASSAGES = 2000
_HOLDERS_CHECKED = 50
_ROWS = 2000
_ASIDES_KEPT = timedelta(days=30)
_MOST_EXPIRED = 20_000
_JOURNAL_CURSOR = "tidy: journal"
# Other entries explain a memory's history, and later decisions consult them.
_ROUTINE = (ARCHIVED, RETIRED, "stale", "recovered")
_RECEIPT_HOURS = 24  # how long a server recognises a retried write


def retire(ctx: Context) -> Work:
    with ctx.runtime.database.read() as db:
        if not db.rows(f"{_ENDING} LIMIT 1", [ctx.caller.agent]):
            return Work()
    with ctx.write(shared=()) as (db, view):
        ended, versions = _ended(ctx, db, view), Versions.of(ctx, db, view)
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
        versions = Versions.of(ctx, db, view)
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
        rows, versions = _next_idle(db, view.agent, horizon), Versions.of(ctx, db, view)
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
    latest = db.value(
        "SELECT max(j.at) FROM journal_memories about JOIN journal j ON j.id = about.entry"
        " WHERE about.memory = ? AND j.actor NOT IN (?, 'verify')",
        [memory.id, ACTOR],
    )
    if latest is None or latest <= to_micros(horizon):
        return False
    db.run("UPDATE memories SET used_at = ? WHERE id = ?", [min(latest, to_micros(ctx.now)), memory.id])
    return True


def expire(ctx: Context) -> Work:
    """Deletes turns past their retention, but never one that the gate has yet to read."""
    settings, counts = ctx.settings.upkeep, {"tool events deleted": 0, "turns deleted": 0}
    for role in Role:
        days = settings.said_days
        if role is Role.TOOL:
            days = min(filter(None, (days, settings.tool_days)), default=0)
        if days:
            with ctx.write(shared=()) as (db, view):
                old = _past(db, view.agent, role, to_micros(ctx.now - timedelta(days=days)))
                if old:
                    _delete(db, view.agent, old)
            counts["tool events deleted" if role is Role.TOOL else "turns deleted"] += len(old)
    return Work(counts, more=max(counts.values()) >= _PIECE)


def _past(db: Connection, namespace: str, role: Role, horizon: int) -> dict[int, Turn]:
    old = Where("t.namespace = ? AND t.role = ? AND t.at < ?", (namespace, str(role), horizon))
    return turns.numbered(db, old.also("t.distilled <> 0"), "t.at", _PIECE)


def _delete(db: Connection, namespace: str, old: dict[int, Turn]) -> None:
    numbers = list(old)
    passages.expire_turns(db, namespace, next_revision(db, namespace), numbers)
    db.run(f"DELETE FROM turns WHERE seq IN {marks(numbers)}", numbers)
    drop_with(db, every_holding().values(), "turns", [turn.id for turn in old.values()])
    db.run_many(
        "DELETE FROM sessions WHERE namespace = ? AND session = ? AND NOT EXISTS"
        " (SELECT 1 FROM turns t WHERE t.namespace = sessions.namespace AND t.session = sessions.session)",
        [(namespace, session) for session in {turn.session for turn in old.values()}],
    )
    words = {word for turn in old.values() for word in spellings(tokens(turn.text))}
    passages.drop_words(db, Corpus.TURNS, namespace, _unused(db, namespace, words))


def _unused(db: Connection, namespace: str, words: Collection[str]) -> list[str]:
    """A common word shows in the latest passages, which saves listing all that hold it."""
    latest = db.value("SELECT coalesce(max(seq), 0) FROM turns_passages")

    def is_held(term: str, after: int) -> bool:
        listed = db.postings(Corpus.TURNS, [namespace], term, after).split(",")[-_HOLDERS_CHECKED:]
        return bool(passages.items_holding(db, Corpus.TURNS, namespace, [int(each) for each in listed if each]))

    return [word for word in words if not (is_held(stem(word), latest - _RECENT_PASSAGES) or is_held(stem(word), 0))]


def tidy(ctx: Context) -> Work:
    """Drops rows that have served their purpose. It touches no memory and no turn."""
    days = ctx.settings.upkeep.history_days
    horizon = to_micros(ctx.now - timedelta(days=days)) if days else 0
    with ctx.runtime.database.write([WHOLE_STORE]) as db:
        names = db.column("SELECT name FROM namespaces")
        changes = [_trim_feed(db, name, horizon) for name in names]
        read, entries = _trim_journal(db, horizon)
        counts = {"old changes dropped": sum(changes), "old journal entries dropped": entries}
        counts |= {"receipts dropped": _drop_receipts(db), "outbox repeats dropped": _thin_outbox(db)}
        _drop_expiry_notes(db)
        db.run("DELETE FROM asides WHERE at < ? AND reach <> 'onward'", [to_micros(ctx.now - _ASIDES_KEPT)])
    if ctx.runtime.mirror:
        ctx.runtime.mirror.drain_soon()
    return Work(counts, more=_ROWS in (read, *changes))


def _trim_feed(db: Connection, namespace: str, horizon: int) -> int:
    """The latest change stays, because the next one's position follows from it."""
    head = feed.head(db, namespace)
    oldest = feed.following(db, namespace, 0, _ROWS)
    old = list(takewhile(lambda entry: entry.at < horizon and entry.position < head, oldest))
    sql = "DELETE FROM changes WHERE namespace = ? AND position <= ?"
    return db.run(sql, [namespace, old[-1].position]) if old else 0


def _trim_journal(db: Connection, horizon: int) -> tuple[int, int]:
    """How many entries were read, and dropped. One that was undone stays: it keeps a job from doing that again."""
    sql = "SELECT seq, at, id, action, undone_at FROM journal WHERE seq > ? ORDER BY seq LIMIT ?"
    old = list(takewhile(lambda row: row[1] < horizon, db.rows(sql, [jobs.cursor(db, "", _JOURNAL_CURSOR), _ROWS])))
    doomed = [(id_,) for _, _, id_, action, undone_at in old if action in _ROUTINE and undone_at is None]
    db.run_many("DELETE FROM journal WHERE id = ?", doomed)
    db.run_many("DELETE FROM journal_memories WHERE entry = ?", doomed)
    if old:
        jobs.set_cursor(db, "", _JOURNAL_CURSOR, old[-1][0])
    return len(old), len(doomed)


def _drop_receipts(db: Connection) -> int:
    """They are dated by the machine's clock, whatever the caller's says."""
    oldest = system_clock() - timedelta(hours=_RECEIPT_HOURS)
    return db.run("DELETE FROM receipts WHERE at < ?", [to_micros(oldest)])


def _thin_outbox(db: Connection) -> int:
    """While Meilisearch is away, one entry for each memory is enough."""
    return db.run("DELETE FROM outbox WHERE seq NOT IN (SELECT max(seq) FROM outbox GROUP BY memory)")


def _drop_expiry_notes(db: Connection) -> None:
    """Seldom, since every process must then read that namespace's index anew."""
    for name in db.column("SELECT namespace FROM expired_turns GROUP BY 1 HAVING count(*) > ?", [_MOST_EXPIRED]):
        db.run("DELETE FROM expired_turns WHERE namespace = ?", [name])
        new_epoch(db, name)


RETIRE_JOB = Job("retire", retire, HOURLY, by_hand=True, reach=Reach.NAMESPACES, goes_by_age=True)
ARCHIVE_JOB = Job("archive", archive, DAILY, reach=Reach.NAMESPACES, goes_by_age=True)
INBOX_JOB = Job("inbox", lapse_questions, DAILY, goes_by_age=True)
RETENTION_JOB = Job("retention", expire, DAILY, goes_by_age=True)
TIDY_JOB = Job("tidy", tidy, DAILY, reach=Reach.STORE, goes_by_age=True)
