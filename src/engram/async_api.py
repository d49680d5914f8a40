"""`AsyncEngram`: `Engram` for asyncio. Each method is `Engram`'s own, run in a worker thread."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from engram.api import Engram
from engram.core.caller import Caller

P = ParamSpec("P")
T = TypeVar("T")


def _awaitable(
    method: Callable[Concatenate[Engram, P], T],
) -> Callable[Concatenate[AsyncEngram, P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def in_thread(self: AsyncEngram, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, self.sync, *args, **kwargs)

    return in_thread


def _with_arguments_of(
    original: Callable[Concatenate[Engram, P], None],
) -> Callable[[Callable[..., None]], Callable[Concatenate[AsyncEngram, P], None]]:
    return functools.wraps(original)


class AsyncEngram:
    """One agent's memory, with the arguments and methods of `Engram`.

    Cancelling a call stops the wait, not the work: a write that has begun is still made whole or not at all.
    """

    sync: Engram
    """The same open store, for code that does not await."""

    @_with_arguments_of(Engram.__init__)
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.sync = Engram(*args, **kwargs)

    @classmethod
    def wrapping(cls, memory: Engram) -> Self:
        """For an `Engram` that is open already. Closing either closes both."""
        wrapper = cls.__new__(cls)
        wrapper.sync = memory
        return wrapper

    def acting_as(self, caller: Caller) -> Self:
        """The same open store for another caller."""
        return self.wrapping(self.sync.acting_as(caller))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    # For mypy, a method that takes **keywords needs `self, /` in `Engram`.
    remember = _awaitable(Engram.remember)
    remember_many = _awaitable(Engram.remember_many)
    recall = _awaitable(Engram.recall)
    forget = _awaitable(Engram.forget)
    erase_secrets = _awaitable(Engram.erase_secrets)
    update = _awaitable(Engram.update)
    resolve = _awaitable(Engram.resolve)
    archive = _awaitable(Engram.archive)
    select = _awaitable(Engram.select)
    archive_many = _awaitable(Engram.archive_many)
    forget_many = _awaitable(Engram.forget_many)
    reopen = _awaitable(Engram.reopen)
    verify = _awaitable(Engram.verify)
    curate = _awaitable(Engram.curate)
    jobs = _awaitable(Engram.jobs)
    habits = _awaitable(Engram.habits)
    keep_habit = _awaitable(Engram.keep_habit)
    drop_habit = _awaitable(Engram.drop_habit)
    reflect = _awaitable(Engram.reflect)
    heed = _awaitable(Engram.heed)
    notices = _awaitable(Engram.notices)
    review = _awaitable(Engram.review)
    settle = _awaitable(Engram.settle)
    consolidate = _awaitable(Engram.consolidate)
    add_exception = _awaitable(Engram.add_exception)
    ask_to_undo = _awaitable(Engram.ask_to_undo)
    activity = _awaitable(Engram.activity)
    undo = _awaitable(Engram.undo)
    quoted_claim = _awaitable(Engram.quoted_claim)
    quoted_erasure = _awaitable(Engram.quoted_erasure)
    get = _awaitable(Engram.get)
    history = _awaitable(Engram.history)
    list = _awaitable(Engram.list)
    link = _awaitable(Engram.link)
    unlink = _awaitable(Engram.unlink)
    neighbours = _awaitable(Engram.neighbours)
    entities = _awaitable(Engram.entities)
    entity = _awaitable(Engram.entity)
    tree = _awaitable(Engram.tree)
    alias = _awaitable(Engram.alias)
    unalias = _awaitable(Engram.unalias)
    handoff = _awaitable(Engram.handoff)
    handoffs = _awaitable(Engram.handoffs)
    pick_up = _awaitable(Engram.pick_up)
    save_skill = _awaitable(Engram.save_skill)
    skill = _awaitable(Engram.skill)
    skills = _awaitable(Engram.skills)
    install_skills = _awaitable(Engram.install_skills)
    changes = _awaitable(Engram.changes)
    log = _awaitable(Engram.log)
    log_many = _awaitable(Engram.log_many)
    search_log = _awaitable(Engram.search_log)
    turns = _awaitable(Engram.turns)
    search = _awaitable(Engram.search)
    turns_around = _awaitable(Engram.turns_around)
    sessions = _awaitable(Engram.sessions)
    boot = _awaitable(Engram.boot)
    working_memory = _awaitable(Engram.working_memory)
    record_exchange = _awaitable(Engram.record_exchange)
    put_items = _awaitable(Engram.put_items)
    item = _awaitable(Engram.item)
    items = _awaitable(Engram.items)
    item_folders = _awaitable(Engram.item_folders)
    remind = _awaitable(Engram.remind)
    corrections_for = _awaitable(Engram.corrections_for)
    check = _awaitable(Engram.check)
    summary = _awaitable(Engram.summary)
    digests = _awaitable(Engram.digests)
    mark_session = _awaitable(Engram.mark_session)
    marked_sessions = _awaitable(Engram.marked_sessions)
    import_path = _awaitable(Engram.import_path)
    import_file = _awaitable(Engram.import_file)
    import_transcript = _awaitable(Engram.import_transcript)
    vault = _awaitable(Engram.vault)
    stop_vault = _awaitable(Engram.stop_vault)
    vaults = _awaitable(Engram.vaults)
    share = _awaitable(Engram.share)
    stop_sharing = _awaitable(Engram.stop_sharing)
    sync_folders = _awaitable(Engram.sync_folders)
    import_archive = _awaitable(Engram.import_archive)
    export = _awaitable(Engram.export)
    index = _awaitable(Engram.index)
    projects = _awaitable(Engram.projects)
    merge_projects = _awaitable(Engram.merge_projects)
    mend_projects = _awaitable(Engram.mend_projects)
    split_project = _awaitable(Engram.split_project)
    move_memories = _awaitable(Engram.move_memories)
    stats = _awaitable(Engram.stats)
    spend = _awaitable(Engram.spend)
    try_llm = _awaitable(Engram.try_llm)
    health = _awaitable(Engram.health)
    sync_meilisearch = _awaitable(Engram.sync_meilisearch)
    meilisearch_state = _awaitable(Engram.meilisearch_state)
    create_token = _awaitable(Engram.create_token)
    tokens = _awaitable(Engram.tokens)
    revoke_token = _awaitable(Engram.revoke_token)
    close = _awaitable(Engram.close)
