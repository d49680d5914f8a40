"""A statement's `until`: the wording that is kept, and how the caller is told that it was understood."""

from dataclasses import replace
from datetime import date, datetime

from engram.core.kinds import Status
from engram.core.records import Memory, Remembered
from engram.db import lapsed, memories
from engram.db.database import Connection
from engram.db.view import View
from engram.language.conditions import Awaits, Condition, stored_condition, understand
from engram.runtime import Context
from engram.search.notes import date_remarks, needs_judgement


def as_text(ctx: Context, until: object) -> object:
    """A date or a time as it is stored. Anything else is left to be checked as text."""
    if isinstance(until, datetime):
        return ctx.time(until, "until").isoformat()
    return until.isoformat() if isinstance(until, date) else until


def settled_wording(ctx: Context, until: str | None, said_at: datetime) -> str | None:
    """Another memory is named by id, which outlasts a change of key and holds none of its words."""
    if until is None:
        return None
    condition = understand(until, said_at.astimezone(ctx.zone))
    if condition.awaits is not Awaits.MEMORY:
        return str(condition)
    with ctx.read() as (db, view):
        other = memories.find(db, view, condition.subject)
    return str(Condition(Awaits.MEMORY, other.id)) if other else until


def is_retired(view: View, memory: Memory) -> bool:
    return memory.id in view.lapsed or (memory.status is Status.RESOLVED and memory.until is not None)


def explained(ctx: Context, db: Connection, view: View, result: Remembered) -> Remembered:
    """With notes on the days that its relative dates mean, and on when it retires."""
    memory = replace(result.memory, notes=(*result.memory.notes, *date_remarks(result.memory, ctx.zone)))
    result = replace(result, memory=memory)
    if not memory.until or memory.status not in (Status.OPEN, Status.STALE):
        return result
    if lapsed.holds(db, view, memory.until, ctx.now, ctx.zone):
        warning = f"Its until ({memory.until}) has come already, so it is retired. Give another until to keep it."
        return replace(result, memory=replace(memory, status=Status.RESOLVED), warnings=[*result.warnings, warning])
    return replace(result, memory=replace(memory, notes=(*memory.notes, _explanation(ctx, db, view, memory))))


def _explanation(ctx: Context, db: Connection, view: View, memory: Memory) -> str:
    condition = stored_condition(memory.until or "")
    if condition.awaits is Awaits.DATE:
        if "T" in condition.subject:
            return f"Retires on {condition.ends_at(ctx.zone).astimezone(ctx.zone):%A %Y-%m-%d at %H:%M}"
        return f"Retires at the end of {date.fromisoformat(condition.subject):%A %Y-%m-%d}"
    if condition.awaits is Awaits.MEMORY:
        if other := memories.find(db, view, condition.subject):
            return f"Retires when {other.key} [{other.id}] is resolved"
    elif not needs_judgement(memory):
        return f"Retires when {condition}"
    return f'"{memory.until}" is nothing that Engram can check here, so it stays until someone resolves it'
