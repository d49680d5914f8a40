"""The operations on handoffs: saving one, listing those that wait, and picking one up."""

from dataclasses import replace
from itertools import count

from engram.core import limits
from engram.core.checks import checked_text, required_text
from engram.core.errors import Ambiguous, InvalidInput, NotAllowed, NotFound
from engram.core.handoffs import KEY_PREFIX, Handoff, is_automatic, name_of, worktree_of
from engram.core.kinds import Action, Kind, Origin, Status
from engram.core.records import Draft, Memory, Remembered
from engram.core.requests import Names, When
from engram.db import memories
from engram.db.database import Connection
from engram.db.lapsed import lapsed
from engram.db.memories import LATEST, LIVE
from engram.db.view import View, Where
from engram.language.secrets import redact
from engram.language.shape import make_key, one_line
from engram.memories.drafts import is_guarded, prepare
from engram.memories.off_record import refuse_if_withheld
from engram.memories.until import explained
from engram.memories.versions import Versions
from engram.runtime import Context, operation
from engram.search.index import Indexer

_NEWEST = "m.observed_at DESC, m.seq DESC"


@operation()
def save_handoff(
    ctx: Context,
    state: str,
    *,
    name: str | None = None,
    blockers: Names = (),
    next_actions: Names = (),
    replaces: str | None = None,
    until: When | None = None,
    namespace: str | None = None,
) -> Remembered:
    """Leave work for a later session. Only `replaces` overwrites a handoff: a name that is taken gets a number."""
    _require_trust(ctx)
    data = {"worktree": ctx.caller.worktree} if ctx.caller.worktree else None
    text = _text(ctx, state, {"Blocked": blockers, "Next": next_actions})
    candidate = prepare(ctx, Draft(text=text, kind=Kind.HANDOFF, until=until, namespace=namespace, data=data))
    wanted = make_key(candidate.memory.title) if name is None else _checked_name(name)
    memory = replace(candidate.memory, key=KEY_PREFIX + wanted)
    refuse_if_withheld(ctx, [memory])
    indexer = Indexer(ctx, [memory], embed=True)
    with ctx.write() as (db, view):
        view = _knowing_expiry(ctx, db, view)
        versions = Versions(db, view, indexer)
        if replaces is None:
            result = _added(db, view, versions, memory)
        else:
            result = _replacing(ctx, db, view, versions, memory, replaces, keep_name=name is None)
        result = ctx.conclude(db, explained(ctx, db, view, replace(result, redacted=candidate.redacted)))
    indexer.finish()
    return result


@operation(reads=True)
def list_handoffs(ctx: Context) -> list[Handoff]:
    """The handoffs that wait, newest first. Listing retires nothing."""
    with ctx.read() as (db, view):
        return [_handoff(ctx, memory) for memory in memories.select(db, _waiting(view), memories.newest_first(ctx.now))]


@operation()
def pick_up(ctx: Context, name: str | None = None) -> Handoff:
    """Take a handoff, by default this worktree's, and retire it. A second taker gets `NotFound`."""
    _require_trust(ctx)
    with ctx.write() as (db, view):
        view = _knowing_expiry(ctx, db, view)
        memory = _changeable(ctx, _only_one_here(ctx, db, view) if name is None else _named(db, view, name))
        retired = Versions.of(ctx, db, view).change(memory, status=Status.RESOLVED)
        return ctx.conclude(db, _handoff(ctx, retired))


def _text(ctx: Context, state: str, lists: dict[str, Names]) -> str:
    limit = ctx.settings.store.max_text
    lines = [required_text(state, "state", limit)]
    for label, items in lists.items():
        said = (one_line(checked_text(item, "blocker or next action", limit)) for item in items)
        lines += [f"{label}: {item}" for item in said if item]
    return "\n".join(lines)


def _checked_name(name: str) -> str:
    name = one_line(required_text(name, "handoff's name", limits.HANDOFF_NAME_CHARS)).removeprefix(KEY_PREFIX)
    if not name or redact(name)[1]:
        raise InvalidInput("That name is empty or looks like a secret. Give a few plain words, such as queue-move.")
    return name


def _added(db: Connection, view: View, versions: Versions, memory: Memory) -> Remembered:
    for twin in memories.select(db, _waiting(view).also("m.digest = ?", memories.digest(memory.text))):
        if all(getattr(twin, field) == getattr(memory, field) for field in ("key", "data", "until", "namespace")):
            return Remembered(memory=twin, action=Action.DUPLICATE)
    stored = versions.add(replace(memory, key=_free_key(db, view, versions, memory)))
    taken = f"The name {name_of(memory)} is taken, so this one is {name_of(stored)}. Both wait."
    return Remembered(memory=stored, action=Action.CREATED, warnings=[taken] if stored.key != memory.key else [])


def _replacing(
    ctx: Context, db: Connection, view: View, versions: Versions, memory: Memory, name: str, *, keep_name: bool
) -> Remembered:
    earlier = _changeable(ctx, _named(db, view, name))
    memory = replace(memory, namespace=earlier.namespace, scope=earlier.scope)
    key = earlier.key if keep_name or memory.key == earlier.key else _free_key(db, view, versions, memory)
    successor = replace(memory, key=key, observed_at=max(memory.observed_at, earlier.observed_at))
    stored, replaced = versions.supersede([earlier], successor)
    return Remembered(memory=stored, action=Action.SUPERSEDED, replaced=replaced)


def _free_key(db: Connection, view: View, versions: Versions, memory: Memory) -> str:
    """A handoff that is over gives its name away, and stays under another."""
    keys = (memory.key if number == 1 else f"{memory.key}-{number}" for number in count(1))
    while True:
        key = next(keys)
        holders = memories.select(db, view.memories().also(f"m.key = ? AND {LATEST}", key))
        if all(each.kind is Kind.HANDOFF and _is_over(view, each) for each in holders):
            for each in holders:
                if each.namespace == memory.namespace:
                    versions.change(each, key=f"{key}-{each.id}")
            return key


def _knowing_expiry(ctx: Context, db: Connection, view: View) -> View:
    """Only a read's view comes with that."""
    return replace(view, lapsed=lapsed(db, view, ctx.now, ctx.zone))


def _waiting(view: View) -> Where:
    return view.unshadowed().also(f"m.kind = 'handoff' AND {LIVE} AND NOT {view.is_lapsed} AND m.origin <> 'untrusted'")


def _is_over(view: View, memory: Memory) -> bool:
    return memory.status is Status.RESOLVED or memory.id in view.lapsed


def _named(db: Connection, view: View, name: str) -> Memory:
    name = required_text(name, "handoff's name")
    which = ("(m.key IN (?, ?) OR m.id = ?)", name, KEY_PREFIX + one_line(name), name)
    if found := memories.select(db, _waiting(view).also(*which), _NEWEST, 1):
        return found[0]
    for known in memories.select(db, view.memories().also("m.kind = 'handoff'").also(*which), _NEWEST, 1):
        latest = memories.latest_version(db, known)
        if memories.numbers_among(db, _waiting(view), [latest.id]):
            return latest
        if _is_over(view, latest):
            raise NotFound(
                f"The handoff {name!r} was picked up already, or has expired. `engram show` still reads {latest.id}."
            )
    raise NotFound(f"No handoff {name!r} waits here. `engram handoff` lists those that do.")


def _only_one_here(ctx: Context, db: Connection, view: View) -> Memory:
    waiting = memories.select(db, _waiting(view), memories.newest_first(ctx.now))
    here = [each for each in waiting if worktree_of(each) in (None, ctx.caller.worktree)]
    here = [each for each in here if not is_automatic(each)] or here[:1]
    if len(here) == 1:
        return here[0]
    if not waiting:
        raise NotFound("No handoff waits here. Leave one with `engram handoff save`.")
    names = tuple(map(name_of, here or waiting))
    trouble = "Several handoffs wait in this worktree" if here else "No handoff was left in this worktree"
    raise Ambiguous(f"{trouble}. Name the one to pick up: {', '.join(names[:20])}.", names)


def _changeable(ctx: Context, memory: Memory) -> Memory:
    ctx.caller.writable(memory.namespace)
    if ctx.caller.trust is not Origin.USER and is_guarded(memory):
        raise NotAllowed(f"{memory.key} is an invariant, so only the user can retire it. Ask them.")
    return memory


def _handoff(ctx: Context, memory: Memory) -> Handoff:
    return Handoff(memory=memory, here=ctx.caller.worktree is not None and worktree_of(memory) == ctx.caller.worktree)


def _require_trust(ctx: Context) -> None:
    if ctx.caller.trust is Origin.UNTRUSTED:
        raise NotAllowed("An untrusted caller cannot save or pick up handoffs. Use a token with more trust.")
