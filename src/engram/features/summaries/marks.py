"""Marks on sessions that were compacted or have ended, which say that a handoff is due."""

from dataclasses import dataclass
from datetime import datetime

from engram.core.checks import checked_count
from engram.core.errors import InvalidInput
from engram.core.requests import When
from engram.core.times import from_micros, to_micros
from engram.db.holdings import Holding, Kept, declare
from engram.memories.drafts import Redactor
from engram.runtime import Context, operation

_COLUMNS = {"compacted": "compacted_at", "ended": "ended_at"}


@dataclass(frozen=True, kw_only=True)
class Session:
    """A session that lost its context, and so is due a handoff."""

    id: str
    client: str | None
    compacted_at: datetime | None
    ended_at: datetime | None


@operation()
def mark_session(ctx: Context, session: str, mark: str, *, client: str | None = None, at: When | None = None) -> None:
    """Note that a session was "compacted" or has "ended", which makes its handoff due.

    The latest mark of each sort stands, in whatever order they arrive.
    """
    if not isinstance(mark, str) or mark not in _COLUMNS:
        raise InvalidInput(f"A session cannot be marked {mark!r}. Use one of: {', '.join(_COLUMNS)}.")
    clean, column = Redactor(), _COLUMNS[mark]
    names = [clean.required(session, "session"), clean.optional(client, "client")]
    moment = to_micros(ctx.time(ctx.now if at is None else at, "at"))
    with ctx.write(shared=()) as (db, view):
        db.run(
            f"INSERT INTO sessions (namespace, session, client, {column}) VALUES (?, ?, ?, ?)"
            f" ON CONFLICT (namespace, session) DO UPDATE SET {column} = excluded.{column}"
            f" WHERE coalesce(sessions.{column} < excluded.{column}, TRUE)",
            [view.agent, *names, moment],
        )


@operation(reads=True)
def marked_sessions(ctx: Context, *, limit: int = 20) -> list[Session]:
    """The sessions that were marked, the latest first."""
    with ctx.read() as (db, view):
        rows = db.rows(
            "SELECT session, client, compacted_at, ended_at FROM sessions WHERE namespace = ? ORDER BY"
            " CASE WHEN compacted_at > ended_at THEN compacted_at ELSE coalesce(ended_at, compacted_at) END DESC"
            " LIMIT ?",
            [view.agent, checked_count(limit, "limit")],
        )
    return [
        Session(id=name, client=client, compacted_at=cut and from_micros(cut), ended_at=end and from_micros(end))
        for name, client, cut, end in rows
    ]


declare(Holding("sessions", Kept.EXPORTED))
