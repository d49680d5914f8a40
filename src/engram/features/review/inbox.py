"""The operations of the review inbox: listing its questions, and answering one."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

from engram.core.checks import required_text
from engram.core.errors import InvalidInput, NotAllowed, NotFound, StoreError
from engram.core.kinds import Answer, Origin, Topic
from engram.core.records import Memory, ReviewItem
from engram.db import inbox, journal, memories
from engram.db.database import Connection
from engram.db.view import View, Where
from engram.features.forgetting.forget import forget
from engram.features.review import job as review_job
from engram.features.review import principles, undo
from engram.features.review.conflicts import AS_KEEP, KEEPS, conflicts_of, settle_conflicts
from engram.features.review.principles import Consolidated
from engram.features.review.topics import TOPICS, is_principle, presented, rank
from engram.jobs import run_round, switched_on
from engram.memories.questions import Case
from engram.memories.remember import Acceptance
from engram.memories.versions import Versions
from engram.runtime import Context, operation
from engram.search.index import Indexer
from engram.search.lookup import named

_MOST_PIECES = 3


@dataclass(frozen=True, kw_only=True)
class Settled:
    """What `settle` did."""

    item: ReviewItem
    answer: Answer
    memory: Memory | None
    """The memory that holds now; None if it was erased."""
    entry: str | None = None
    """What to give `undo`, if the answer can be undone."""
    consolidated: Consolidated | None = None


@operation(reads=True)
def review(ctx: Context, *, held: bool = False, catch_up: bool = True) -> list[ReviewItem]:
    """The inbox's open items, the most pressing first. `held` adds those that wait for a later week.

    It first looks for new questions among the latest changes, unless `catch_up` is false.
    """
    if catch_up:
        _catch_up(ctx)
    with ctx.read() as (db, view):
        items = [each for each in inbox.open_items(db, view, held=held) if may_answer(ctx, each)]
        return [presented(Case(ctx, db, view, each)) for each in sorted(items, key=rank)]


@operation()
def settle(ctx: Context, item: str, answer: str, other: str | None = None, principle: str | None = None) -> Settled:
    """`item` is an item of the inbox, or a memory that disagrees with another."""
    name, chosen = required_text(item, "item"), Answer.parse(answer)
    if principle is not None and chosen is not Answer.CONSOLIDATE:
        raise InvalidInput(f"The answer {chosen} takes no principle. Answer consolidate, or leave it out.")
    with ctx.read() as (db, view):
        found = open_item(ctx, db, view, name)
    if not found or (found.topic is Topic.CONFLICT and chosen in (*KEEPS, *AS_KEEP)):
        return _settle_conflict(ctx, name, AS_KEEP.get(chosen, chosen), other)
    if ctx.caller.trust is not Origin.USER:
        raise NotAllowed("Only the user can settle an item of the inbox. They can run `engram review`.")
    chosen = _offered(found, chosen)
    if chosen is Answer.CONSOLIDATE:
        return _consolidate(ctx, found, principle)
    if chosen is Answer.ACCEPT and (found.topic.erases_if_accepted or found.topic is Topic.UNDO):
        return _undo(ctx, found) if found.topic is Topic.UNDO else _erase(ctx, found)
    return _apply(ctx, found, chosen)


@operation()
def ask_to_undo(ctx: Context, name: str) -> ReviewItem:
    """Ask the user, through the inbox, to take back the consolidation that made this principle."""
    if ctx.caller.trust is Origin.UNTRUSTED:
        raise NotAllowed("An untrusted caller cannot ask to undo. Use a token with more trust.")
    with ctx.write() as (db, view):
        principle = memories.latest_version(db, named(db, view, name))
        ctx.caller.writable(principle.namespace)
        made = view.memories().also("m.id = ? AND j.undone_at IS NULL", principle.id)
        if not (entries := journal.select(db, made.also("j.action = ?", principles.CONSOLIDATED), 1)):
            raise InvalidInput(f"{name} is no principle, or has changed since. The user can run `engram undo`.")
        waiting = inbox.select_open(db, view, Where("topic = ?", (str(Topic.UNDO),)))
        if not (item := next((each.id for each in waiting if each.memories[0].id == principle.id), None)):
            project = Versions.of(ctx, db, view).project_of(principle)
            item = inbox.add(db, Topic.UNDO, [principle], project, ctx.now, entry=entries[0].id)
        return ctx.conclude(db, _required_item(ctx, db, view, item))


def _catch_up(ctx: Context) -> None:
    """So that the inbox is current where nothing runs the jobs. A long backlog is left to them."""
    if jobs := switched_on(ctx, [review_job.JOB]):
        pieces = count()
        with suppress(StoreError):  # a store that cannot be written can still be read
            run_round(ctx, jobs, asked_for=(), all_agents=False, may_go_on=lambda: next(pieces) < _MOST_PIECES)


def may_answer(ctx: Context, item: ReviewItem) -> bool:
    return ctx.caller.may_write(item.memories[0].namespace)


def open_item(ctx: Context, db: Connection, view: View, name: str) -> ReviewItem | None:
    found = inbox.select_open(db, view, view.here("inbox", Where("id = ?", (name,))))
    return next((presented(Case(ctx, db, view, each)) for each in found if may_answer(ctx, each)), None)


def _required_item(ctx: Context, db: Connection, view: View, name: str) -> ReviewItem:
    if not (found := open_item(ctx, db, view, name)):
        raise NotFound(f"There is no open item {name!r} in the inbox. `engram review` lists them.")
    return found


def _offered(item: ReviewItem, chosen: Answer) -> Answer:
    """Declining and dismissing stand in for each other, so that every item can be waved away."""
    offered, refusals = [each.value for each in item.answers], (Answer.DECLINE, Answer.DISMISS)
    if chosen in offered:
        return chosen
    if chosen in refusals:
        return next((each for each in offered if each in refusals), chosen)
    sort = "is not a conflict" if chosen in KEEPS else f"cannot be answered with {chosen}"
    raise InvalidInput(f"Item {item.id} {sort}. Answer {' or '.join(offered)}.")


def _settle_conflict(ctx: Context, name: str, keep: Answer, other: str | None) -> Settled:
    with ctx.write() as (db, view):
        if open_item(ctx, db, view, name) or not (memory := memories.find(db, view, name)):
            items = [_required_item(ctx, db, view, name)]
        else:
            items = [presented(Case(ctx, db, view, each)) for each in conflicts_of(ctx, db, view, memory, other)]
        if keep not in KEEPS:
            raise InvalidInput(f"{name} names a memory, not an item. Answer new, old or both.")
        kept = settle_conflicts(ctx, db, Versions.of(ctx, db, view), items, keep)
        entry = journal.select(db, journal.concerning([each.id for each in items[0].memories]), 1)[0].id
        return ctx.conclude(db, Settled(item=items[0], answer=keep, memory=memories.reread(db, kept), entry=entry))


def _apply(ctx: Context, seen: ReviewItem, chosen: Answer) -> Settled:
    acceptance = Acceptance(ctx, seen.memories[0]) if (seen.topic, chosen) == (Topic.CAPTURE, Answer.ACCEPT) else None
    indexer = Indexer(ctx, [], embed=False)
    with ctx.write() as (db, view):
        item = _required_item(ctx, db, view, seen.id)
        case, versions = Case(ctx, db, view, item), Versions(db, view, indexer)
        effect = next((does for each, does in TOPICS[item.topic].answers.items() if each.value is chosen), None)
        memory = effect(case, versions) if effect else case.memory
        if acceptance:
            memory = acceptance.place(db, view, versions, memory)
        versions.answer(ctx, item.id, chosen)
        settled = _recorded(case, versions, chosen, memories.reread(db, memory))
        return ctx.conclude(db, settled)


def _recorded(case: Case, versions: Versions, chosen: Answer, memory: Memory) -> Settled:
    settled = Settled(item=case.item, answer=chosen, memory=memory)
    if chosen is Answer.ACCEPT and is_principle(case.item):
        replaced = [memories.reread(case.db, each) for each in case.item.memories[1:]]
        done = principles.record(case.ctx, case.db, case.view, versions, memory, replaced)
        return replace(settled, entry=done.entry, consolidated=done)
    # A memory that the answer added comes first, so that undoing finds it in this scope.
    about = [memory, *case.item.memories] if case.item.topic is Topic.PROMOTION else case.item.memories
    reason = f"the user chose to {chosen} ({case.item.topic})"
    return replace(settled, entry=versions.record(case.ctx, "reviewed", reason, about))


def _consolidate(ctx: Context, item: ReviewItem, principle: str | None) -> Settled:
    if principle is None:
        raise InvalidInput("Consolidating takes a principle. Write the one rule that should replace these.")

    def settled(done: Consolidated) -> Settled:
        return Settled(item=item, answer=Answer.CONSOLIDATE, memory=done.memory, entry=done.entry, consolidated=done)

    concluding = replace(ctx, on_result=lambda db, done: ctx.conclude(db, settled(done)))
    return settled(principles.consolidate(concluding, [each.id for each in item.memories], principle))


def _erase(ctx: Context, item: ReviewItem) -> Settled:
    settled = Settled(item=item, answer=Answer.ACCEPT, memory=None)
    erasing = replace(ctx, on_result=lambda db, _: ctx.conclude(db, settled))
    forget(erasing, item.memories[0].id)  # which takes the item with it
    return settled


def _undo(ctx: Context, item: ReviewItem) -> Settled:
    settled = Settled(item=item, answer=Answer.ACCEPT, memory=None)

    def close(db: Connection, _: object) -> None:
        nonlocal settled
        inbox.close(db, item.id, Answer.ACCEPT, ctx.now)
        settled = ctx.conclude(db, replace(settled, memory=memories.reread(db, item.memories[0])))

    undo.undo(replace(ctx, on_result=close), item.details["entry"])
    return settled
