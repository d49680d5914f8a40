"""What a briefing takes from the log: this session so far, today and yesterday, and the days before."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import chain, islice
from typing import NamedTuple

from engram.briefing.layout import Entry, Form
from engram.briefing.wording import plain
from engram.curate import summaries
from engram.domain.checks import required_text
from engram.domain.handoffs import SESSION, worktree_of
from engram.domain.summaries import Aspect, Point
from engram.domain.times import from_micros
from engram.runtime import Context
from engram.store import memories
from engram.store import summaries as rows
from engram.store.database import Connection
from engram.store.view import View, Where

_EARLIER_DAYS = 7
_RECENT_LINES, _EARLIER_LINES = 3, 2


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
    told = {session, _handed_off(ctx, db, view)}
    recent, earlier = _recent(ctx, db, view, told), _earlier(ctx, db, view, told)
    return Past(session, so_far, islice(recent, _RECENT_LINES), islice(earlier, _EARLIER_LINES))


def _handed_off(ctx: Context, db: Connection, view: View) -> str | None:
    """The session that "Last handoff" tells of."""
    waiting = view.memories().also(f"m.kind = 'handoff' AND {memories.LIVE} AND NOT {view.is_lapsed}")
    newest = memories.select(db, waiting, memories.newest_first(ctx.now), 1)
    return next((str(each.data.get(SESSION)) for each in newest if worktree_of(each) == ctx.caller.worktree), None)


def _recent(ctx: Context, db: Connection, view: View, told: set[str | None]) -> Iterator[Entry]:
    """At most a line for each of the latest sessions."""
    today = ctx.now.astimezone(ctx.zone).date()
    start, end = (summaries.midnight(ctx, today + timedelta(days=days)) for days in (-1, 1))
    active = rows.progress(db, Where("p.namespace = ? AND p.last_at >= ? AND p.last_at < ?", (view.agent, start, end)))
    latest = dict.fromkeys(each.session for each in reversed(active) if each.project in view.projects)
    is_latest = True
    for session in list(latest)[: ctx.settings.briefing.digest_sessions]:
        points = [] if session in told else summaries.headlines(summaries.session_points(ctx, db, view, session))
        if best := _best(ctx, (each for each in points if each.at >= from_micros(start)), is_latest=is_latest):
            at = best.at.astimezone(ctx.zone)
            yield _line(f"{'Today' if at.date() == today else 'Yesterday'} {at:%H:%M}", best)
        is_latest = is_latest and not points and session not in told


def _earlier(ctx: Context, db: Connection, view: View, told: set[str | None]) -> Iterator[Entry]:
    """At most a line a day."""
    today = ctx.now.astimezone(ctx.zone).date()
    for day in (today - timedelta(days=back) for back in range(2, _EARLIER_DAYS + 1)):
        span = summaries.midnight(ctx, day), summaries.midnight(ctx, day + timedelta(days=1))
        points = rows.points(db, rows.visible(view).also("at >= ? AND at < ?", *span)).values()
        sessions = Counter(each.session for each in points if each.session not in told)
        longest_first = ([each for each in points if each.session == name] for name, _ in sessions.most_common())
        if best := _best(ctx, chain.from_iterable(map(summaries.headlines, longest_first))):
            yield _line(f"{day:%a %Y-%m-%d}", best)


def _best(ctx: Context, points: Iterable[Point], *, is_latest: bool = False) -> Point | None:
    """What was done before the latest session is in the repository by now. What was decided may not be."""
    points = (each for each in points if is_latest or each.aspect is not Aspect.OUTCOME)
    return next((each for each in points if len(each.text) <= ctx.settings.briefing.digest_chars), None)


def _line(when: str, point: Point) -> Entry:
    return [Form(f"- {when}. {point.aspect.capitalize()}: “{plain(point.text, len(point.text))}”")]
