"""The operations `summary` and `digests`. Both choose among points as they are read, so neither can be out of date."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from itertools import takewhile

from engram.core.checks import checked_count, required_text
from engram.core.kinds import Period
from engram.core.records import Turn
from engram.core.times import from_micros, to_micros
from engram.db import turns
from engram.db.database import Connection
from engram.db.view import View, Where
from engram.features.summaries import rows
from engram.features.summaries.points import extract, gives_order, is_telling, on_the_record
from engram.features.summaries.rows import Aspect, Point, Summary
from engram.language.shape import BYTES_PER_TOKEN
from engram.language.words import content_terms
from engram.runtime import Context, operation

SPOKEN = "t.role IN ('user', 'assistant') AND t.origin <> 'untrusted'"
MOST_TURNS = 400
OPEN = (Aspect.BLOCKED, Aspect.NEXT)
LEFT = (*OPEN, Aspect.PARKED)
_MOST_LEFT = 4
_SHARED_TERMS = 2
_UNTRUSTED_TURNS, _UNTRUSTED_CHARS = 100, 20_000
_PHRASE_WORDS = 4
_RECENCY, _CROWDING, _SAME = 0.25, 0.08, 0.7
_WEIGHED = 200


@operation(reads=True)
def summary(ctx: Context, session: str, *, budget: int = 400) -> Summary:
    """What a session has asked, decided, done and left open, up to its latest turn and within `budget` tokens.

    It calls no LLM, but uses what one has written.
    """
    session, room = required_text(session, "session"), checked_count(budget, "budget") * BYTES_PER_TOKEN
    with ctx.read() as (db, view):
        return Summary(name=session, points=running(session_points(db, view, session), room))


@operation(reads=True)
def digests(ctx: Context, period: str = "day", *, limit: int = 7, budget: int = 400) -> list[Summary]:
    """Decisions and outcomes by "day", "week" or "month", the latest first, each within `budget` tokens."""
    span, room = Period.parse(period), checked_count(budget, "budget") * BYTES_PER_TOKEN
    found: list[Summary] = []
    limit, before = checked_count(limit, "limit"), 2**62
    with ctx.read() as (db, view):
        ours = rows.visible(view)
        while len(found) < limit:
            where = ours.also("at < ?", before)
            if (latest := db.value(f"SELECT max(at) FROM summary_points WHERE {where.sql}", where.parameters)) is None:
                break
            name, first = _period(span, from_micros(latest).astimezone(ctx.zone).date())
            before = min(midnight(ctx, first), latest)
            if points := rolled_up(rows.points(db, where.also("at >= ?", before)).values(), room):
                found.append(Summary(name=name, points=points))
    return found


def midnight(ctx: Context, day: date) -> int:
    return to_micros(datetime.combine(day, time(), ctx.zone))


def _period(span: Period, day: date) -> tuple[str, date]:
    if span is Period.WEEK:
        return f"{day:%G-W%V}", day - timedelta(days=day.weekday())
    return (f"{day:%Y-%m}", day.replace(day=1)) if span is Period.MONTH else (day.isoformat(), day)


def session_points(db: Connection, view: View, session: str) -> list[Point]:
    """Those that are stored, and those of the turns since."""
    points = list(rows.points(db, rows.visible(view).also("session = ?", session)).values())
    for each in rows.progress(db, Where("p.namespace = ? AND p.session = ?", (view.agent, session))):
        if each.project in view.projects and each.summarised < each.last_turn:
            since = each.turns.also(f"t.seq > ? AND {SPOKEN}", each.summarised)
            talk = {**turns.numbered(db, since, limit=4), **turns.numbered(db, since, "t.seq DESC", MOST_TURNS)}
            new = extract(quotable(db, each, talk))
            points = followed_by(points, talk.values()) + unrelayed(db, each, talk, new)
    return points


def quotable(db: Connection, session: rows.Progress, talk: dict[int, Turn]) -> list[Turn]:
    """In order. The stretch may open with replies to an earlier prompt that is off the record."""
    before = turns.select(
        db, session.turns.also("t.role = 'user' AND t.seq < ?", min(talk, default=0)), "t.seq DESC", 1
    )
    return [each for each in on_the_record([*before, *(talk[number] for number in sorted(talk))]) if each not in before]


def followed_by(points: list[Point], talk: Iterable[Turn]) -> list[Point]:
    """What was open stops being so when the talk goes on."""
    return [each for each in points if each.aspect not in OPEN] if any(True for _ in talk) else points


def unrelayed(db: Connection, session: rows.Progress, talk: dict[int, Turn], points: list[Point]) -> list[Point]:
    """Without those in which the assistant repeats a page or a tool's output."""
    where = session.turns.also("t.origin = 'untrusted' AND t.seq < ?", max(talk, default=0))
    sql = f"SELECT substr(t.text, 1, {_UNTRUSTED_CHARS}) FROM turns t WHERE {where.sql} ORDER BY t.seq DESC LIMIT ?"
    heard = {phrase for text in db.column(sql, [*where.parameters, _UNTRUSTED_TURNS]) for phrase in _phrases(text)}
    typed = {turn.id for turn in talk.values() if turn.role == "user"}
    return [
        each
        for each in points
        if each.turn in typed or 3 * len(_phrases(each.text) & heard) <= len(_phrases(each.text))
    ]


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = [word.strip(".,;:!?`*\"'“”") for word in text.lower().split()]
    return {tuple(words[start : start + _PHRASE_WORDS]) for start in range(len(words) - _PHRASE_WORDS + 1)}


def running(points: list[Point], room: int) -> list[Point]:
    """What is open, how it began and where it stands come first; then the weightiest, the later the better."""
    asked = [each for each in points if each.aspect is Aspect.ASKED]
    done = [each for each in points if each.aspect is Aspect.OUTCOME]
    first = [each for each in points if each.aspect in OPEN] + done[-1:] + points[:1] + asked[-1:]
    first += [each for each in points if each.aspect is Aspect.PARKED][-2:]
    rest = {each: each.weight + _RECENCY * index / len(points) for index, each in enumerate(points)}
    return _fitted(points, first + sorted(rest, key=rest.__getitem__, reverse=True)[:_WEIGHED], room)


def standing(points: list[Point], room: int) -> list[Point]:
    """For a later session: what the work was, what came of it, how it ended and what is open."""
    safe = [each for each in points if not gives_order(each.text)]
    decided = [each for each in safe if each.aspect is Aspect.DECIDED and is_telling(each)]
    done = [each for each in safe if each.aspect is Aspect.OUTCOME]
    chosen = [each for each in safe if each.aspect in LEFT][-_MOST_LEFT:] + _opening(points)
    chosen += [*filter(is_telling, done)][-2:] + headlines(points)[:1] + decided[-1:] + done[-1:]
    return _fitted(points, chosen, room)


def headlines(points: list[Point]) -> list[Point]:
    """A session's decisions, and its outcomes that answer what it set out to do; the best first."""
    subject = {term for each in _opening(points) for term in content_terms(each.text)}
    shared = {each: len(subject & content_terms(each.text)) for each in points if is_news(each)}
    fitting = [each for each in shared if each.aspect is Aspect.DECIDED or shared[each] >= _SHARED_TERMS]
    return sorted(fitting, key=lambda each: (each.aspect is not Aspect.DECIDED, -shared[each]))


def _opening(points: list[Point]) -> list[Point]:
    """The request that says what the work is. Those after the first result are errands along the way."""
    early = takewhile(lambda each: each.aspect is not Aspect.OUTCOME, points)
    return [each for each in early if each.aspect is Aspect.ASKED and is_telling(each) and not gives_order(each.text)][
        :1
    ]


def rolled_up(among: Iterable[Point], room: int) -> list[Point]:
    """The decisions and outcomes that are worth telling, spread over the sessions."""
    points = list(among)
    seen: Counter[str] = Counter()
    worth = {}
    for each in filter(is_news, sorted(points, key=lambda each: -each.weight)):
        worth[each] = each.weight - _CROWDING * seen[each.session]
        seen[each.session] += 1
    return _fitted(points, sorted(worth, key=worth.__getitem__, reverse=True)[:_WEIGHED], room)


def is_news(point: Point) -> bool:
    return point.aspect in (Aspect.DECIDED, Aspect.OUTCOME) and is_telling(point) and not gives_order(point.text)


def _fitted(points: list[Point], best_first: list[Point], room: int) -> list[Point]:
    """As many as fit in `room` bytes, each said once, in the order of `points`."""
    chosen: dict[Point, set[str]] = {}
    for each in best_first:
        if (cost := len(f"{each}\n".encode())) <= room:
            terms = content_terms(each.text)
            if not any(each.aspect is other.aspect and overlap(terms, chosen[other]) >= _SAME for other in chosen):
                chosen[each], room = terms, room - cost
    return [each for each in dict.fromkeys(points) if each in chosen]


def overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / (len(one | other) or 1)
