"""Archiving or erasing many memories at once. They are named by id, so what was previewed is what changes."""

from engram.domain import limits
from engram.domain.checks import checked_list, required_text
from engram.domain.errors import InvalidInput, NotAllowed, NotFound
from engram.domain.kinds import Origin, Scope, Status
from engram.domain.records import Activity, Memory
from engram.recall.embedding import Indexer
from engram.runtime import Context
from engram.store import journal, memories
from engram.store.database import Connection, chunks
from engram.store.view import View, Where
from engram.write.forget import erase_with_versions, finish_erasing
from engram.write.versions import Versions


def archive_many(ctx: Context, ids: list[str]) -> Activity | None:
    """One entry of the journal, or None if all were archived already."""
    with ctx.write() as (db, view):
        named = _named(ctx, db, view, ids)
        if replaced := next((each for each in named if each.status is Status.SUPERSEDED), None):
            raise InvalidInput(f"Nothing was archived: {replaced.id} has a later version. Select the memories again.")
        if len({each.namespace for each in named}) > 1:  # an entry shows its memories to whoever reads any of them
            raise InvalidInput("Nothing was archived: these are in several namespaces. Archive one at a time.")
        versions = Versions(db, view, Indexer(ctx, [], embed=False))
        archived = [versions.change(each, status=Status.ARCHIVED) for each in named if each.status != Status.ARCHIVED]
        if not archived:
            return None
        # An entry belongs to the project of its first memory.
        archived.sort(key=lambda each: each.scope is Scope.GLOBAL)
        entry = versions.record(ctx, "marked", f"asked to archive {len(archived)} at once", archived)
        return ctx.conclude(db, journal.select(db, Where("j.id = ?", (entry,)), 1)[0])


def forget_many(ctx: Context, ids: list[str]) -> list[Memory]:
    """All or none, and the file is rewritten once."""
    with ctx.write() as (db, view):
        named = _named(ctx, db, view, ids)
        erased = erase_with_versions(ctx, db, named) if named else []
    return finish_erasing(ctx, erased)


def _named(ctx: Context, db: Connection, view: View, ids: list[str]) -> list[Memory]:
    if ctx.caller.trust is not Origin.USER:
        raise NotAllowed("Only the user can archive or erase many memories at once. Name them one at a time.")
    wanted = list(
        dict.fromkeys(required_text(each, "id") for each in checked_list(ids, "memories", limits.BATCH_ITEMS))
    )
    seen = (memories.numbers_among(db, view.memories(), some) for some in chunks(wanted))
    found = {each.id: each for some in seen for each in memories.select(db, memories.with_ids(some))}
    if missing := [each for each in wanted if each not in found]:
        raise NotFound(f"Nothing was changed: there is no memory {missing[0]!r} here. Select the memories again.")
    for namespace in {each.namespace for each in found.values()}:
        ctx.caller.writable(namespace)
    return [found[each] for each in wanted]
