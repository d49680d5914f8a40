"""The review inbox: changes that wait for the user's word, and what their answer does."""

from dataclasses import replace

from engram.curate.conflicts import AS_KEEP, KEEPS, conflicts_of, settle_conflicts
from engram.domain.checks import required_text
from engram.domain.errors import InvalidInput, NotAllowed, NotFound
from engram.domain.kinds import Answer, Layer, Origin, Status, Topic
from engram.domain.records import Memory, ReviewItem, Settled
from engram.recall.embedding import Indexer
from engram.runtime import Context
from engram.store import inbox, memories
from engram.store.database import Connection
from engram.store.view import View
from engram.write.forget import forget
from engram.write.versions import Versions


def review(ctx: Context) -> list[ReviewItem]:
    with ctx.read() as (db, view):
        return _answerable(ctx, db, view)


def settle(ctx: Context, item: str, answer: str, other: str | None = None) -> Settled:
    """`item` is an item of the inbox, or a memory that disagrees with another."""
    name, chosen = required_text(item, "item"), Answer.parse(answer)
    with ctx.write() as (db, view):
        found = next((each for each in _answerable(ctx, db, view) if each.id == name), None)
        versions = Versions(db, view, Indexer(ctx, [], embed=False))
        if not found or found.topic is Topic.CONFLICT:
            items, keep = [found] if found else _conflicts(ctx, db, view, name, other), AS_KEEP.get(chosen, chosen)
            memory = memories.reread(db, settle_conflicts(ctx, db, versions, items, keep))
            return ctx.conclude(db, Settled(item=items[0], answer=keep, memory=memory))
        if ctx.caller.trust is not Origin.USER:
            raise NotAllowed("Only the user can settle an item of the inbox. They can run `engram review`.")
        if chosen in KEEPS:
            raise InvalidInput(f"Item {name} is not a conflict. Answer accept or decline.")
        if (found.topic, chosen) != (Topic.ERASE, Answer.ACCEPT):
            memory = _accept(ctx, versions, found) if chosen is Answer.ACCEPT else _decline(versions, found)
            versions.answer(ctx, found.id, chosen)
            versions.record(ctx, "reviewed", f"the user chose to {chosen} a request ({found.topic})", found.memories)
            return ctx.conclude(db, Settled(item=found, answer=chosen, memory=memories.reread(db, memory)))
    settled = Settled(item=found, answer=chosen, memory=None)
    erasing = replace(ctx, on_result=lambda db, _: ctx.conclude(db, settled))
    forget(erasing, found.memories[0].id)  # which takes the item with it
    return settled


def _conflicts(ctx: Context, db: Connection, view: View, name: str, other: str | None) -> list[ReviewItem]:
    if memory := memories.find(db, view, name):
        return conflicts_of(ctx, db, view, memory, other)
    raise NotFound(f"There is no open item {name!r} in the inbox. `engram review` lists them.")


def _answerable(ctx: Context, db: Connection, view: View) -> list[ReviewItem]:
    return [item for item in inbox.open_items(db, view) if ctx.caller.may_write(item.memories[0].namespace)]


def _accept(ctx: Context, versions: Versions, item: ReviewItem) -> Memory:
    memory, *earlier = item.memories
    if item.topic is Topic.STATUS:
        return versions.change(memory, status=Status(item.details["status"]))
    confirmed = {"origin": Origin.USER, "confidence": max(memory.confidence, ctx.settings.write.confidence)}
    if item.topic is Topic.CAPTURE:
        return versions.change(memory, status=Status.OPEN, **confirmed)
    if item.topic is Topic.INVARIANT:
        return versions.change(memory, layer=Layer.INVARIANT, **confirmed)
    outranked_only = "hides" in item.details
    memory = versions.promote(memory, [] if outranked_only else earlier, item.details["key"])
    return versions.change(memory, layer=Layer(item.details["layer"]), **confirmed)


def _decline(versions: Versions, item: ReviewItem) -> Memory:
    memory = item.memories[0]
    if item.topic is Topic.ERASE and memory.status is Status.ARCHIVED:
        return versions.change(memory, status=Status(item.details["status"]))
    return item.memories[1] if item.topic is Topic.REPLACE else memory
