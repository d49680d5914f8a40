"""A session's automatic handoff: one for each session, brought up to date, which expires by itself."""

import hashlib
from dataclasses import replace
from datetime import timedelta

from engram.curate.points import is_telling, subject_of
from engram.curate.summaries import standing
from engram.domain.handoffs import KEY_PREFIX, SESSION, is_automatic, worktree_of
from engram.domain.kinds import Kind, Status
from engram.domain.records import Memory
from engram.domain.requests import Draft
from engram.domain.summaries import Aspect, Point, Summary
from engram.domain.times import from_micros, to_micros
from engram.recall.embedding import Indexer
from engram.runtime import Context
from engram.store import memories
from engram.store import summaries as rows
from engram.store.database import Connection
from engram.store.memories import CURRENT, LIVE
from engram.store.summaries import Progress
from engram.store.view import View, Where, next_revision
from engram.text.shape import make_key, make_title
from engram.write.drafting import prepare
from engram.write.versions import Versions

_IMPORTANCE = 0.3
_JUST_SAVED = timedelta(minutes=15)
_KEY_WORDS = 4


def hand_off(
    ctx: Context, db: Connection, view: View, session: Progress, points: list[Point], through: int, *, is_due: bool
) -> bool:
    """Whether one was written. One that waits is brought up to date even when none is due."""
    settings = ctx.settings.summaries
    at = min(from_micros(session.last_at), ctx.now)
    until = (at + timedelta(days=settings.handoff_days)).astimezone(ctx.zone).replace(second=0, microsecond=0)
    if not settings.handoffs or through <= session.handed or until <= ctx.now:
        return False
    ours = Where("m.namespace = ? AND m.kind = 'handoff' AND m.project = ?", (session.namespace, session.project))
    earlier = memories.select(db, ours.also(f"m.source = ? AND {CURRENT}", _source(session)))
    waits = any(each.status in (Status.OPEN, Status.STALE) for each in earlier)
    chosen = standing(points, ctx.settings.briefing.handoff_chars)
    if not waits and (not is_due or _is_trivial(ctx, db, session, chosen) or _has_own(db, ours, session)):
        return False
    if not chosen:
        return False
    summary = Summary(name=session.session, points=chosen)
    title = make_title(subject_of(chosen[0].text), ctx.settings.write.title_chars)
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
    memory, versions = prepare(ctx, draft).memory, Versions(db, view, Indexer(ctx, [], embed=False))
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
    before = to_micros(ctx.now - timedelta(days=ctx.settings.summaries.handoff_days))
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


def _is_trivial(ctx: Context, db: Connection, session: Progress, points: list[Point]) -> bool:
    if any(each.aspect in (Aspect.BLOCKED, Aspect.PARKED) for each in points):
        return False
    least = ctx.settings.summaries.trivial_turns
    few = db.rows(f"SELECT 1 FROM turns t WHERE {session.turns.sql} LIMIT ?", [*session.turns.parameters, least])
    return len(few) < least or not any(map(is_telling, points)) or all(each.aspect is Aspect.ASKED for each in points)


def _has_own(db: Connection, ours: Where, session: Progress) -> bool:
    """Whether the session has just left one by hand, which says it better."""
    recent = ours.also(f"{LIVE} AND m.observed_at >= ?", to_micros(from_micros(session.last_at) - _JUST_SAVED))
    saved: list[Memory] = memories.select(db, recent)
    return any(not is_automatic(each) and worktree_of(each) == session.worktree for each in saved)
