"""`Engram` and `AsyncEngram`, from one table of methods. Each names an operation, which holds the rules."""

from __future__ import annotations

import builtins
import inspect
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, wraps
from importlib import import_module
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from engram.core import credentials
from engram.core.caller import SHARED, Caller, checked_agent
from engram.core.checks import required_text
from engram.core.errors import InvalidInput
from engram.core.records import Activity, Draft, Hit, Memory, Remembered, ReviewItem, Turn
from engram.core.requests import Filters, When, from_mapping, from_mappings, listed
from engram.core.settings import Settings
from engram.core.settings_file import load_settings, store_location
from engram.core.times import Clock
from engram.handle import DETECT, Handle, absolute
from engram.remote.local import open_local
from engram.runtime import OPERATIONS, Backend, LocalBackend


class _Package:
    """Imports a module when it is named. Importing every feature would double the start of a command."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        module = import_module(f"{self._name}.{name}")
        return _Package(module.__name__) if hasattr(module, "__path__") else module


if TYPE_CHECKING:
    import engram.features.backup.health
    import engram.features.briefing.boot
    import engram.features.briefing.reminders
    import engram.features.briefing.working_memory
    import engram.features.exporting.export
    import engram.features.forgetting.caller
    import engram.features.graph.entities
    import engram.features.graph.links
    import engram.features.graph.neighbours
    import engram.features.handoffs
    import engram.features.importing.run
    import engram.features.importing.transcripts.log
    import engram.features.items.items
    import engram.features.items.values
    import engram.features.learning.habits
    import engram.features.learning.live
    import engram.features.learning.reflection
    import engram.features.meilisearch
    import engram.features.projects.mend
    import engram.features.projects.projects
    import engram.features.review.inbox
    import engram.features.review.principles
    import engram.features.review.undo
    import engram.features.rules.calls
    import engram.features.rules.check
    import engram.features.rules.corrections
    import engram.features.schedule
    import engram.features.skills.skills
    import engram.features.stats
    import engram.features.summaries.digests
    import engram.features.summaries.marks
    import engram.features.sync.folders
    import engram.features.tokens
    import engram.features.tree.branches
    import engram.features.update
    import engram.features.verify.verify
    import engram.memories.log
    import engram.memories.quotes
    import engram.memories.remember
    import engram.search.index
    import engram.search.log
    import engram.search.lookup
    import engram.search.recall
    from engram import Consolidated, Corrections, NewToken, Settled
else:
    engram = _Package("engram")

P = ParamSpec("P")
T = TypeVar("T")


class Method(Generic[P, T]):
    """A method of `Engram`, which `AsyncEngram` has too, and runs in a worker thread."""

    def __init__(self, find: Callable[[], Callable[Concatenate[Any, P], T]]) -> None:
        """`find` gives an operation, or a function of the `Handle`. It is called at the first use."""
        self._find = find

    @overload
    def __get__(self, memory: AsyncEngram, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, memory: Handle, owner: type) -> Callable[P, T]: ...
    def __get__(self, memory: Handle | None, owner: type) -> Any:
        function = self._awaitable if issubclass(owner, AsyncEngram) else self._plain
        return function if memory is None else MethodType(function, memory)

    @cached_property
    def _plain(self) -> Callable[..., T]:
        function = self._find()
        if function not in OPERATIONS.values():
            return function

        @wraps(function)
        def run(memory: Handle, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return memory.run(function, *args, **kwargs)

        return run

    @cached_property
    def _awaitable(self) -> Callable[..., Coroutine[Any, Any, T]]:
        import asyncio

        @wraps(self._plain)
        async def in_thread(memory: AsyncEngram, /, *args: Any, **kwargs: Any) -> T:
            return await asyncio.to_thread(self._plain, memory.sync, *args, **kwargs)

        return in_thread


def method(function: Callable[Concatenate[Any, P], T]) -> Method[P, T]:
    return Method(lambda: function)


def method_taking(record: Callable[P, object]) -> Callable[[Callable[..., T]], Method[P, T]]:
    """For type checkers, editors and `help`, the method's arguments are the fields of this record."""

    def signed(function: Any) -> Any:
        self = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        parameters = [self, *inspect.signature(record).parameters.values()]
        function.__signature__ = inspect.signature(function).replace(parameters=parameters)
        return function

    return lambda function: Method(lambda: signed(function))


@dataclass(frozen=True, kw_only=True)
class _Statement(Draft):
    reconcile: bool = True


class Methods(Handle):
    """To add a method, give its operation a line here, and its module one among the imports above."""

    def __init__(
        self,
        agent_id: str | None = None,
        *,
        store: str | os.PathLike[str] | None = None,
        project: str | None = DETECT,
        token: str | None = None,
        clock: Clock | None = None,
        folder: str | os.PathLike[str] | None = None,
        backend: Backend | None = None,
        settings: Settings | None = None,
        background: bool = False,
    ) -> None:
        """`store` is a SQLite path, a PostgreSQL URL, or a server's URL, for which `token` decides the agent.

        `project` is a name, or None for global memories only; by default it is the git
        repository of `folder`, which is the current folder unless given. `clock` returns an aware datetime.
        `backend` runs the operations in place of the store, as the resident process's client does.
        `settings` stand in for the settings file. With `background`, a thread runs due jobs until `close()`.
        """
        self.settings = settings or load_settings()
        self.store = store_location(store, self.settings)
        if token and not credentials.is_server(self.store):
            raise InvalidInput("A token is for a server's URL. Leave it out for a local store.")
        token = token or credentials.token_for(self.store)
        self.agent_id = checked_agent(credentials.usual_agent(token) if agent_id is None else agent_id)
        self._project = project if project is None or project is DETECT else required_text(project, "project")
        self.folder = absolute(folder or ".")
        self._clock = clock
        self.backend = backend or _open_backend(self.store, self.settings, token, self.agent_id)
        self._worker: engram.features.schedule.Worker | None = None
        if background and isinstance(self.backend, LocalBackend):  # a server runs its own jobs
            self._worker = engram.features.schedule.Worker(
                self.backend.runtime, self.caller, all_agents=False, clock=clock
            )
            self._worker.start()

    @method
    def close(self) -> None:
        if self.owns_backend:
            if self._worker:
                self._worker.stop()
            self.backend.close()

    # Memories
    get = Method(lambda: engram.search.lookup.get)
    history = Method(lambda: engram.search.lookup.history)
    resolve = Method(lambda: engram.features.update.resolve)
    archive = Method(lambda: engram.features.update.archive)
    reopen = Method(lambda: engram.features.update.reopen)
    changes = Method(lambda: engram.search.lookup.changes)
    index = Method(lambda: engram.search.index.index)
    quoted_erasure = Method(lambda: engram.memories.quotes.quoted_erasure)
    forget = Method(lambda: engram.features.forgetting.caller.forget)
    erase_secrets = Method(lambda: engram.features.forgetting.caller.erase_secrets)
    select = Method(lambda: engram.features.forgetting.caller.select)
    archive_many = Method(lambda: engram.features.forgetting.caller.archive_many)
    forget_many = Method(lambda: engram.features.forgetting.caller.forget_many)

    # The log
    log = Method(lambda: engram.memories.log.log_one)
    search_log = Method(lambda: engram.search.log.search_log)
    log_many = Method(lambda: engram.memories.log.log_many)
    record_exchange = Method(lambda: engram.memories.log.record_exchange)
    turns = Method(lambda: engram.search.lookup.latest_turns)
    turns_around = Method(lambda: engram.search.lookup.turns_around)
    sessions = Method(lambda: engram.search.lookup.logged_sessions)
    mark_session = Method(lambda: engram.features.summaries.marks.mark_session)
    marked_sessions = Method(lambda: engram.features.summaries.marks.marked_sessions)
    summary = Method(lambda: engram.features.summaries.digests.summary)
    digests = Method(lambda: engram.features.summaries.digests.digests)

    # An agent's context
    boot = Method(lambda: engram.features.briefing.boot.boot)
    remind = Method(lambda: engram.features.briefing.reminders.remind)
    working_memory = Method(lambda: engram.features.briefing.working_memory.working_memory)
    check = Method(lambda: engram.features.rules.check.check)
    handoff = Method(lambda: engram.features.handoffs.save_handoff)
    handoffs = Method(lambda: engram.features.handoffs.list_handoffs)
    pick_up = Method(lambda: engram.features.handoffs.pick_up)
    skill = Method(lambda: engram.features.skills.skills.get_skill)
    skills = Method(lambda: engram.features.skills.skills.list_skills)
    install_skills = Method(lambda: engram.features.skills.skills.install_skills)

    # Learning
    habits = Method(lambda: engram.features.learning.habits.habits)
    keep_habit = Method(lambda: engram.features.learning.habits.keep_habit)
    drop_habit = Method(lambda: engram.features.learning.habits.drop_habit)
    reflect = Method(lambda: engram.features.learning.reflection.reflect)
    heed = Method(lambda: engram.features.learning.live.heed)
    notices = Method(lambda: engram.features.learning.live.notices)

    # Review
    review = Method(lambda: engram.features.review.inbox.review)
    add_exception = Method(lambda: engram.features.review.principles.add_exception)
    ask_to_undo = Method(lambda: engram.features.review.inbox.ask_to_undo)
    activity = Method(lambda: engram.features.review.undo.activity)

    # The tree and the graph
    tree = Method(lambda: engram.features.tree.branches.tree)
    link = Method(lambda: engram.features.graph.links.link)
    unlink = Method(lambda: engram.features.graph.links.unlink)
    neighbours = Method(lambda: engram.features.graph.neighbours.neighbours)
    entities = Method(lambda: engram.features.graph.entities.list_entities)
    entity = Method(lambda: engram.features.graph.entities.entity_page)
    alias = Method(lambda: engram.features.graph.links.alias)
    unalias = Method(lambda: engram.features.graph.links.remove_alias)

    # In and out
    import_path = Method(lambda: engram.features.importing.run.import_path)
    import_file = Method(lambda: engram.features.importing.run.import_file)
    import_transcript = Method(lambda: engram.features.importing.transcripts.log.import_transcript)
    import_archive = Method(lambda: engram.features.exporting.export.import_archive)
    export = Method(lambda: engram.features.exporting.export.export)
    vault = Method(lambda: engram.features.sync.folders.vault)
    stop_vault = Method(lambda: engram.features.sync.folders.stop_vault)
    vaults = Method(lambda: engram.features.sync.folders.vaults)
    share = Method(lambda: engram.features.sync.folders.share)
    stop_sharing = Method(lambda: engram.features.sync.folders.stop_sharing)
    sync_folders = Method(lambda: engram.features.sync.folders.sync_folders)
    item = Method(lambda: engram.features.items.items.item)
    items = Method(lambda: engram.features.items.items.items)
    item_folders = Method(lambda: engram.features.items.items.item_folders)

    # Upkeep
    curate = Method(lambda: engram.features.schedule.curate)
    jobs = Method(lambda: engram.features.schedule.job_states)
    verify = Method(lambda: engram.features.verify.verify.verify)
    stats = Method(lambda: engram.features.stats.stats)
    spend = Method(lambda: engram.features.stats.llm_spend)
    try_llm = Method(lambda: engram.features.stats.try_llm)
    health = Method(lambda: engram.features.backup.health.store_health)
    sync_meilisearch = Method(lambda: engram.features.meilisearch.sync_meilisearch)
    meilisearch_state = Method(lambda: engram.features.meilisearch.meilisearch_state)

    # Projects and tokens
    projects = Method(lambda: engram.features.projects.projects.list_projects)
    merge_projects = Method(lambda: engram.features.projects.projects.merge_projects)
    split_project = Method(lambda: engram.features.projects.mend.split_project)
    mend_projects = Method(lambda: engram.features.projects.mend.mend)
    move_memories = Method(lambda: engram.features.projects.mend.move_memories)
    tokens = Method(lambda: engram.features.tokens.list_tokens)
    revoke_token = Method(lambda: engram.features.tokens.revoke_token)

    # These take their arguments in a handier form than their operations do, or run more than one.

    @method_taking(_Statement)
    def remember(self, text: str, *, reconcile: bool = True, **fields: Any) -> Remembered:
        """Store one claim, as a repeat of, an addition to or a change of what is stored, or else as new.

        A `key` that is in use, or `replaces`, always supersedes. With `reconcile=False` nothing else does.
        A `guard` stops the tool calls that go against it. Only the user can set or lift one.
        """
        return self.remember_many([{"text": text, **fields}], reconcile=reconcile)[0]

    @method
    def remember_many(
        self, items: Iterable[Mapping[str, Any]], *, embed: bool = True, reconcile: bool = True
    ) -> builtins.list[Remembered]:
        """Store all of these or none. With `embed=False` they are found by keyword only, until `index()` runs."""
        results = self.run(engram.memories.remember.remember, from_mappings(Draft, items), embed, reconcile)
        return engram.features.verify.verify.warned_of_repeats(self.folder, results)

    @method
    def recall(
        self,
        /,
        query: str,
        *,
        limit: int | None = None,
        kind: str | None = None,
        type: str | None = None,
        domain: str | None = None,
        since: When | None = None,
        before: When | None = None,
        as_of: When | None = None,
        budget: int | None = None,
        audience: str = "private",
        **filters: Any,
    ) -> builtins.list[Hit]:
        """The memories that answer the query, best first; none if nothing is relevant.

        `limit` is 5 unless given, and at most 500. With `budget`, it returns as many hits as fit that many tokens.
        It takes the filters of `list` too.
        """
        filters.update(kind=kind, type=type, domain=domain, since=since, before=before, as_of=as_of, audience=audience)
        return self.run(engram.search.recall.recall, query, from_mapping(Filters, filters), limit, budget)

    @method
    def search(self, /, query: str, *, limit: int = 20, **filters: Any) -> builtins.list[Hit]:
        """`recall` for someone who is only looking: it counts no memory as used, and never calls the LLM."""
        return self.run(engram.search.recall.look, query, from_mapping(Filters, filters), limit)

    @method
    def update(self, name: str, /, **fields: Any) -> Remembered:
        """Make a new version with these fields changed; "" clears one. `scope` moves it. `status` makes no version.

        The fields are the arguments of `remember`, but for key, replaces, namespace, origin and at.
        `concerns` names its commands and files. `guard` makes it stop the calls that go against it, or no longer.
        `branch` puts it at that path of the tree, for good; "" hands it back to the sorting.
        """
        return self.run(engram.features.update.update, name, fields)

    @method
    def list(self, /, *, limit: int | None = None, **filters: Any) -> builtins.list[Memory]:
        """Current memories, oldest first; with `limit`, the newest that many.

        Filters: kind, type, domain, layer, scope, namespace, status, origin, personal, since, before, as_of, audience.
        """
        return self.run(engram.search.lookup.list_memories, from_mapping(Filters, filters), limit)

    @method
    def quoted_claim(self, /, quote: str, **draft: Any) -> Turn:
        """The recent turn in which the user said what these arguments of `remember` say, or `NotAllowed`."""
        return self.run(engram.memories.quotes.quoted_claim, quote, from_mapping(Draft, draft))

    @method
    def corrections_for(
        self,
        command: str = "",
        *,
        files: Iterable[str] = (),
        without: Iterable[str] = (),
        error: str = "",
        session: str | None = None,
        reading: bool = False,
        folder: str | os.PathLike[str] | None = None,
        audience: str = "private",
    ) -> Corrections:
        """The rules that concern a shell command or these files, but for the ids in `without`. Often empty.

        Those that the call obeys are left out, going by the log of `session` and the checkout at `folder`.
        With a `.refusal`, a guard forbids the call. `reading` says that the files are not changed.
        With the `error` of a call that failed, it gives the known cures instead.
        A group `audience` is shown nothing personal, though such a guard still forbids the call.
        """
        call = (command, listed(files), listed(without), error, session, reading)
        found = self.run(engram.features.rules.corrections.corrections_for, *call, audience=audience)
        if not found.awaits_worktree:
            return found
        worktree = engram.features.rules.calls.worktree_at(
            absolute(folder) if folder else self.folder, found.awaits_worktree
        )
        return self.run(engram.features.rules.corrections.corrections_for, *call, worktree, audience=audience)

    @method
    def save_skill(self, /, name: str, behaviour: str | None = None, **parts: Any) -> Remembered:
        """Store a skill, or change the parts given: trigger, steps, tools, script, why, source, scope."""
        return self.run(engram.features.skills.skills.save_skill, name, {"text": behaviour, **parts})

    @method
    def settle(
        self,
        item: str | ReviewItem | Memory,
        answer: str,
        other: str | Memory | None = None,
        *,
        principle: str | None = None,
    ) -> Settled:
        """Answer an item of `review` with one of its `answers`, or "dismiss". "consolidate" takes a `principle`.

        A conflict is named by its item or by either memory; `other` picks one of several. "new" was stored later.
        """
        name = item.id if isinstance(item, ReviewItem | Memory) else item
        settled = self.run(
            engram.features.review.inbox.settle,
            name,
            answer,
            other.id if isinstance(other, Memory) else other,
            principle,
        )
        if settled.memory is None:
            engram.features.sync.folders.erase_from_folders(self)
        return settled

    @method
    def consolidate(
        self,
        memories: Iterable[str | Memory],
        principle: str,
        *,
        why: str | None = None,
        key: str | None = None,
        scope: str | None = None,
        source: str | None = None,
        dry_run: bool = False,
    ) -> Consolidated:
        """Replace these memories with one principle, in one step that can be undone. An agent only proposes it."""
        named = [memories] if isinstance(memories, str | Memory) else memories
        names = [each.id if isinstance(each, Memory) else each for each in named]
        return self.run(
            engram.features.review.principles.consolidate, names, principle, why, key, scope, source, dry_run
        )

    @method
    def undo(self, entry: str | Activity | None = None, *, dry_run: bool = False) -> Activity:
        """Take back an entry of `activity`, by default the latest. It refuses if later changes stand in the way.

        With `dry_run` it returns the entry that it would take back, and changes nothing.
        """
        return self.run(engram.features.review.undo.undo, entry.id if isinstance(entry, Activity) else entry, dry_run)

    @method
    def put_items(self, collection: str, changes: Iterable[Mapping[str, Any]]) -> None:
        """Make all of these changes or none. Each has a `path` and its `data`, which is None to delete the item."""
        checked = [
            engram.features.items.values.checked_change(each)
            for each in from_mappings(engram.features.items.values.ItemChange, changes)
        ]
        self.run(engram.features.items.items.put_items, collection, checked)

    @method
    def create_token(
        self, agent: str, *, read: Iterable[str] = (), write: Iterable[str] | None = None, trust: str = "user"
    ) -> NewToken:
        """Let a client of `engram serve` act as this agent, and use these shared namespaces. Keep its `.secret`.

        With none named it reads and writes "shared"; with `write=[]` it has only the agent's own memory.
        """
        reads = listed(read)
        writes = [SHARED] if write is None and not reads else listed(write or ())
        return self.run(engram.features.tokens.create_token, agent, trust, reads, writes)


class Engram(Methods):
    """One agent's memory. Safe to share between threads."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncEngram(Methods):
    """One agent's memory, for asyncio.

    Cancelling a call stops the wait, not the work: a write that has begun is still made whole or not at all.
    """

    @cached_property
    def sync(self) -> Engram:
        """The same open store, for code that does not await."""
        twin = Engram.__new__(Engram)
        vars(twin).update(vars(self))
        return twin

    @classmethod
    def wrapping(cls, memory: Engram) -> Self:
        """For an `Engram` that is open already. Closing either closes both."""
        twin = cls.__new__(cls)
        vars(twin).update(vars(memory), sync=memory)
        return twin

    def acting_as(self, caller: Caller) -> Self:
        return self.wrapping(self.sync.acting_as(caller))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _open_backend(store: str, settings: Settings, token: str | None, agent: str) -> Backend:
    if not credentials.is_server(store):
        return open_local(store, settings)
    from engram.remote.http import HttpBackend

    return HttpBackend(store, token, agent, settings.client)
