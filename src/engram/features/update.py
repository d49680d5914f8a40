"""The operation `update`: a new version of a memory, or a change of its status."""

from dataclasses import replace
from typing import Any

from engram.core.corrections import with_guard
from engram.core.errors import InvalidInput, NotAllowed, StoreUnavailable
from engram.core.fields import STORED, UPDATABLE, WORDING
from engram.core.kinds import Action, Answer, Kind, Layer, Origin, Scope, Status, Topic
from engram.core.memory_marks import edited_source, is_from_file, is_habit, without_headings
from engram.core.records import Draft, Memory, Remembered
from engram.db import inbox, memories
from engram.db.database import Connection
from engram.db.view import View
from engram.features.tree.changes import checked_path, file_under
from engram.handle import Handle
from engram.language.shape import make_title
from engram.memories.apply import apply
from engram.memories.drafts import Candidate, is_guarded, prepare
from engram.memories.off_record import refuse_if_withheld
from engram.memories.plan import WAITS, Plan, Step, proposal
from engram.memories.until import explained, is_retired
from engram.memories.versions import Versions
from engram.runtime import Context, operation
from engram.search.index import Indexer
from engram.search.lookup import named

_MEANING = (*WORDING, "kind", "data")
_FIELDS = tuple(name for name in UPDATABLE if name in STORED)
_OFFERS = (Topic.REPLACE, Topic.EDITED, Topic.ARRIVED)
_SETTABLE = (Status.OPEN, Status.RESOLVED, Status.ARCHIVED)


@operation()
def update(ctx: Context, name: str, changes: dict[str, Any]) -> Remembered:
    """Make a new version with these fields changed; "" clears one. `status` and `branch` make no version."""
    fields, status = checked(changes)
    path = checked_path(fields.pop("branch")) if "branch" in fields else None
    with ctx.read() as (db, view):
        seen = changeable(ctx, db, view, name)
        if is_retired(view, seen) and status is None and fields.get("until") is not None:
            status = Status.OPEN
        elif is_retired(view, seen) and status is Status.OPEN:  # or it would retire again at once
            fields.setdefault("until", "")
    candidate = revised(ctx, seen, fields)
    refuse_if_withheld(ctx, [candidate.memory] if candidate and fields.keys() & {*WORDING} else [])
    indexer = Indexer(ctx, [candidate.memory] if candidate else [], embed=True)
    with ctx.write(shared=[seen.namespace]) as (db, view):
        current = changeable(ctx, db, view, name)
        if (current.id, current.status) != (seen.id, seen.status):
            raise StoreUnavailable(f"Another writer has just changed {seen.key}. Read it, and try again.")
        versions, result = Versions(db, view, indexer), Remembered(memory=current, action=Action.DUPLICATE)
        if candidate:
            result = replace(
                apply(ctx, versions, _plan(ctx, versions, candidate, current)), redacted=candidate.redacted
            )
        if status and status is not result.memory.status and not result.conflicts:
            result = _with_status(ctx, versions, result, status)
        if path is not None:
            has_moved = file_under(ctx, db, [result.memory], versions.project_of(result.memory), path)
            if has_moved and result.action is Action.DUPLICATE:
                result = replace(result, action=Action.MERGED)
        if fields.get("until"):
            result = explained(ctx, db, view, result)
        ctx.conclude(db, result)
    indexer.finish()
    return result


def checked(changes: dict[str, Any]) -> tuple[dict[str, Any], Status | None]:
    known = (*UPDATABLE, "status", "branch")
    if unknown := [name for name in changes if name not in known]:
        raise InvalidInput(f"Cannot update {unknown[0]!r}. Use any of: {', '.join(known)}.")
    if not (fields := {name: value for name, value in changes.items() if value is not None}):
        raise InvalidInput("There is nothing to update. Give a new text, why, scope, status or other field.")
    status = Status.parse(fields.pop("status")) if "status" in fields else None
    if status and status not in _SETTABLE:
        raise InvalidInput(f"The status {status} is not set by hand. Use one of: {', '.join(_SETTABLE)}.")
    return fields, status


def changeable(ctx: Context, db: Connection, view: View, name: str) -> Memory:
    """The latest version of the memory with this id or key, if the caller may change it. Mind `is_guarded` too."""
    memory = memories.latest_version(db, named(db, view, name))
    if not memories.count(db, view.memories().also("m.id = ?", memory.id)):
        raise InvalidInput(f"{name} belongs to the project {memory.project}. Update it from there.")
    ctx.caller.writable(memory.namespace)
    if ctx.caller.trust is Origin.UNTRUSTED:
        raise NotAllowed("An untrusted caller cannot update memories. Use a token with more trust.")
    if ctx.caller.trust is Origin.AGENT and _is_held(db, memory):
        raise NotAllowed(f"{memory.key} is archived unless the user says otherwise. They can run `engram review`.")
    return memory


def _is_held(db: Connection, memory: Memory) -> bool:
    """A proposal that the user has not accepted, or a memory that waits to be erased."""
    return memory.status is Status.ARCHIVED and (
        None in inbox.answers_about(db, Topic.ERASE, memory)
        or any(answer != Answer.ACCEPT for topic in _OFFERS for answer in inbox.answers_about(db, topic, memory))
    )


def revised(ctx: Context, current: Memory, fields: dict[str, Any]) -> Candidate | None:
    """The next version, or None if it would be the same.

    It is drafted anew from the current values, then what the change implies, then `fields`; the last one wins.
    """
    values = {name: getattr(current, name) for name in (*_FIELDS, "key", "namespace")}
    candidate = prepare(ctx, Draft(**values | _implied(ctx, current, fields) | fields))
    if "guard" not in fields:
        candidate = replace(candidate, memory=with_guard(candidate.memory, current.guard))
    changed = {name for name in _FIELDS if getattr(candidate.memory, name) != getattr(current, name)}
    if not changed & {"data" if name in ("concerns", "guard") else name for name in fields}:
        return None
    if "text" in changed:
        status = Status.OPEN if current.status is Status.STALE else current.status
        return candidate.changed(status=status, observed_at=max(candidate.memory.observed_at, current.observed_at))
    # The words are still their author's, so an update never raises their origin.
    origin = current.origin.capped_at(ctx.caller.trust) if changed & {*_MEANING} else current.origin
    if origin is Origin.UNTRUSTED and (candidate.memory.layer is Layer.INVARIANT or candidate.memory.guard):
        raise NotAllowed("Untrusted text cannot be an invariant or a guard. Remember it in your own words.")
    if fields.get("guard"):  # the user takes the rule over, so its file can no longer change it
        origin = Origin.USER
    return candidate.changed(status=current.status, observed_at=current.observed_at, origin=origin)


def _implied(ctx: Context, current: Memory, fields: dict[str, Any]) -> dict[str, Any]:
    """What follows from a change unless the caller says otherwise. None has a field worked out afresh."""
    implied: dict[str, Any] = {}
    if fields.get("text", current.text) != current.text:
        implied.update(source=None, confidence=None)
        if is_habit(current):
            implied["importance"] = None
        if current.title == make_title(current.text):
            implied["title"] = None
        if source := edited_source(current, ctx.caller.trust):
            implied["source"] = source
            if is_from_file(current):
                implied.update(title=None, data=without_headings(current))
    kind = Kind.parse(fields.get("kind", current.kind))
    if kind is not current.kind and current.layer is current.kind.default_layer:
        implied["layer"] = kind.default_layer
    if fields.get("until") and implied.get("layer", current.layer) is Layer.LONG:
        implied["layer"] = Layer.SHORT
    if Layer.parse(fields.get("layer", implied.get("layer", current.layer))) is Layer.INVARIANT:
        implied["scope"] = Scope.GLOBAL
    return implied


def _plan(ctx: Context, versions: Versions, edit: Candidate, current: Memory) -> Plan:
    memory = edit.memory
    if (holder := versions.holder_of_key(memory)) and holder.id != current.id:  # it is moving to another scope
        raise InvalidInput(
            f"{holder.id} has the key {memory.key} in that scope already. Update that one, or forget one of them."
        )
    if ctx.caller.trust is Origin.AGENT and (memory.layer is Layer.INVARIANT or is_guarded(current)):
        return proposal(replace(memory, origin=memory.origin.capped_at(Origin.AGENT)), [current])
    quotes_the_user = memory.source != current.source and (memory.source or "").startswith("turn:")
    reason = "an agent edited it on the user's word" if quotes_the_user else f"{ctx.caller.who} edited it"
    return Plan(Step.SUPERSEDE, memory, [current], Action.SUPERSEDED, reason, lifts_guard="guard" in edit.stated)


def _with_status(ctx: Context, versions: Versions, result: Remembered, status: Status) -> Remembered:
    db, view, memory = versions.db, versions.view, result.memory
    if ctx.caller.trust is Origin.AGENT and is_guarded(memory):
        asked = [item for item in inbox.open_items(db, view) if item.memories[0].id == memory.id]
        if not any(item.topic is Topic.STATUS and item.details["status"] == status for item in asked):
            inbox.add(db, Topic.STATUS, [memory], versions.project_of(memory), ctx.now, status=status)
        return replace(result, warnings=[*result.warnings, f"Marking {memory.key} {status} {WAITS}"])
    action = Action.MERGED if result.action is Action.DUPLICATE else result.action
    changed = versions.change(memory, status=status)
    versions.record(ctx, "marked", f"{ctx.caller.who} marked it {status}", [changed])
    return replace(result, memory=changed, action=action)


def resolve(memory: Handle, name: str) -> Memory:
    """Mark a task or blocker as done. It leaves the briefing, and recall still finds it."""
    return _set_status(memory, name, Status.RESOLVED)


def archive(memory: Handle, name: str) -> Memory:
    """Put a memory away: only `status="archived"` finds it."""
    return _set_status(memory, name, Status.ARCHIVED)


def reopen(memory: Handle, name: str) -> Memory:
    """Bring back a resolved or archived memory."""
    return _set_status(memory, name, Status.OPEN)


def _set_status(memory: Handle, name: str, status: Status) -> Memory:
    result = memory.run(update, name, {"status": status})
    if result.memory.status is not status:
        raise NotAllowed(" ".join(result.warnings))
    return result.memory
