"""Today and yesterday, from the log: what each session was asked, and how it ended."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta

from engram.briefing.layout import Entry, Form
from engram.briefing.wording import plain
from engram.domain.records import Turn
from engram.domain.times import from_micros, to_micros
from engram.runtime import Context
from engram.store import turns
from engram.store.database import Connection
from engram.store.view import View, Where
from engram.text.frame import without_frames

_TURNS_SCANNED = 2000
_TURNS_TRIED = 4
_TELLING_CHARS = 20


def digest(ctx: Context, db: Connection, view: View) -> Iterator[Entry]:
    """One entry a session, the latest first."""
    today = ctx.now.astimezone(ctx.zone).date()
    start = datetime.combine(today - timedelta(days=1), time(), ctx.zone)
    end = datetime.combine(today + timedelta(days=1), time(), ctx.zone)
    recent = view.turns().also("t.origin <> 'untrusted' AND t.at >= ? AND t.at < ?", to_micros(start), to_micros(end))
    limits = ctx.settings.briefing
    for session, last_at in _latest_sessions(db, recent, limits.digest_sessions):
        within = recent.also("t.session = ?", session)
        asked = _telling(turns.select(db, within.also("t.role = 'user'"), "t.seq", _TURNS_TRIED), limits.digest_chars)
        replies = turns.select(db, within.also("t.role = 'assistant'"), "t.seq DESC", _TURNS_TRIED)
        quotes = (("The user began", asked), ("The last reply", _telling(replies, limits.digest_chars)))
        if parts := [f"{label}: “{quote}”" for label, quote in quotes if quote]:
            local = last_at.astimezone(ctx.zone)
            when = f"- {'Today' if local.date() == today else 'Yesterday'} {local:%H:%M}."
            yield [Form(" ".join([when, *parts])), Form(f"{when} {parts[0]}")]


def _latest_sessions(db: Connection, recent: Where, limit: int) -> list[tuple[str, datetime]]:
    last_at: dict[str, int] = {}
    for role in ("user", "assistant"):
        latest = f"SELECT t.session, t.at FROM turns t WHERE {recent.sql} AND t.role = ? ORDER BY t.at DESC LIMIT ?"
        sql = f"SELECT session, max(at) FROM ({latest}) latest GROUP BY session"
        for session, at in db.rows(sql, [*recent.parameters, role, _TURNS_SCANNED]):
            last_at[session] = max(at, last_at.get(session, 0))
    latest_first = sorted(last_at.items(), key=lambda item: item[1], reverse=True)
    return [(session, from_micros(at)) for session, at in latest_first[:limit]]


def _telling(tried: list[Turn], chars: int) -> str:
    """The first turn that says more than a greeting, or else the longest."""
    texts = [plain(without_frames(turn.text), chars) for turn in tried]
    return next((text for text in texts if len(text) >= _TELLING_CHARS), max(texts, key=len, default=""))
