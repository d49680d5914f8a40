"""The store's side of a sync: the snapshot that a folder mirrors, and the operations by which files reach it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from engram.core.caller import ProjectRef
from engram.core.checks import required_text
from engram.core.errors import Forgotten, NotAllowed
from engram.core.fields import DETAILS
from engram.core.kinds import Action, Answer, Layer, Link, Origin, Scope, Status, Topic
from engram.core.records import GUARDS, Draft, Memory, Remembered
from engram.core.times import from_micros
from engram.db import edges, inbox, memories
from engram.db.database import Connection, chunks, marks
from engram.db.fingerprints import Fingerprints, of_id
from engram.db.view import View, Where
from engram.features import update
from engram.features.graph import links
from engram.features.graph.neighbours import Linked
from engram.features.tree import rows as tree_rows
from engram.memories.drafts import prepare
from engram.memories.versions import Versions
from engram.runtime import Context, operation
from engram.search.index import Indexer
from engram.search.lookup import named

# A guard is each user's own choice, and the others name what only one store has.
_STAYS_HOME = (GUARDS, "captured", "consolidates", "of_session", "worktree")
_SAID = ("text", "title", "kind", "layer", "importance", *DETAILS)
# Untrusted text gets no note, since an editor would fetch its images.
_IN_USE = f"m.status NOT IN ('{Status.SUPERSEDED}', '{Status.ARCHIVED}') AND m.origin <> '{Origin.UNTRUSTED}'"


@dataclass(frozen=True, kw_only=True)
class Filed:
    """A memory that is in use, with its place."""

    memory: Memory
    branch: list[str]
    links: list[tuple[Link, str]]
    """To other memories, by id."""


@dataclass(frozen=True, kw_only=True)
class Deed:
    """One thing that the memory did. It holds none of the user's words."""

    at: datetime
    action: str
    reason: str
    memory: str
    """The id of the latest version of what it was done to."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    filed: list[Filed]
    deeds: list[Deed]
    latest: dict[str, str]
    """For each id that was asked about and is stored, its latest version's."""
    erased: list[str]
    """Of the ids that were asked about, those that were forgotten."""
    waiting: list[str]
    """The memories with an open question about a file."""


@operation(reads=True)
def snapshot(ctx: Context, ids: list[str], project_only: bool, texts: dict[str, str] | None = None) -> Snapshot:
    """`ids` are those that the folder holds. With `project_only` it leaves out other scopes and deeds.

    An id that is not stored counts as erased also if its text in `texts` was.
    """
    with ctx.read() as (db, view):
        readable = view.any_memory()
        successors: dict[str, str | None] = dict(
            db.rows(f"SELECT m.id, m.superseded_by FROM memories m WHERE {readable.sql}", readable.parameters)
        )

        def latest(id_: str) -> str:
            while (later := successors[id_]) in successors:
                id_ = str(later)
            return id_

        where = readable.also("m.project = ? AND m.project <> ''", view.project) if project_only else readable
        found = memories.select(db, where.also(_IN_USE))
        forgotten = [Fingerprints(db, name) for name in view.versions]

        def is_erased(id_: str) -> bool:
            traces = [of_id(id_), *([texts[id_]] if texts and id_ in texts else [])]
            return any(trace in each for trace in traces for each in forgotten)

        topics = [str(each) for each in Topic if each.is_about_file]
        asked = inbox.select_open(db, view, Where(f"topic IN {marks(topics)}", tuple(topics)))
        return Snapshot(
            filed=_filed(db, view, found),
            deeds=[] if project_only else _deeds(db, view, latest),
            latest={id_: latest(id_) for id_ in ids if id_ in successors},
            erased=[id_ for id_ in ids if id_ not in successors and is_erased(id_)],
            waiting=sorted({memory.id for item in asked for memory in item.memories}),
        )


def _filed(db: Connection, view: View, found: list[Memory]) -> list[Filed]:
    ids = [each.id for each in found]
    forest, places = tree_rows.Forest(tree_rows.select(db, view.any_memory())), tree_rows.places(db, ids)
    links: defaultdict[str, set[tuple[Link, str]]] = defaultdict(set)
    for edge in (each for some in chunks(ids) for each in edges.of(db, view, some)):
        links[edge.source].add((edge.link, edge.target))
        if edge.link.is_mutual:
            links[edge.target].add((edge.link, edge.source))
    return [
        Filed(
            memory=each,
            branch=forest.names(places[each.id].branch) if each.id in places else [],
            links=sorted(links[each.id]),
        )
        for each in found
    ]


def _deeds(db: Connection, view: View, latest: Callable[[str], str]) -> list[Deed]:
    readable = view.any_memory()
    learnt = db.rows(
        f"SELECT m.recorded_at, m.origin, m.id FROM memories m WHERE {readable.sql} AND m.origin <> 'untrusted'"
        " AND NOT EXISTS (SELECT 1 FROM memories earlier WHERE earlier.superseded_by = m.id) ORDER BY m.seq",
        readable.parameters,
    )
    decided = db.rows(
        "SELECT j.at, j.action, j.reason, j.undone_at, m.id FROM journal j"
        " JOIN journal_memories subject ON subject.entry = j.id AND subject.position = 0"
        f" JOIN memories m ON m.id = subject.memory WHERE {readable.sql} ORDER BY j.seq",
        readable.parameters,
    )
    rows = [(at, "stored", f"from {origin}", id_) for at, origin, id_ in learnt]
    for at, action, reason, undone_at, id_ in decided:
        rows += [(at, action, reason, id_), *([(undone_at, "undone", action, id_)] if undone_at else [])]
    rows.sort(key=lambda row: row[0])
    return [Deed(at=from_micros(at), action=did, reason=why, memory=latest(id_)) for at, did, why, id_ in rows]


@operation()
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


@operation()
def take_link(ctx: Context, source: str, target: str, link: str, is_linked: bool) -> list[Linked]:
    """Adds or removes a link from within the project of whichever end has one."""
    (here, start), (there, end) = _at_home(ctx, source), _at_home(ctx, target, writing=False)
    home = here if start.project else there
    if not is_linked:
        return links.unlink(home, start.id, end.id, link)
    concluding = replace(home, on_result=lambda db, linked: ctx.conclude(db, [linked]))
    return [links.link(concluding, start.id, end.id, link)]


@operation()
def report_deleted(ctx: Context, name: str) -> Memory:
    """Asks what is to become of a memory whose file is gone."""
    ctx, current = _at_home(ctx, name)
    with ctx.write(shared=[current.namespace]) as (db, view):
        if None not in inbox.answers_about(db, Topic.DELETED, current):
            inbox.add(db, Topic.DELETED, [current], view.project if current.project else "", ctx.now)
        return ctx.conclude(db, current)


@operation()
def withdraw_question(ctx: Context, name: str) -> Memory:
    """A deleted file is back, or one that arrived has changed again."""
    ctx, current = _at_home(ctx, name)
    topics = (str(Topic.DELETED), str(Topic.ARRIVED))
    with ctx.write(shared=[current.namespace]) as (db, view):
        for item in list(inbox.select_open(db, view, Where(f"topic IN {marks(topics)}", topics))):
            if item.memories[0].id == current.id:
                inbox.close(db, item.id, Answer.DISMISS, ctx.now)
                if item.topic is Topic.ARRIVED:
                    Versions.of(ctx, db, view).change(current, status=Status.ARCHIVED)
        return ctx.conclude(db, current)


@operation()
def receive(ctx: Context, draft: Draft) -> Remembered:
    """A repository's note. It is untrusted, and takes neither its key nor any standing until the user accepts it."""
    _require_user(ctx)
    layer = Layer.SHORT if draft.layer == Layer.SHORT else Layer.LONG
    fixed = replace(draft, origin=Origin.UNTRUSTED, scope=Scope.PROJECT, layer=layer, personal=False, namespace=None)
    candidate = prepare(ctx, fixed)
    offer, key = candidate.memory, candidate.memory.key
    indexer = Indexer(ctx, [offer], embed=True)
    with ctx.write() as (db, view):
        holders = memories.select(db, _in_project(view).also(f"m.key = ? AND {memories.LATEST}", key))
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


def travelling(data: dict[str, object]) -> dict[str, object]:
    """What goes through git of a memory's `data`."""
    return {name: data[name] for name in sorted(data) if name not in _STAYS_HOME}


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
        project = db.value("SELECT project FROM memories WHERE id = ?", [current.id])
    if writing:
        ctx.caller.writable(current.namespace)
    return replace(ctx, caller=replace(ctx.caller, project=ProjectRef(project) if project else None)), current


def _require_user(ctx: Context) -> None:
    if ctx.caller.trust is not Origin.USER:
        raise NotAllowed("Only the user can sync files into the memory. They can run `engram sync`.")
