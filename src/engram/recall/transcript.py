"""Reading the log in order: its sessions, and a turn among its neighbours."""

from engram.domain.checks import checked_count, required_text
from engram.domain.errors import NotFound
from engram.domain.records import LoggedSession, Turn
from engram.domain.times import from_micros
from engram.runtime import Context
from engram.store import turns
from engram.store.database import marks
from engram.store.view import Where


def logged_sessions(ctx: Context, limit: int) -> list[LoggedSession]:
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


def turns_around(ctx: Context, turn: str, each_side: int) -> list[Turn]:
    most = checked_count(each_side, "each_side")
    with ctx.read() as (db, view):
        own = Where("t.namespace = ?", (view.agent,))
        if not (found := turns.numbered(db, own.also("t.id = ?", required_text(turn, "turn's id")))):
            raise NotFound(f"The log has no turn {turn!r}; it may have expired. Search with `engram recall --log`.")
        ((number, middle),) = found.items()
        session = own.also("t.session = ?", middle.session)
        before = turns.select(db, session.also("t.seq < ?", number), "t.seq DESC", most)
        return [*reversed(before), middle, *turns.select(db, session.also("t.seq > ?", number), "t.seq", most)]
