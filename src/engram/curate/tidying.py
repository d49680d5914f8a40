"""Garbage collection: the jobs that drop rows which have served their purpose. They touch no memory and no turn."""

from datetime import timedelta
from itertools import takewhile

from engram.curate.ageing import ARCHIVED
from engram.domain.curation import Work
from engram.domain.times import system_clock, to_micros
from engram.runtime import Context
from engram.store import feed, jobs
from engram.store.database import WHOLE_STORE, Connection
from engram.store.lapsed import RETIRED
from engram.store.view import new_epoch

_PIECE = 2000
_ASIDES_KEPT = timedelta(days=30)
_MOST_EXPIRED = 20_000
_JOURNAL_CURSOR = "tidy: journal"
# Other entries explain a memory's history, and later decisions consult them.
_ROUTINE = (ARCHIVED, RETIRED, "stale", "recovered")


def tidy(ctx: Context) -> Work:
    days = ctx.settings.upkeep.history_days
    horizon = to_micros(ctx.now - timedelta(days=days)) if days else 0
    with ctx.runtime.database.write([WHOLE_STORE]) as db:
        names = [name for (name,) in db.rows("SELECT name FROM namespaces")]
        changes = [_trim_feed(db, name, horizon) for name in names]
        read, entries = _trim_journal(db, horizon)
        counts = {"old changes dropped": sum(changes), "old journal entries dropped": entries}
        counts |= {"receipts dropped": _drop_receipts(ctx, db), "outbox repeats dropped": _thin_outbox(db)}
        _drop_expiry_notes(db)
        db.run("DELETE FROM asides WHERE at < ? AND reach <> 'onward'", [to_micros(ctx.now - _ASIDES_KEPT)])
    if ctx.runtime.mirror:
        ctx.runtime.mirror.drain_soon()
    return Work(counts, more=_PIECE in (read, *changes))


def _trim_feed(db: Connection, namespace: str, horizon: int) -> int:
    """The latest change stays, because the next one's position follows from it."""
    head = feed.head(db, namespace)
    oldest = feed.following(db, namespace, 0, _PIECE)
    old = list(takewhile(lambda entry: entry.at < horizon and entry.position < head, oldest))
    sql = "DELETE FROM changes WHERE namespace = ? AND position <= ?"
    return db.run(sql, [namespace, old[-1].position]) if old else 0


def _trim_journal(db: Connection, horizon: int) -> tuple[int, int]:
    """How many entries were read, and dropped. One that was undone stays: it keeps a job from doing that again."""
    sql = "SELECT seq, at, id, action, undone_at FROM journal WHERE seq > ? ORDER BY seq LIMIT ?"
    old = list(takewhile(lambda row: row[1] < horizon, db.rows(sql, [jobs.cursor(db, "", _JOURNAL_CURSOR), _PIECE])))
    doomed = [(id_,) for _, _, id_, action, undone_at in old if action in _ROUTINE and undone_at is None]
    db.run_many("DELETE FROM journal WHERE id = ?", doomed)
    db.run_many("DELETE FROM journal_memories WHERE entry = ?", doomed)
    if old:
        jobs.set_cursor(db, "", _JOURNAL_CURSOR, old[-1][0])
    return len(old), len(doomed)


def _drop_receipts(ctx: Context, db: Connection) -> int:
    """They are dated by the machine's clock, whatever the caller's says."""
    oldest = system_clock() - timedelta(hours=ctx.settings.server.receipt_hours)
    return db.run("DELETE FROM receipts WHERE at < ?", [to_micros(oldest)])


def _thin_outbox(db: Connection) -> int:
    """While Meilisearch is away, one entry for each memory is enough."""
    return db.run("DELETE FROM outbox WHERE seq NOT IN (SELECT max(seq) FROM outbox GROUP BY memory)")


def _drop_expiry_notes(db: Connection) -> None:
    """Seldom, since every process must then read that namespace's index anew."""
    for (name,) in db.rows("SELECT namespace FROM expired_turns GROUP BY 1 HAVING count(*) > ?", [_MOST_EXPIRED]):
        db.run("DELETE FROM expired_turns WHERE namespace = ?", [name])
        new_epoch(db, name)
