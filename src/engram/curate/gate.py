"""The gate between the log and the memories: when it opens, and how each turn passes it once."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta

from engram.curate.admitting import Tally, admit
from engram.curate.distilling import Distilled, Distiller, Stretch
from engram.curate.plain_distiller import PlainDistiller
from engram.curate.significance import screen
from engram.domain.caller import ProjectRef
from engram.domain.capture import Captured
from engram.domain.kinds import Origin
from engram.domain.times import to_micros
from engram.repo.repeats import Documents
from engram.runtime import Context
from engram.store import undistilled

_CONTEXT_TURNS = 12


def is_due(ctx: Context) -> bool:
    """Whether enough turns wait, or one has waited long enough, or its session has ended or lost its context."""
    settings, agent = ctx.settings.capture, ctx.caller.agent
    if not settings.enabled:
        return False
    overdue = to_micros(ctx.now - timedelta(minutes=settings.after_minutes))
    with ctx.runtime.database.read() as db:
        return undistilled.count(db, agent, settings.after_turns) >= settings.after_turns or undistilled.any_ripe(
            db, agent, overdue
        )


def open_gate(ctx: Context, distiller: Distiller | None = None, *, limit: int | None = None) -> Captured:
    """Distil the waiting turns of every project, oldest first; at most `limit` of them.

    Each stretch is committed by itself, so an error leaves only the rest waiting.
    """
    if not ctx.settings.capture.enabled:
        return Captured()
    total, agent = Tally(), ctx.caller.agent
    with ctx.runtime.database.read() as db:
        left = undistilled.count(db, agent, limit)
    while left > 0 and (found := _next_stretch(ctx, min(left, ctx.settings.capture.stretch_turns))):
        project, stretch = found
        left -= len(stretch.turns)
        total.add(_pass(_within(ctx, project), distiller or PlainDistiller(), stretch, _documents(ctx, project)))
    with ctx.runtime.database.read() as db:
        waiting = undistilled.count(db, agent)
    dropped = dict(Counter(total.dropped.values()).most_common())
    return Captured(turns=total.turns, kept=total.kept, doubtful=total.doubtful, dropped=dropped, waiting=waiting)


def _next_stretch(ctx: Context, size: int) -> tuple[str, Stretch] | None:
    with ctx.runtime.database.read() as db:
        if not (first := undistilled.first(db, ctx.caller.agent)):
            return None
        turns, before = undistilled.starting_at(db, first, size), undistilled.before(db, first, _CONTEXT_TURNS)
    return first.project, Stretch(turns, before)


def _pass(ctx: Context, distiller: Distiller, stretch: Stretch, documents: list[Documents]) -> Tally:
    screened = {turn.id: reason for turn in stretch.turns if (reason := screen(turn))}
    distilled = distiller.distil(ctx, stretch) if len(screened) < len(stretch.turns) else Distilled([])
    return admit(ctx, stretch, Distilled(distilled.claims, distilled.dropped | screened), distiller.name, documents)


def _within(ctx: Context, project: str) -> Context:
    """A turn brings its own project and origin, whoever opens the gate. Capture never writes to a shared namespace."""
    ref = ProjectRef(project) if project else None
    return Context(ctx.runtime, replace(ctx.caller, project=ref, trust=Origin.USER, writes=frozenset()), ctx.now)


def _documents(ctx: Context, project: str) -> list[Documents]:
    """A token's paths are on another machine, and must not make a server read its own files."""
    if not project or not ctx.caller.holds_store:
        return []
    with ctx.runtime.database.read() as db:
        return [Documents(root) for root in undistilled.checkouts(db, project)]
