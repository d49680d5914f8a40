"""The job that turns each session's new turns into points, and leaves a handoff when one is due."""

from dataclasses import replace
from datetime import timedelta
from itertools import groupby
from typing import NamedTuple

from engram.curate.auto_handoffs import hand_off, put_away_expired
from engram.curate.job import in_project
from engram.curate.llm_points import written_points
from engram.curate.points import extract
from engram.curate.summaries import MOST_TURNS, OPEN, SPOKEN, followed_by, quotable, running, unrelayed
from engram.curate.topics import first_shift
from engram.domain.curation import Work
from engram.domain.records import Turn
from engram.domain.summaries import Aspect, Point
from engram.domain.times import to_micros
from engram.runtime import Context
from engram.store import summaries as rows
from engram.store import turns
from engram.store.database import Connection
from engram.store.summaries import Progress

_SESSIONS_AT_ONCE = 20
_BYTES_A_DAY = 3000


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
    recent = to_micros(ctx.now - timedelta(days=ctx.settings.summaries.handoff_days))
    with ctx.runtime.database.read() as db:
        for session in rows.unfinished(db, ctx.caller.agent, recent):
            if len(found) < limit and (piece := _next_piece(ctx, db, session)):
                found.append(piece)
    return found


def _next_piece(ctx: Context, db: Connection, session: Progress) -> _Piece | None:
    settings = ctx.settings.summaries
    talk = turns.numbered(db, session.turns.also(f"t.seq > ? AND {SPOKEN}", session.summarised), limit=MOST_TURNS)
    if shift := first_shift(list(talk.values())):
        number = next(number for number, turn in talk.items() if turn is shift)
        return _Piece(session, {each: talk[each] for each in talk if each < number}, number - 1, True)
    if len(talk) == MOST_TURNS:
        return _Piece(session, talk, max(talk), False)
    is_quiet = abs(to_micros(ctx.now) - session.last_at) >= settings.quiet_minutes * 60e6
    is_ripe = is_quiet or session.mark > session.marked_at or len(talk) >= settings.every_turns
    return _Piece(session, talk, session.last_turn, False) if is_ripe else None


def _summarise(ctx: Context, piece: _Piece) -> bool:
    """Whether it left a handoff."""
    session, talk = piece.session, list(piece.talk.values())
    with ctx.runtime.database.read() as db:
        said = quotable(db, session, piece.talk)
    new = written_points(ctx, said) or extract(said, ctx.settings.summaries.point_chars)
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
