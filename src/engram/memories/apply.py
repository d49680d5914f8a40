"""Carries out a plan: the rows, the links, the questions for the user and the entries of the journal."""

import re
from dataclasses import replace
from datetime import timedelta

from engram.core.fields import DETAILS
from engram.core.kinds import IN_USE, Action, Link, Origin, Status, Topic
from engram.core.memory_marks import CAPTURED, is_captured
from engram.core.records import Memory, Remembered
from engram.db import disputes, edges, inbox, journal, memories, repeats
from engram.db.database import Connection
from engram.db.view import next_revision
from engram.memories.inference import Tie
from engram.memories.plan import Plan, Step, had_to_repeat, no_invariant, raised_importance
from engram.memories.versions import Versions
from engram.runtime import Context

_PROPOSED = ("text", "title", "kind", "scope", "personal", "importance", "data", *DETAILS)
_LINES = re.compile(r":\d+(-\d+)?$")
_STRENGTHEN = 0.3  # the share of a memory's doubt that an independent repeat removes
_SITTING = timedelta(hours=6)  # repeats with no source count as one within this time


def apply(ctx: Context, versions: Versions, plan: Plan) -> Remembered:
    versions.begin()
    result = replace(_STEPS[plan.step](ctx, versions, plan), warnings=list(plan.warnings))
    if plan.step not in (Step.ADD, Step.SUPERSEDE) or result.memory.status not in IN_USE:
        return result
    stored = result.memory
    _untie(ctx, versions, stored, plan)
    for each in plan.ties:
        versions.begin()
        tie(ctx, versions, stored, each)
        if each.link is not Link.FOLLOWS:  # which is no decision, and would stand between `undo` and the last one
            action = Topic.CONFLICT if each.link is Link.CONTRADICTS else "amended"
            versions.record(ctx, action, each.reason, [stored, each.other])
    return replace(result, conflicts=[each.other for each in plan.ties if _is_asked(stored, each)])


def _nothing(ctx: Context, versions: Versions, plan: Plan) -> Remembered:
    return Remembered(memory=plan.earlier[0], action=Action.DUPLICATE)


def _fold(ctx: Context, versions: Versions, plan: Plan) -> Remembered:
    """The repeat is stored only if it has new words or a new source, or the user had to correct an agent again."""
    db, repeat, holder = versions.db, plan.memory, plan.earlier[0]
    if plan.changes:
        holder = versions.change(holder, **plan.changes)
    said = [holder, *journal.restatements(db, [holder.id])]
    is_trusted = repeat.origin.trust > Origin.AGENT.trust
    has_new_words = all(memories.digest(each.text) != memories.digest(repeat.text) for each in said)
    is_independent = is_trusted and not any(_is_same_occasion(db, repeat, each) for each in said)
    if repeat.origin is Origin.USER:
        disputes.drop_until(db, ctx.caller.agent, holder.id, repeat.observed_at)
    if is_trusted and not is_captured(repeat):
        holder = adopt(db, holder)
    is_repeated = had_to_repeat(repeat, holder, said[1:])
    if is_independent:
        holder = versions.change(holder, confidence=round(holder.confidence + _STRENGTHEN * (1 - holder.confidence), 4))
    if has_new_words or is_independent or is_repeated:
        stored = versions.add_restatement(repeat, holder, stands_if_undone=has_new_words)
        if is_repeated:
            repeats.add(db, stored)
            holder = versions.change(holder, importance=raised_importance(holder))
        versions.record(ctx, Action.DUPLICATE, plan.reason, [stored, holder])
    return Remembered(memory=holder, action=Action.DUPLICATE)


def _add(ctx: Context, versions: Versions, plan: Plan) -> Remembered:
    memory = plan.memory
    stored = versions.add(replace(memory, key=versions.free_key(memory.key)) if plan.needs_free_key else memory)
    if plan.asks_for_invariant:
        inbox.add(versions.db, Topic.INVARIANT, [stored], versions.project_of(stored), ctx.now)
    return Remembered(memory=stored, action=Action.CREATED)


def _supersede(ctx: Context, versions: Versions, plan: Plan) -> Remembered:
    stored, replaced = versions.supersede(list(plan.earlier), plan.memory, lifts=plan.lifts_guard)
    _record(ctx, versions, plan, stored)
    if plan.is_repeated_correction:
        repeats.add(versions.db, stored)
    return Remembered(memory=stored, action=plan.action, replaced=replaced)


def _backdate(ctx: Context, versions: Versions, plan: Plan) -> Remembered:
    stored = versions.add_late(plan.memory, max(plan.earlier, key=lambda each: each.observed_at))
    if stored.id == plan.memory.id:  # or the history had it already
        _record(ctx, versions, plan, stored)
    return Remembered(memory=stored, action=Action.CREATED)


def _propose(ctx: Context, versions: Versions, plan: Plan) -> Remembered:
    memory, earlier = plan.memory, list(plan.earlier)
    details = ({"hides": earlier[0].id} if plan.hides else {}) | {"key": memory.key, "layer": memory.layer}
    for item in inbox.open_items(versions.db, versions.view):
        waiting, *others = item.memories
        is_same = all(getattr(waiting, name) == getattr(memory, name) for name in _PROPOSED)
        if is_same and item.details == details and {each.id for each in others} == {each.id for each in earlier}:
            return Remembered(memory=waiting, action=Action.CREATED, conflicts=earlier)
    stored = versions.add(replace(no_invariant(memory), key=versions.free_key(memory.key), status=Status.ARCHIVED))
    inbox.add(versions.db, Topic.REPLACE, [stored, *earlier], versions.project_of(stored), ctx.now, **details)
    return Remembered(memory=stored, action=Action.CREATED, conflicts=earlier)


_STEPS = {
    Step.NOTHING: _nothing,
    Step.FOLD: _fold,
    Step.ADD: _add,
    Step.SUPERSEDE: _supersede,
    Step.BACKDATE: _backdate,
    Step.PROPOSE: _propose,
}


def _record(ctx: Context, versions: Versions, plan: Plan, stored: Memory) -> None:
    if plan.if_undone:
        versions.if_undone(stored, plan.if_undone)
    versions.record(ctx, plan.action, plan.reason, [stored, *plan.earlier])


def tie(ctx: Context, versions: Versions, new: Memory, to: Tie) -> None:
    is_late = not to.link.is_mutual and new.observed_at < to.other.observed_at
    source, target = (to.other, new) if is_late else (new, to.other)
    versions.link(source, to.link, target)
    if _is_asked(new, to):
        versions.ask(ctx, Topic.CONFLICT, [new, to.other])


def _is_asked(new: Memory, to: Tie) -> bool:
    """Across scopes each holds in its own place, so nobody is asked."""
    return to.link is Link.CONTRADICTS and to.other.scope is new.scope


def _untie(ctx: Context, versions: Versions, stored: Memory, plan: Plan) -> None:
    """A link passes to a successor, which may no longer disagree."""
    if not plan.unties:
        return
    rivals = {each.other(stored.id) for each in edges.of(versions.db, versions.view, [stored.id], Link.CONTRADICTS)}
    rivals -= {each.other.id for each in plan.ties if each.link is Link.CONTRADICTS}
    for old in (each for each in plan.unties if each.id in rivals):
        versions.unlink(stored, Link.CONTRADICTS, old)
        versions.record(ctx, journal.KEPT_BOTH, "the two no longer disagree", [stored, old])


def adopt(db: Connection, memory: Memory) -> Memory:
    """Someone asked for what this says, so it no longer counts as merely captured."""
    if not is_captured(memory):
        return memory
    data = {name: value for name, value in memory.data.items() if name != CAPTURED}
    memories.change(db, memory, next_revision(db, memory.namespace), data=data)
    return replace(memory, data=data)


def _is_same_occasion(db: Connection, one: Memory, other: Memory) -> bool:
    if one.source and other.source:
        return _occasion(db, one.namespace, one.source) == _occasion(db, other.namespace, other.source)
    return one.author == other.author and abs(one.observed_at - other.observed_at) < _SITTING


def _occasion(db: Connection, namespace: str, source: str) -> tuple[str, str]:
    """A turn stands for its session, and some lines for their file."""
    sql = "SELECT session FROM turns WHERE id = ? AND namespace = ?"
    if source.startswith("turn:") and (rows := db.rows(sql, [source.removeprefix("turn:"), namespace])):
        return "session", rows[0][0]
    return "source", _LINES.sub("", source)
