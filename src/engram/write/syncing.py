"""The operations by which files reach the store: an edited note, a deleted one, and one that came through git."""

from dataclasses import replace
from typing import Any

from engram.domain.caller import ProjectRef
from engram.domain.checks import required_text
from engram.domain.copies import travelling
from engram.domain.errors import Forgotten, NotAllowed
from engram.domain.graph import Linked
from engram.domain.kinds import Action, Answer, Layer, Origin, Scope, Status, Topic
from engram.domain.records import Memory, Remembered
from engram.domain.requests import Draft
from engram.recall.embedding import Indexer
from engram.recall.lookup import named
from engram.runtime import Context
from engram.store import inbox, memories
from engram.store.database import Connection, marks
from engram.store.fingerprints import Fingerprints
from engram.store.view import View, Where
from engram.write import linking, update
from engram.write.drafting import prepare
from engram.write.versions import Versions

_SAID = ("text", "title", "why", "kind", "layer", "trigger", "until", "importance")


def take_edit(ctx: Context, name: str, changes: dict[str, Any]) -> Remembered:
    """`name` is the id of the version that was edited. If that no longer holds, the edit waits in the inbox."""
    ctx, current = _at_home(ctx, name)
    if current.guard:  # anything can write to a file, so the user is asked
        ctx = replace(ctx, caller=replace(ctx.caller, trust=Origin.AGENT))
    is_overtaken = current.id != name or current.status is Status.ARCHIVED
    fields, status = update.checked(changes)
    fields.pop("branch", None)
    if not is_overtaken or not (candidate := update.revised(ctx, current, fields)):
        return update.update(ctx, current.id, changes)
    offer = replace(candidate.memory, status=Status.ARCHIVED)
    details = {"key": current.key, "layer": str(offer.layer), "status": str(status or Status.OPEN)}
    indexer = Indexer(ctx, [offer], embed=True)
    with ctx.write(shared=[current.namespace]) as (db, view):
        versions = Versions(db, view, indexer)
        layer = Layer.LONG if offer.layer is Layer.INVARIANT else offer.layer
        offer = versions.add(replace(offer, key=versions.free_key(current.key), layer=layer))
        inbox.add(db, Topic.EDITED, [offer, current], versions.project_of(current), ctx.now, **details)
        result = Remembered(memory=offer, action=Action.CREATED, conflicts=[current], redacted=candidate.redacted)
        ctx.conclude(db, result)
    indexer.finish()
    return result


def take_link(ctx: Context, source: str, target: str, link: str, is_linked: bool) -> list[Linked]:
    """Adds or removes a link from within the project of whichever end has one."""
    (here, start), (there, end) = _at_home(ctx, source), _at_home(ctx, target, writing=False)
    home = here if start.project else there
    if not is_linked:
        return linking.unlink(home, start.id, end.id, link)
    concluding = replace(home, on_result=lambda db, linked: ctx.conclude(db, [linked]))
    return [linking.link(concluding, start.id, end.id, link)]


def report_deleted(ctx: Context, name: str) -> Memory:
    """Asks what is to become of a memory whose file is gone."""
    ctx, current = _at_home(ctx, name)
    with ctx.write(shared=[current.namespace]) as (db, view):
        if None not in inbox.answers_about(db, Topic.DELETED, current):
            inbox.add(db, Topic.DELETED, [current], view.project if current.project else "", ctx.now)
        return ctx.conclude(db, current)


def withdraw_question(ctx: Context, name: str) -> Memory:
    """A deleted file is back, or one that arrived has changed again."""
    ctx, current = _at_home(ctx, name)
    topics = (str(Topic.DELETED), str(Topic.ARRIVED))
    with ctx.write(shared=[current.namespace]) as (db, view):
        for item in list(inbox.select_open(db, view, Where(f"topic IN {marks(topics)}", topics))):
            if item.memories[0].id == current.id:
                inbox.close(db, item.id, Answer.DISMISS, ctx.now)
                if item.topic is Topic.ARRIVED:
                    Versions(db, view, Indexer(ctx, [], embed=False)).change(current, status=Status.ARCHIVED)
        return ctx.conclude(db, current)


def receive(ctx: Context, draft: Draft) -> Remembered:
    """A repository's note. It is untrusted, and takes neither its key nor any standing until the user accepts it."""
    _require_user(ctx)
    layer = Layer.SHORT if draft.layer == Layer.SHORT else Layer.LONG
    fixed = replace(draft, origin=Origin.UNTRUSTED, scope=Scope.PROJECT, layer=layer, personal=False, namespace=None)
    candidate = prepare(ctx, fixed)
    offer, key = candidate.memory, candidate.memory.key
    indexer = Indexer(ctx, [offer], embed=True)
    with ctx.write() as (db, view):
        holders = memories.select(db, _in_project(view).also(f"m.key = ? AND {memories.CURRENT}", key))
        mine = (each for each in holders if ctx.caller.may_write(each.namespace))
        held = sorted(mine, key=lambda each: each.namespace != view.agent)[:1]
        if held and draft.importance is None:  # written by hand or by an earlier version, which left these out
            kept = {name: value for name, value in travelling(held[0].data).items() if name != "context"}
            offer = replace(offer, importance=held[0].importance, data=kept | offer.data)
        if known := _known(db, view, offer, held):
            return ctx.conclude(db, Remembered(memory=known, action=Action.DUPLICATE))
        if any(offer.text in Fingerprints(db, name) for name in view.versions):
            raise Forgotten("You erased this memory, so it was not taken in again. Remove the file, or remember it.")
        for holder in held:  # a replacement is out of sight meanwhile
            offer = replace(offer, status=Status.ARCHIVED, namespace=holder.namespace)
        versions = Versions(db, view, indexer)
        offer = versions.add(replace(offer, key=versions.free_key(f"{key}-unaccepted")))
        inbox.add(db, Topic.ARRIVED, [offer, *held], view.project, ctx.now, key=key)
        result = Remembered(memory=offer, action=Action.CREATED, conflicts=held, redacted=candidate.redacted)
        ctx.conclude(db, result)
    indexer.finish()
    return result


def _known(db: Connection, view: View, offer: Memory, held: list[Memory]) -> Memory | None:
    """The memory that says this already, or the same arrival if it waits or was declined."""
    earlier = memories.select(db, _in_project(view).also("m.digest = ?", memories.digest(offer.text)))
    asked = [
        each
        for each in earlier
        if each.key.startswith(f"{offer.key}-unaccepted")
        and {None, str(Answer.DECLINE)} & set(inbox.answers_about(db, Topic.ARRIVED, each))
    ]
    return next((each for each in (*held, *asked) if _said(each) == _said(offer)), None)


def _said(memory: Memory) -> list[object]:
    return [*(getattr(memory, name) for name in _SAID), travelling(memory.data)]


def _in_project(view: View) -> Where:
    return view.any_memory().also("m.project = ?", view.project)


def _at_home(ctx: Context, name: str, *, writing: bool = True) -> tuple[Context, Memory]:
    """The latest version, and the context of its project: a vault holds the notes of them all."""
    _require_user(ctx)
    with ctx.read() as (db, view):
        current = memories.latest_version(db, named(db, view, required_text(name, "id")))
        ((project,),) = db.rows("SELECT project FROM memories WHERE id = ?", [current.id])
    if writing:
        ctx.caller.writable(current.namespace)
    return replace(ctx, caller=replace(ctx.caller, project=ProjectRef(project) if project else None)), current


def _require_user(ctx: Context) -> None:
    if ctx.caller.trust is not Origin.USER:
        raise NotAllowed("Only the user can sync files into the memory. They can run `engram sync`.")
