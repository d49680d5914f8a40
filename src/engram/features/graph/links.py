"""The operations that edit the graph by hand: `link`, `unlink`, `add_alias` and `remove_alias`."""

from engram.core import limits
from engram.core.checks import required_text
from engram.core.errors import InvalidInput, NotAllowed, NotFound
from engram.core.kinds import Link, Origin
from engram.core.records import Memory
from engram.db import edges, entities, memories
from engram.db.database import Connection
from engram.db.view import View
from engram.features.graph.entities import entity_page, meant
from engram.features.graph.names import Naming
from engram.features.graph.neighbours import Entity, Linked, readable
from engram.handle import Handle
from engram.language.entities import key_of
from engram.language.secrets import redact
from engram.language.shape import one_line
from engram.runtime import Context, operation
from engram.search.lookup import named


@operation()
def link(ctx: Context, source: str, target: str, link: str = "relates_to") -> Linked:
    """Say that `source` "relates_to", "depends_on", "contradicts" or is "derived_from" `target`, by id or key.

    A link within a shared namespace is shared, if the caller may write there. Any other is the caller's own.
    """
    _require_trust(ctx)
    if (sort := Link.parse(link)) is Link.SUPERSEDES:
        raise InvalidInput("Superseding changes which memory holds, so it is no plain link. Remember with `replaces`.")
    with ctx.write() as (db, view):
        start, end = _end(db, view, source), _end(db, view, target)
        if start.id == end.id:
            raise InvalidInput(f"{source} and {target} are one memory. Name two different ones.")
        is_shared = start.namespace == end.namespace and ctx.caller.may_write(start.namespace)
        edges.add(db, start.namespace if is_shared else view.agent, start.id, sort, end.id)
        return ctx.conclude(db, Linked(source=start, link=sort, target=end))


@operation()
def unlink(ctx: Context, source: str, target: str, link: str | None = None) -> list[Linked]:
    """Remove the links between two memories, or the one of this type."""
    _require_trust(ctx)
    only = None if link is None else Link.parse(link)
    with ctx.write() as (db, view):
        start, end = _end(db, view, source), _end(db, view, target)
        ends, removed = {start.id: start, end.id: end}, []
        # The same link may be in two namespaces, of which one shows at a time.
        while found := _between(db, view, start.id, end.id, only):
            edge = found[0]
            edges.remove(db, ctx.caller.writable(edge.namespace), edge.source, edge.link, edge.target)
            removed.append(Linked(source=ends[edge.source], link=edge.link, target=ends[edge.target]))
        if not removed:
            raise NotFound(f"There is no such link from {source} to {target}. `engram neighbours` shows the links.")
        return ctx.conclude(db, removed)


@operation()
def add_alias(ctx: Context, name: str, alias: str) -> None:
    """An alias is the caller's own. If memories name it as an entity of its own, the two become one."""
    _require_trust(ctx)
    alias = one_line(required_text(alias, "alias", limits.ALIAS_CHARS))
    if redact(alias)[1] or not key_of(alias):
        raise InvalidInput("That alias looks like a secret or has no letters, so it was not stored. Give a plain name.")
    with ctx.write(shared=[]) as (db, view):
        among = readable(view, "private").also(memories.LATEST)
        key, found = meant(db, Naming(db, view, among), among, name)
        if key_of(alias) == key:
            raise InvalidInput(f"{alias!r} is the name of {found[0].name} already. Give another name.")
        entities.set_alias(db, view, key_of(alias), alias, key)
        ctx.conclude(db, None)


@operation()
def remove_alias(ctx: Context, alias: str) -> None:
    _require_trust(ctx)
    with ctx.write(shared=[]) as (db, view):
        if not entities.drop_alias(db, view, key_of(required_text(alias, "alias"))):
            raise NotFound(f"You gave no alias {alias!r}. One that Engram found goes with the memories that use it.")
        ctx.conclude(db, None)


def _between(db: Connection, view: View, start: str, end: str, only: Link | None) -> list[edges.Edge]:
    found = edges.of(db, view, [start], only)
    return [edge for edge in found if edge.joins(start, end) or (only is None and edge.joins(end, start))]


def _end(db: Connection, view: View, name: str) -> Memory:
    memory = memories.latest_version(db, named(db, view, name))
    if not memories.numbers_among(db, view.memories(), [memory.id]):
        raise InvalidInput(f"{name} belongs to the project {memory.project}. Link it from there.")
    return memory


def _require_trust(ctx: Context) -> None:
    if ctx.caller.trust is Origin.UNTRUSTED:
        raise NotAllowed("An untrusted caller cannot change links or aliases. Use a token with more trust.")


def alias(memory: Handle, alias: str, name: str) -> Entity:
    """Make `alias` another name for an entity."""
    memory.run(add_alias, name, alias)
    return memory.run(entity_page, alias, limit=0).entity
