"""What a briefing takes from the log: this session so far, today and yesterday, and the days before."""

from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta
from typing import NamedTuple

from engram.briefing.layout import Entry, Form
from engram.briefing.wording import plain
from engram.curate import summaries
from engram.curate.significance import relays
from engram.domain.checks import required_text
from engram.domain.records import Turn
from engram.domain.summaries import Point
from engram.domain.times import from_micros, to_micros
from engram.runtime import Context
from engram.store import summaries as rows
from engram.store import turns
from engram.store.database import Connection
from engram.store.view import View, Where
from engram.text.frame import without_frames

_TURNS_SCANNED = 2000
_TURNS_TRIED = 4
_PAGES_COMPARED = 12
_OPENING_CHARS = 300
_TELLING_CHARS = 20
_POINTS_A_LINE = 3
_EARLIER_DAYS = 7


class Past(NamedTuple):
    session: str | None = None
    so_far: Iterable[Entry] = ()
    recent: Iterable[Entry] = ()
    earlier: Iterable[Entry] = ()


def from_log(ctx: Context, db: Connection, view: View, session: str | None) -> Past:
    so_far: list[Entry] = []
    if session is not None:
        points = summaries.session_points(ctx, db, view, required_text(session, "session"))
        room = ctx.settings.briefing.handoff_chars
        if points := summaries.running(points, room):
            forms = (points, summaries.running(points, room // 3))
            so_far = [[Form("\n".join(f"- {plain(str(each), room)}" for each in form)) for form in forms if form]]
    return Past(session, so_far, _recent(ctx, db, view, session), _earlier(ctx, db, view))


def _earlier(ctx: Context, db: Connection, view: View) -> Iterator[Entry]:
    """One entry a day, for a week."""
    today = ctx.now.astimezone(ctx.zone).date()
    for day in (today - timedelta(days=back) for back in range(2, _EARLIER_DAYS + 1)):
        span = summaries.midnight(ctx, day), summaries.midnight(ctx, day + timedelta(days=1))
        points = rows.points(db, rows.visible(view).also("at >= ? AND at < ?", *span))
        if entry := _rolled_up(ctx, f"- {day:%a %Y-%m-%d}.", list(points.values())):
            yield entry


def _rolled_up(ctx: Context, when: str, points: list[Point]) -> Entry:
    chars = ctx.settings.briefing.digest_chars
    chosen = summaries.rolled_up(points, _POINTS_A_LINE * chars)
    forms = (chosen, [max(chosen, key=lambda each: each.weight)]) if chosen else ()
    quoted = ((f"{each.aspect.capitalize()}: “{plain(each.text, chars)}”" for each in form) for form in forms)
    return [Form(" ".join([when, *parts])) for parts in quoted]


def _recent(ctx: Context, db: Connection, view: View, told: str | None) -> Iterator[Entry]:
    """One entry a session, the latest first. Until it is summarised, that is its first request and last reply."""
    today = ctx.now.astimezone(ctx.zone).date()
    start = datetime.combine(today - timedelta(days=1), time(), ctx.zone)
    end = datetime.combine(today + timedelta(days=1), time(), ctx.zone)
    recent = view.turns().also("t.origin <> 'untrusted' AND t.at >= ? AND t.at < ?", to_micros(start), to_micros(end))
    limits = ctx.settings.briefing
    for session, last_at in _latest_sessions(db, recent, limits.digest_sessions):
        local = last_at.astimezone(ctx.zone)
        when = f"- {'Today' if local.date() == today else 'Yesterday'} {local:%H:%M}."
        if session == told:
            continue
        points = rows.points(db, rows.visible(view).also("session = ? AND at >= ?", session, to_micros(start)))
        if entry := _rolled_up(ctx, when, list(points.values())):
            yield entry
            continue
        within = recent.also("t.session = ?", session)
        asked = _telling(turns.select(db, within.also("t.role = 'user'"), "t.seq", _TURNS_TRIED), limits.digest_chars)
        replies = turns.select(db, within.also("t.role = 'assistant'"), "t.seq DESC", _TURNS_TRIED)
        fetched = view.turns().also("t.session = ? AND t.origin = 'untrusted'", session)
        pages = turns.select(db, fetched, "t.seq DESC", _PAGES_COMPARED)
        replies = [each for each in replies if not relays(each.text[:_OPENING_CHARS], pages, ctx.settings.capture.echo)]
        quotes = (("The user began", asked), ("The last reply", _telling(replies, limits.digest_chars)))
        if parts := [f"{label}: “{quote}”" for label, quote in quotes if quote]:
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
