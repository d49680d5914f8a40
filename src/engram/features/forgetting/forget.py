"""The operations that erase or archive: which memories are meant, and who may do it.

Many at once are named by id, so that what was previewed is what changes.
"""

from engram.core import limits
from engram.core.checks import checked_list, required_text
from engram.core.errors import Ambiguous, InvalidInput, NotAllowed, NotFound
from engram.core.kinds import Origin, Scope, Status, Topic
from engram.core.records import Activity, Memory
from engram.core.requests import Filters
from engram.db import inbox, journal, memories
from engram.db.database import Connection, chunks
from engram.db.view import View, Where, next_revision
from engram.language.secrets import redact
from engram.language.shape import canonical, clip, one_line
from engram.language.words import content_terms, index_terms, tokens
from engram.memories.drafts import is_guarded
from engram.memories.erasure import erase, finish_erasing, note_scrub_due, scrub_if_due
from engram.memories.versions import Versions
from engram.runtime import Context, operation
from engram.search.recall import search

_COMPARED_CHARS = 5000
_NEAR_ENOUGH_SPELLING = 80
_NEAR_MATCH = 0.5  # memories that hold this share of the words are named


@operation()
def forget(ctx: Context, what: str) -> list[Memory]:
    what = required_text(what, "id, key or text to forget", ctx.settings.store.max_text)
    with ctx.read() as (db, view):
        is_stored = bool(meant_by(db, view, what))
    if not is_stored:
        scrub_if_due(ctx)
        _refuse_near_matches(ctx, what)
        return []
    with ctx.write() as (db, view):
        meant = meant_by(db, view, what)
        for memory in meant:
            ctx.caller.writable(memory.namespace)
        if may_erase := ctx.caller.trust is Origin.USER:
            doomed = erase_with_versions(ctx, db, meant)
        else:
            _ask_the_user(ctx, db, meant)
    if not may_erase:
        whose = f" of {meant[0].project}" if meant[0].project else ""
        raise NotAllowed(f"Erasing needs the user's word. The request waits in the review inbox{whose}.")
    finish_erasing(ctx)
    return doomed


def erase_with_versions(ctx: Context, db: Connection, meant: list[Memory]) -> list[Memory]:
    chains = [[*memories.earlier_versions(db, memory), memory] for memory in meant]
    doomed = list({each.id: each for chain in chains for each in reversed(chain)}.values())
    erase(ctx, db, doomed + _proposed_copies(db, doomed))
    note_scrub_due(db)
    return ctx.conclude(db, doomed)


def meant_by(db: Connection, view: View, what: str) -> list[Memory]:
    if named := memories.find(db, view, what):
        return [named]
    # What is stored was redacted, and the caller may quote it as they gave it.
    found = memories.select(db, view.memories().also("m.digest = ?", memories.digest(redact(what)[0])))
    _refuse_restatement(db, found)
    return found


def _refuse_restatement(db: Connection, found: list[Memory]) -> None:
    """Erasing only a rewording would leave the claim, and erasing its holder would take words that were not named."""
    folded = journal.restatements(db, {each.superseded_by for each in found if each.superseded_by})
    holders = memories.select(db, memories.with_ids([each.superseded_by or "" for each in folded if each in found]))
    if other := next((each for each in holders if each not in found), None):
        raise Ambiguous(
            f"Nothing was erased: that is stored in other words. Give its id: {other.id}"
            f" ({clip(one_line(other.text), 100)})",
            (other.id,),
        )


def _proposed_copies(db: Connection, doomed: list[Memory]) -> list[Memory]:
    """An edit that an agent proposed repeats whatever it left unchanged, and one from a file is the same note."""
    copies = {
        offer.id: offer
        for memory in doomed
        for offer in inbox.proposals_for(db, memory)
        if offer.text == memory.text
        or offer.title == memory.title
        or (offer.why and offer.why == memory.why)
        or any(inbox.answers_about(db, topic, offer) for topic in (Topic.EDITED, Topic.ARRIVED))
    }
    return [offer for offer in copies.values() if offer not in doomed]


def _refuse_near_matches(ctx: Context, what: str) -> None:
    from rapidfuzz import fuzz

    terms = content_terms(what)
    near = [
        hit
        for hit in search(ctx, what, Filters(), 5)
        if len(terms & index_terms(tokens(hit.excerpt))) > _NEAR_MATCH * len(terms)
        or fuzz.ratio(canonical(what)[:_COMPARED_CHARS], canonical(hit.text)[:_COMPARED_CHARS]) >= _NEAR_ENOUGH_SPELLING
    ]
    if near:
        named = "; ".join(f"{hit.id} ({clip(one_line(hit.text), 100)})" for hit in near)
        raise Ambiguous(
            f"Nothing was erased: no memory has exactly that text. Give the id of the one you mean: {named}",
            tuple(hit.id for hit in near),
        )


def _ask_the_user(ctx: Context, db: Connection, meant: list[Memory]) -> None:
    if ctx.caller.trust is Origin.UNTRUSTED:
        raise NotAllowed("An untrusted caller cannot ask for erasure. Use a token with more trust.")
    for memory in meant:
        # What stems from the user holds until they answer.
        is_the_users = is_guarded(memory) or memory.origin.trust > Origin.AGENT.trust
        if memory.status not in (Status.SUPERSEDED, Status.ARCHIVED) and not is_the_users:
            memories.change(db, memory, next_revision(db, memory.namespace), status=Status.ARCHIVED)
        if None not in inbox.answers_about(db, Topic.ERASE, memory):
            project = db.value("SELECT project FROM memories WHERE id = ?", [memory.id])  # an id reaches any
            inbox.add(db, Topic.ERASE, [memory], project, ctx.now, status=memory.status)


@operation()
def archive_many(ctx: Context, ids: list[str]) -> Activity | None:
    """One entry of the journal, or None if all were archived already."""
    with ctx.write() as (db, view):
        named = selected(ctx, db, view, ids)
        if replaced := next((each for each in named if each.status is Status.SUPERSEDED), None):
            raise InvalidInput(f"Nothing was archived: {replaced.id} has a later version. Select the memories again.")
        if len({each.namespace for each in named}) > 1:  # an entry shows its memories to whoever reads any of them
            raise InvalidInput("Nothing was archived: these are in several namespaces. Archive one at a time.")
        versions = Versions.of(ctx, db, view)
        archived = [versions.change(each, status=Status.ARCHIVED) for each in named if each.status != Status.ARCHIVED]
        if not archived:
            return None
        # An entry belongs to the project of its first memory.
        archived.sort(key=lambda each: each.scope is Scope.GLOBAL)
        entry = versions.record(ctx, "marked", f"the user archived {len(archived)} at once", archived)
        return ctx.conclude(db, journal.select(db, Where("j.id = ?", (entry,)), 1)[0])


@operation()
def forget_many(ctx: Context, ids: list[str]) -> list[Memory]:
    """All or none, and the file is rewritten once."""
    with ctx.write() as (db, view):
        named = selected(ctx, db, view, ids)
        erased = erase_with_versions(ctx, db, named) if named else []
    finish_erasing(ctx)
    return erased


def selected(ctx: Context, db: Connection, view: View, ids: list[str]) -> list[Memory]:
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
