"""What saying a thing again does to the memory that holds it."""

import re
from dataclasses import replace
from datetime import timedelta

from engram.domain.capture import CAPTURED, is_captured
from engram.domain.kinds import Action, Origin
from engram.domain.records import Memory
from engram.runtime import Context
from engram.store import disputes, journal, memories, repeats
from engram.store.database import Connection
from engram.store.view import next_revision
from engram.write.correcting import had_to_repeat, raised_importance
from engram.write.versions import Versions

_LINES = re.compile(r":\d+(-\d+)?$")


def fold(ctx: Context, db: Connection, versions: Versions, repeat: Memory, holder: Memory, reason: str) -> Memory:
    """Keep the repeat behind its holder, unless it has neither new words nor a new source. Returns the holder."""
    said = [holder, *journal.restatements(db, [holder.id])]
    has_new_words = all(memories.digest(each.text) != memories.digest(repeat.text) for each in said)
    is_independent = repeat.origin.trust > Origin.AGENT.trust and not any(
        _is_same_occasion(ctx, db, repeat, each) for each in said
    )
    if repeat.origin is Origin.USER:
        disputes.drop_until(db, ctx.caller.agent, holder.id, repeat.observed_at)
    if repeat.origin.trust > Origin.AGENT.trust and not is_captured(repeat):
        holder = adopt(db, holder)
    is_repeated = had_to_repeat(ctx, repeat, holder, said[1:])
    if not (has_new_words or is_independent or is_repeated):
        return holder
    if is_independent:
        gain = ctx.settings.reconcile.strengthen * (1 - holder.confidence)
        holder = versions.change(holder, confidence=round(holder.confidence + gain, 4))
    stored = versions.add_restatement(repeat, holder, stands_if_undone=has_new_words)
    if is_repeated:
        repeats.add(db, stored)
        holder = versions.change(holder, importance=raised_importance(ctx, holder))
    versions.record(ctx, Action.DUPLICATE, reason, [stored, holder])
    return holder


def adopt(db: Connection, memory: Memory) -> Memory:
    """Someone asked for what this says, so it no longer counts as merely captured."""
    if not is_captured(memory):
        return memory
    data = {name: value for name, value in memory.data.items() if name != CAPTURED}
    memories.change(db, memory, next_revision(db, memory.namespace), data=data)
    return replace(memory, data=data)


def _is_same_occasion(ctx: Context, db: Connection, one: Memory, other: Memory) -> bool:
    if one.source and other.source:
        return _occasion(db, one.namespace, one.source) == _occasion(db, other.namespace, other.source)
    return one.author == other.author and (
        abs(one.observed_at - other.observed_at) < timedelta(hours=ctx.settings.reconcile.sitting_hours)
    )


def _occasion(db: Connection, namespace: str, source: str) -> tuple[str, str]:
    """A turn stands for its session, and some lines for their file."""
    sql = "SELECT session FROM turns WHERE id = ? AND namespace = ?"
    if source.startswith("turn:") and (rows := db.rows(sql, [source.removeprefix("turn:"), namespace])):
        return "session", rows[0][0]
    return "source", _LINES.sub("", source)
