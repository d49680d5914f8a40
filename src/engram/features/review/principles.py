"""The operations `consolidate` and `add_exception`: one principle in place of several memories."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import mode
from typing import Any

from engram.core import limits
from engram.core.errors import InvalidInput, NotAllowed, StoreUnavailable
from engram.core.kinds import Answer, Layer, Origin, Scope, Status
from engram.core.records import Draft, Memory, Remembered
from engram.db import inbox, memories
from engram.db.database import Connection
from engram.db.view import View, Where
from engram.features.update import update
from engram.language.shape import canonical, count_tokens, one_line
from engram.memories.apply import apply
from engram.memories.drafts import Candidate, Redactor, prepare
from engram.memories.erasure import revise, when_erased
from engram.memories.plan import proposal
from engram.memories.versions import Versions
from engram.runtime import Context, operation
from engram.search.index import Indexer
from engram.search.lookup import named

CONSOLIDATED = "consolidated"
SOURCES = "consolidates"
"""In a principle's data: the ids of the memories that it replaced."""
_BETWEEN_TRIGGERS = "; "


@dataclass(frozen=True, kw_only=True)
class Consolidated:
    """What `consolidate` did, or would do."""

    memory: Memory
    """The principle."""
    replaced: list[Memory]
    tokens_before: int
    tokens_after: int
    tokens_saved: int
    entry: str | None = None
    """What to give `undo`. None after a dry run, and while an agent's proposal waits in the inbox."""
    redacted: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@operation()
def consolidate(
    ctx: Context,
    names: list[str],
    principle: str,
    why: str | None = None,
    key: str | None = None,
    scope: str | None = None,
    source: str | None = None,
    dry_run: bool = False,
) -> Consolidated:
    if ctx.caller.trust is Origin.UNTRUSTED:
        raise NotAllowed("An untrusted caller cannot consolidate memories. Use a token with more trust.")
    with ctx.read() as (db, view):
        earlier = _sources(ctx, db, view, names)
    candidate = _drafted(ctx, earlier, Draft(text=principle, why=why, key=key, scope=scope, source=source))
    if dry_run:
        return replace(measured(candidate.memory, earlier), redacted=candidate.redacted)
    indexer = Indexer(ctx, [candidate.memory], embed=True)
    with ctx.write(shared=[earlier[0].namespace]) as (db, view):
        if [each.id for each in _sources(ctx, db, view, names)] != [each.id for each in earlier]:
            raise StoreUnavailable("Another writer has just changed one of these. Read them, and try again.")
        versions = Versions(db, view, indexer)
        memory = _keyed(db, view, versions, candidate, earlier)
        if ctx.caller.trust is Origin.USER:
            stored, replaced = versions.supersede(earlier, memory)
            result = record(ctx, db, view, versions, stored, replaced)
        else:
            proposed = apply(ctx, versions, proposal(memory, earlier))
            result = replace(measured(proposed.memory, earlier), warnings=proposed.warnings)
        result = ctx.conclude(db, replace(result, redacted=candidate.redacted))
    indexer.finish()
    return result


@operation()
def add_exception(ctx: Context, name: str, exception: str) -> Remembered:
    """Make a new version of a principle that ends with this exception."""
    clean = Redactor()
    line = f"Exception: {one_line(clean.required(exception, 'exception', ctx.settings.store.max_text))}"
    with ctx.read() as (db, view):
        text = memories.latest_version(db, named(db, view, name)).text
    is_there = canonical(line) in map(canonical, text.splitlines())
    return replace(update(ctx, name, {"text": text if is_there else f"{text}\n{line}"}), redacted=clean.labels)


def record(
    ctx: Context, db: Connection, view: View, versions: Versions, principle: Memory, replaced: list[Memory]
) -> Consolidated:
    """Journal a principle that has just taken effect, and close the questions that it answers."""
    for item in inbox.open_items(db, view):
        if item.topic.asks_for_principle and any(each.id == principle.id for each in item.memories):
            versions.answer(ctx, item.id, Answer.CONSOLIDATE)
    result = measured(principle, replaced)
    reason = f"one principle of {result.tokens_after} tokens in place of {result.tokens_before}"
    return replace(result, entry=versions.record(ctx, CONSOLIDATED, reason, [principle, *replaced]))


def measured(principle: Memory, replaced: list[Memory]) -> Consolidated:
    before, after = tokens_of(replaced), tokens_of([principle])
    return Consolidated(
        memory=principle, replaced=replaced, tokens_before=before, tokens_after=after, tokens_saved=before - after
    )


def tokens_of(some: Sequence[Memory]) -> int:
    return sum(count_tokens(part) for each in some for part in (each.text, each.why, each.trigger) if part)


@when_erased
def _drop_sources(ctx: Context, db: Connection, erased: list[Memory]) -> None:
    """A principle loses the triggers and lists that only an erased memory gave it."""
    for namespace in {each.namespace for each in erased}:
        principles = Where("m.namespace = ? AND m.data LIKE ?", (namespace, f'%"{SOURCES}"%'))
        for principle in memories.select(db, principles):
            ids = principle.data.get(SOURCES)
            if isinstance(ids, list) and (gone := [each for each in erased if each.id in ids]):
                kept = memories.select(db, memories.with_ids([str(each) for each in ids]))
                revise(ctx, db, principle, _without(principle, gone, kept))


def _without(principle: Memory, gone: list[Memory], kept: list[Memory]) -> Memory:
    data, still_given = dict(principle.data), _pooled(kept)
    for name, given in _pooled(gone).items():
        if name != SOURCES and isinstance(data.get(name), list):
            data[name] = [each for each in data[name] if each not in given or each in still_given.get(name, ())]
    lost = set(_triggers(gone)) - set(_triggers(kept))
    trigger = _BETWEEN_TRIGGERS.join(each for each in _triggers([principle]) if each not in lost)
    return replace(principle, trigger=trigger or None, data=data)


def _triggers(some: list[Memory]) -> list[str]:
    return [part for each in some if each.trigger for part in each.trigger.split(_BETWEEN_TRIGGERS)]


def _sources(ctx: Context, db: Connection, view: View, names: list[str]) -> list[Memory]:
    if not isinstance(names, list) or not 0 < len(names) <= limits.CONSOLIDATED_MEMORIES:
        raise InvalidInput(f"Name from 1 to {limits.CONSOLIDATED_MEMORIES} memories to replace, by id or key.")
    found = list({each.id: each for each in (named(db, view, name) for name in names)}.values())
    for memory in found:
        if memory.status is Status.SUPERSEDED:
            latest = memories.latest_version(db, memory)
            raise InvalidInput(f"{memory.id} has a newer version, {latest.id}. Read that, and name it instead.")
        ctx.caller.writable(memory.namespace)
        if not memories.count(db, view.memories().also("m.id = ?", memory.id)):
            raise InvalidInput(f"{memory.id} belongs to the project {memory.project}. Consolidate it from there.")
        if memory.status is Status.ARCHIVED:
            raise InvalidInput(f"{memory.id} is archived. Leave it out, or reopen it first.")
    if len({each.namespace for each in found}) > 1:
        raise InvalidInput("These are in different namespaces. Consolidate those of one namespace at a time.")
    return found


def _drafted(ctx: Context, earlier: list[Memory], draft: Draft) -> Candidate:
    """The principle stands as high as the highest of its sources, and is as private as the most private."""
    if draft.scope is None and len({each.scope for each in earlier}) > 1:
        raise InvalidInput("Some of these are global and some this project's. Say which scope the principle has.")
    wide = [each.id for each in earlier if each.scope is Scope.GLOBAL]
    if wide and draft.scope is not None and Scope.parse(draft.scope) is Scope.PROJECT:
        raise InvalidInput(
            f"{wide[0]} holds in every project, and a principle for this one would take it from the others. Should the"
            " principle hold everywhere? Then give the scope 'global'. If not, leave that memory out."
        )
    triggers = [each.trigger or "" for each in earlier]
    layers = {each.layer for each in earlier}
    untils = {each.until for each in earlier}
    inherited = replace(
        draft,
        kind=mode(each.kind for each in earlier),
        layer=next(layer for layer in Layer if layer in layers),
        scope=draft.scope or earlier[0].scope,
        namespace=earlier[0].namespace,
        personal=any(each.personal for each in earlier),
        importance=max(each.importance for each in earlier),
        trigger=_BETWEEN_TRIGGERS.join(dict.fromkeys(triggers)) if all(triggers) else None,
        until=untils.pop() if len(untils) == 1 else None,
        data=_pooled(earlier) | {SOURCES: [each.id for each in earlier]},
    )
    return prepare(ctx, inherited)


def _pooled(earlier: list[Memory]) -> dict[str, Any]:
    """Lists, such as the commands that a correction concerns, carry over."""
    pooled: dict[str, list[Any]] = {}
    for name, values in (pair for each in earlier for pair in each.data.items() if isinstance(pair[1], list)):
        known = pooled.setdefault(name, [])
        known += [value for value in values if value not in known]
    return pooled


def _keyed(db: Connection, view: View, versions: Versions, candidate: Candidate, earlier: list[Memory]) -> Memory:
    memory = candidate.memory
    if "key" not in candidate.stated:
        return replace(memory, key=versions.free_key(memory.key))
    holders = memories.select(db, view.memories().also(f"m.key = ? AND {memories.LATEST}", memory.key))
    replaced = {each.id for each in earlier}
    for holder in holders:
        if holder.id not in replaced and (holder.scope is memory.scope or holder.scope is Scope.GLOBAL):
            raise InvalidInput(f"{holder.id} has the key {memory.key}. Choose another, or consolidate that one too.")
    return memory
