"""The operations `activity` and `undo`: reading the journal, and reversing any entry of it."""

from engram.core.checks import checked_count, required_text
from engram.core.errors import InvalidInput, NotAllowed, NotFound
from engram.core.kinds import Action, Answer, Link, Origin, Status, Topic
from engram.core.records import Activity, Memory
from engram.db import edges, evidence, inbox, journal, memories, repeats
from engram.db.database import Connection
from engram.db.journal import Effects, State
from engram.db.view import View, Where, next_revision
from engram.features.graph.job import LINKED
from engram.features.review.principles import CONSOLIDATED
from engram.features.tree import changes
from engram.language.shape import make_key
from engram.memories.versions import Versions
from engram.runtime import Context, operation
from engram.search.lookup import named


@operation(reads=True)
def activity(ctx: Context, memory: str | None = None, *, limit: int = 20) -> list[Activity]:
    """What was decided and why, the latest first: here, or about the memory with this id or key."""
    with ctx.read() as (db, view):
        where = view.memories()
        if memory is not None:
            latest = memories.latest_version(db, named(db, view, memory))
            where = journal.concerning([each.id for each in (*memories.earlier_versions(db, latest), latest)])
        return journal.select(db, where, checked_count(limit, "limit"))


@operation()
def undo(ctx: Context, entry: str | None = None, dry_run: bool = False) -> Activity:
    if ctx.caller.trust is not Origin.USER:
        raise NotAllowed("Only the user can undo a decision. They can run `engram undo`.")
    with ctx.write() as (db, view):
        found = _named(db, view, entry) if entry is not None else _latest(db, view)
        namespace, effects = ctx.caller.writable(found.memories[0].namespace), journal.effects_of(db, found.id)
        _refuse_if_overtaken(db, found, effects)
        if dry_run:
            return found
        _restore_memories(ctx, db, view, found, effects)
        _restore_links(db, namespace, effects)
        changes.restore(db, found.id, namespace, effects)
        for item in effects.asked:
            inbox.close(db, item, Answer.DECLINE, ctx.now)
        for item in effects.answered:
            if found.action == CONSOLIDATED and inbox.topic_of(db, item) is Topic.REPLACE:
                inbox.close(db, item, Answer.DECLINE, ctx.now)  # the user has just turned this principle down
            else:
                inbox.reopen(db, item)
        if found.action in (Action.DUPLICATE, Action.MERGED):
            repeats.drop(db, found.memories[0].id)
        if found.action == journal.SETTLED:  # it is a candidate again
            evidence.change(db, evidence.supporting(db, [found.memories[0].id]), memory=None)
        journal.mark_undone(db, found.id, ctx.now)
        return ctx.conclude(db, journal.select(db, Where("j.id = ?", (found.id,)), 1)[0])


def _named(db: Connection, view: View, entry: str) -> Activity:
    if not (found := journal.select(db, view.any_memory().also("j.id = ?", required_text(entry, "entry")), 1)):
        raise NotFound(f"There is no entry {entry!r} in the journal. `engram activity` lists them.")
    if found[0].undone_at:
        raise InvalidInput(f"{entry} is undone already. `engram activity` lists the others.")
    return found[0]


def _latest(db: Connection, view: View) -> Activity:
    """Not another agent's, though it may be in a shared namespace."""
    where = view.memories().also("j.undone_at IS NULL AND ? IN (j.actor, j.namespace)", view.agent)
    # Sorting and linking follow every write, and would hide it.
    where = where.also("j.actor <> 'tree' AND j.action <> ?", LINKED)
    if not (found := journal.select(db, where, 1)):
        raise NotFound("There is nothing to undo here. `engram activity` shows what was decided.")
    return found[0]


def _refuse_if_overtaken(db: Connection, entry: Activity, effects: Effects) -> None:
    for memory in entry.memories:
        if not (shift := effects.memories.get(memory.id)):
            continue
        if _comparable(memories.state(memory, shift.after)) != _comparable(shift.after):
            standing = journal.select(db, journal.concerning([memory.id]).also("j.undone_at IS NULL"), 1)
            remedy = f"Undo {standing[0].id} first" if standing[0].id != entry.id else "Use `engram update` instead"
            raise InvalidInput(f"Cannot undo {entry.id}: {memory.id} has changed since. {remedy}.")
    for item in effects.asked:
        if db.rows("SELECT 1 FROM inbox WHERE id = ? AND answer IS NOT NULL", [item]):
            raise InvalidInput(f"Cannot undo {entry.id}: it has been settled since. Undo that first.")


def _comparable(state: State) -> State:
    """A memory turns stale and recovers by itself, which overrules no decision."""
    return state | {"status": Status.OPEN} if state.get("status") == Status.STALE else state


def _restore_memories(ctx: Context, db: Connection, view: View, entry: Activity, effects: Effects) -> None:
    """The first memory gives its key back to those that return; any other whose key is taken gets a new one."""
    versions, revision = (
        Versions.of(ctx, db, view),
        next_revision(db, entry.memories[0].namespace),
    )
    first, *others = entry.memories
    states = {id_: shift.before for id_, shift in effects.memories.items()}
    if any(each.key == first.key and _returns(each, states.get(each.id, {})) for each in others):
        states[first.id] = states.get(first.id, {}) | {"key": versions.free_key(make_key(first.title))}
    for memory in entry.memories:
        state = states.get(memory.id, {})
        comes_back = _returns(memory, state) or ("project" in state and memory.status is not Status.SUPERSEDED)
        if comes_back and "key" not in state and _is_key_taken(db, memory, state.get("project")):
            state = state | {"key": versions.free_key(make_key(memory.title))}
        if state:
            memories.change(db, memory, revision, **state)


def _returns(memory: Memory, state: State) -> bool:
    return memory.status is Status.SUPERSEDED and state.get("status", memory.status) != Status.SUPERSEDED


def _is_key_taken(db: Connection, memory: Memory, project: str | None) -> bool:
    holders = Where(f"m.namespace = ? AND m.key = ? AND {memories.LATEST}", (memory.namespace, memory.key))
    there = "m.id <> ? AND m.project = coalesce(?, (SELECT project FROM memories WHERE id = ?))"
    return bool(memories.count(db, holders.also(there, memory.id, project, memory.id)))


def _restore_links(db: Connection, namespace: str, effects: Effects) -> None:
    for source, link, target in effects.linked:
        edges.remove(db, namespace, source, Link(link), target)
    for source, link, target in effects.unlinked:
        edges.add(db, namespace, source, Link(link), target)
