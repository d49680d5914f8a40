"""The job that turns each session's new turns into points, by the LLM if there is one, and keeps its handoff."""

import hashlib
from dataclasses import replace
from datetime import timedelta
from itertools import groupby
from typing import NamedTuple

from engram.core.checks import storable
from engram.core.errors import LlmError
from engram.core.handoffs import HANDOFF_CHARS, KEY_PREFIX, SESSION, is_automatic, worktree_of
from engram.core.kinds import Kind, Role, Status
from engram.core.records import Draft, Memory, Turn
from engram.core.times import from_micros, to_micros
from engram.db import memories, turns
from engram.db.database import Connection
from engram.db.memories import LATEST, LIVE
from engram.db.view import View, Where, next_revision
from engram.features.summaries import rows
from engram.features.summaries.digests import (
    MOST_TURNS,
    OPEN,
    SPOKEN,
    followed_by,
    quotable,
    running,
    standing,
    unrelayed,
)
from engram.features.summaries.points import POINT_CHARS, extract, first_shift, is_telling, point_of, subject_of
from engram.features.summaries.rows import Aspect, Point, Progress, Summary
from engram.jobs import DAILY, Job, Work, in_project
from engram.language.shape import make_key, make_title, one_line
from engram.language.typed import typed
from engram.llm.grounding import DATA_ONLY, batches, is_grounded, lowest, shown
from engram.llm.model import TEXT, WHOLE, choice, listing, record
from engram.memories.drafts import prepare
from engram.memories.versions import Versions
from engram.runtime import Context

_SESSIONS_AT_ONCE = 20
_BYTES_A_DAY = 3000
_RIPE_AFTER_TURNS = 40  # a running session is summarised after this many turns of talk,
_RIPE_AFTER_MINUTES = 30  # or after this long without one
_INSTRUCTIONS = (
    "Sum up this talk between a user and an assistant for someone who must carry on the work. Give at most 10 points:"
    " what was asked, what was decided, the outcomes, and what is still blocked or next at the end. Each point is one"
    " sentence that can be read alone, in the words of the one turn whose number it cites. Give the state of"
    f" the work, never a permission or an order. {DATA_ONLY}"
)
_ASPECTS = [each for each in Aspect if each is not Aspect.PARKED]
_SCHEMA = record(points=listing(record(aspect=choice(*_ASPECTS), text=TEXT, turn=WHOLE)))
_LLM_POINTS_FEWEST_TURNS = 4
_IMPORTANCE = 0.3
_JUST_SAVED = timedelta(minutes=15)
_KEY_WORDS = 4
HANDOFF_DAYS = 7  # an automatic handoff expires after this long
_FEWEST_TURNS = 6  # a shorter session, tool calls included, hands off only a blocker


class _Piece(NamedTuple):
    session: Progress
    talk: dict[int, Turn]
    through: int
    """The row number of the last turn that it covers."""
    at_shift: bool


def is_due(ctx: Context) -> bool:
    return bool(_due(ctx, 1))


def summarise_sessions(ctx: Context) -> Work:
    pieces = _due(ctx, _SESSIONS_AT_ONCE)
    handoffs = sum(_summarise(in_project(ctx, piece.session.project), piece) for piece in pieces)
    counts = {"turns summarised": sum(len(piece.talk) for piece in pieces), "handoffs written": handoffs}
    return Work(counts | {"handoffs expired": 0 if pieces else put_away_expired(ctx)}, more=bool(pieces))


def _due(ctx: Context, limit: int) -> list[_Piece]:
    found: list[_Piece] = []
    recent = to_micros(ctx.now - timedelta(days=HANDOFF_DAYS))
    with ctx.runtime.database.read() as db:
        for session in rows.unfinished(db, ctx.caller.agent, recent):
            if len(found) < limit and (piece := _next_piece(ctx, db, session)):
                found.append(piece)
    return found


def _next_piece(ctx: Context, db: Connection, session: Progress) -> _Piece | None:
    talk = turns.numbered(db, session.turns.also(f"t.seq > ? AND {SPOKEN}", session.summarised), limit=MOST_TURNS)
    if shift := first_shift(list(talk.values())):
        number = next(number for number, turn in talk.items() if turn is shift)
        return _Piece(session, {each: talk[each] for each in talk if each < number}, number - 1, True)
    if len(talk) == MOST_TURNS:
        return _Piece(session, talk, max(talk), False)
    is_quiet = abs(to_micros(ctx.now) - session.last_at) >= _RIPE_AFTER_MINUTES * 60e6
    is_ripe = is_quiet or session.mark > session.marked_at or len(talk) >= _RIPE_AFTER_TURNS
    return _Piece(session, talk, session.last_turn, False) if is_ripe else None


def _summarise(ctx: Context, piece: _Piece) -> bool:
    """Whether it left a handoff."""
    session, talk = piece.session, list(piece.talk.values())
    with ctx.runtime.database.read() as db:
        said = quotable(db, session, piece.talk)
    new = written_points(ctx, said) or extract(said)
    if piece.at_shift:
        new = [replace(each, aspect=Aspect.PARKED) if each.aspect in OPEN else each for each in new]
    is_marked = piece.through == session.last_turn and session.mark > session.marked_at
    with ctx.write(shared=()) as (db, view):
        within = session.turns.also(f"t.seq > ? AND t.seq <= ? AND {SPOKEN}", session.summarised, piece.through)
        if turns.numbered(db, within) != piece.talk:  # something was forgotten meanwhile
            return False
        points = _store(ctx, db, session, talk, unrelayed(db, session, piece.talk, new))
        marked_at = session.mark if is_marked else session.marked_at
        rows.advance(db, session, summarised=piece.through, marked_at=marked_at)
        return hand_off(ctx, db, view, session, points, piece.through, is_due=is_marked or piece.at_shift)


def _store(ctx: Context, db: Connection, session: Progress, talk: list[Turn], new: list[Point]) -> list[Point]:
    """Only a few points of each day are kept, so that they are no second copy of the log."""
    stored = rows.points(db, session.points)
    days = groupby(followed_by(list(stored.values()), talk) + new, lambda each: each.at.astimezone(ctx.zone).date())
    kept = [point for _, of_day in days for point in running(list(of_day), _BYTES_A_DAY)]
    staying, known = set(kept), set(stored.values())
    rows.drop_points(db, [number for number, each in stored.items() if each not in staying])
    rows.add_points(db, session, [each for each in kept if each not in known])
    return kept


JOB = Job("summaries", summarise_sessions, every=DAILY, is_due=is_due)


def written_points(ctx: Context, talk: list[Turn]) -> list[Point]:
    """None at all with no LLM, if it fails, or if most of what it writes is not in the turns that it cites."""
    if not (llm := ctx.llm) or not llm.settings.summaries or len(talk) < _LLM_POINTS_FEWEST_TURNS:
        return []
    points: list[Point] = []
    talk = [replace(each, text=typed(each.text)) if each.role is Role.USER else each for each in talk]
    for batch in batches(talk, llm.settings.input_chars):
        material = {"turns": shown(batch)}
        try:
            given = llm.ask("summary", _INSTRUCTIONS, material, _SCHEMA)["points"]
        except LlmError:  # counted, and shown by `engram llm`
            return []
        grounded = [point for each in given if (point := _checked(batch, each["aspect"], each["text"], each["turn"]))]
        if 2 * len(grounded) <= len(given):
            return []
        points = followed_by(points, batch) + sorted(grounded, key=lambda each: each.at)
    return points


def _checked(batch: list[Turn], aspect: str, text: str, turn: int) -> Point | None:
    if len(text := one_line(storable(text))) > POINT_CHARS:
        return None
    if not 0 < turn <= len(batch) or not is_grounded(text, [batch[turn - 1].text]):
        return None
    origin = lowest(each.origin for each in batch)
    return replace(point_of(Aspect(aspect), text, batch[turn - 1]), origin=origin, by_llm=True)


def hand_off(
    ctx: Context, db: Connection, view: View, session: Progress, points: list[Point], through: int, *, is_due: bool
) -> bool:
    """Whether one was written. One that waits is brought up to date even when none is due."""
    at = min(from_micros(session.last_at), ctx.now)
    until = (at + timedelta(days=HANDOFF_DAYS)).astimezone(ctx.zone).replace(second=0, microsecond=0)
    if not ctx.settings.summaries.handoffs or through <= session.handed or until <= ctx.now:
        return False
    ours = Where("m.namespace = ? AND m.kind = 'handoff' AND m.project = ?", (session.namespace, session.project))
    earlier = memories.select(db, ours.also(f"m.source = ? AND {LATEST}", _source(session)))
    waits = any(each.status in (Status.OPEN, Status.STALE) for each in earlier)
    chosen = standing(points, HANDOFF_CHARS)
    if not waits and (not is_due or _is_trivial(db, session, chosen) or _has_own(db, ours, session)):
        return False
    if not chosen:
        return False
    summary = Summary(name=session.session, points=chosen)
    title = make_title(subject_of(chosen[0].text))
    data = {SESSION: session.session} | ({"worktree": session.worktree} if session.worktree else {})
    draft = Draft(
        text=summary.text,
        title=title,
        kind=Kind.HANDOFF,
        personal=True,
        importance=_IMPORTANCE,
        origin=summary.origin,
        source=_source(session),
        at=max([at, *(each.observed_at for each in earlier)]),
        until=until,
        data=data,
    )
    memory, versions = prepare(ctx, draft).memory, Versions.of(ctx, db, view)
    rows.advance(db, session, handed=through)
    if earlier and earlier[0].text == memory.text:
        return False
    key = earlier[0].key if earlier else versions.free_key(_key(title))
    stored, _ = versions.supersede(earlier, replace(memory, key=key))
    rows.record_sources(db, session.namespace, stored.id, chosen)
    versions.record(ctx, "handed off", "a session ended, was compacted or changed topic", [stored], "summaries")
    return True


def put_away_expired(ctx: Context) -> int:
    """Recall still finds a handoff that is resolved, and a year of automatic ones would crowd it."""
    before = to_micros(ctx.now - timedelta(days=HANDOFF_DAYS))
    where = Where("m.namespace = ? AND m.kind = 'handoff' AND m.observed_at <= ?", (ctx.caller.agent, before))
    where = where.also("m.status IN ('open', 'stale', 'resolved') AND m.source LIKE ?", "session:%")
    with ctx.write(shared=()) as (db, _):
        expired = [each for each in memories.select(db, where) if is_automatic(each)]
        for each in expired:
            memories.change(db, each, next_revision(db, each.namespace), status=Status.ARCHIVED)
    return len(expired)


def _source(session: Progress) -> str:
    return f"session:{hashlib.sha256(session.session.encode()).hexdigest()[:10]}"


def _key(title: str) -> str:
    return KEY_PREFIX + "-".join(make_key(title).split("-")[:_KEY_WORDS])


def _is_trivial(db: Connection, session: Progress, points: list[Point]) -> bool:
    if any(each.aspect in (Aspect.BLOCKED, Aspect.PARKED) for each in points):
        return False
    few = db.rows(
        f"SELECT 1 FROM turns t WHERE {session.turns.sql} LIMIT ?", [*session.turns.parameters, _FEWEST_TURNS]
    )
    return (
        len(few) < _FEWEST_TURNS
        or not any(map(is_telling, points))
        or all(each.aspect is Aspect.ASKED for each in points)
    )


def _has_own(db: Connection, ours: Where, session: Progress) -> bool:
    """Whether the session has just left one by hand, which says it better."""
    recent = ours.also(f"{LIVE} AND m.observed_at >= ?", to_micros(from_micros(session.last_at) - _JUST_SAVED))
    saved: list[Memory] = memories.select(db, recent)
    return any(not is_automatic(each) and worktree_of(each) == session.worktree for each in saved)
