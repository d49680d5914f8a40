"""`Engram`: the one door to a store. Each method names an operation, which holds the rules."""

from __future__ import annotations

import builtins
import copy
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from engram.backend import Backend, LocalBackend
from engram.domain.anchors import Verified
from engram.domain.caller import SHARED, Caller, ProjectRef, checked_agent
from engram.domain.checks import required_text
from engram.domain.corrections import Bearing
from engram.domain.curation import Curated, JobState
from engram.domain.errors import InvalidInput, NotAllowed
from engram.domain.graph import Entity, EntityPage, Linked, Neighbour
from engram.domain.handoffs import Handoff
from engram.domain.kinds import Origin, Status
from engram.domain.paths import default_store
from engram.domain.records import (
    Activity,
    Briefing,
    Changes,
    Consolidated,
    Hit,
    Imported,
    LoggedSession,
    Memory,
    Migrated,
    MirrorState,
    NewToken,
    Project,
    Remembered,
    ReviewItem,
    Session,
    Settled,
    StoreHealth,
    Token,
    Turn,
    TurnHit,
)
from engram.domain.requests import Draft, Entry, Filters, When, from_mapping, from_mappings
from engram.domain.settings import Settings
from engram.domain.settings_file import load_settings
from engram.domain.skills import Outcome, Skill
from engram.domain.spend import Spend
from engram.domain.stats import Stats
from engram.domain.summaries import Summary
from engram.domain.times import Clock, local_zone_name
from engram.domain.tree import Tree
from engram.lazy import LazyModule
from engram.remote import credentials
from engram.repo import verifying as in_checkout
from engram.repo.project import detect_project
from engram.repo.worktree import worktree_of
from engram.runtime import Context, Runtime

if TYPE_CHECKING:
    from engram.briefing import boot as briefing
    from engram.briefing import corrections, reminders
    from engram.briefing import stats as counting
    from engram.curate import jobs, llm_spend, review, summaries, undoing
    from engram.curate.background import Worker
    from engram.curate.tree import reading as tree_reading
    from engram.recall import (
        checking,
        embedding,
        entity_pages,
        feed,
        log_search,
        lookup,
        memory_search,
        neighbours,
        transcript,
    )
    from engram.recall import skills as skill_reading
    from engram.repo import inspecting
    from engram.write import (
        consolidating,
        examining,
        forget,
        handoffs,
        importing,
        linking,
        log,
        mirroring,
        projects,
        quoting,
        remember,
        sessions,
        tokens,
        update,
        verifying,
    )
    from engram.write import skills as skill_writing
else:
    briefing = LazyModule("engram.briefing.boot")
    reminders = LazyModule("engram.briefing.reminders")
    counting = LazyModule("engram.briefing.stats")
    corrections = LazyModule("engram.briefing.corrections")
    checking = LazyModule("engram.recall.checking")
    jobs = LazyModule("engram.curate.jobs")
    llm_spend = LazyModule("engram.curate.llm_spend")
    review = LazyModule("engram.curate.review")
    summaries = LazyModule("engram.curate.summaries")
    undoing = LazyModule("engram.curate.undoing")
    tree_reading = LazyModule("engram.curate.tree.reading")
    embedding = LazyModule("engram.recall.embedding")
    entity_pages = LazyModule("engram.recall.entity_pages")
    feed = LazyModule("engram.recall.feed")
    log_search = LazyModule("engram.recall.log_search")
    lookup = LazyModule("engram.recall.lookup")
    memory_search = LazyModule("engram.recall.memory_search")
    neighbours = LazyModule("engram.recall.neighbours")
    transcript = LazyModule("engram.recall.transcript")
    consolidating = LazyModule("engram.write.consolidating")
    examining = LazyModule("engram.write.examining")
    forget = LazyModule("engram.write.forget")
    handoffs = LazyModule("engram.write.handoffs")
    importing = LazyModule("engram.write.importing")
    linking = LazyModule("engram.write.linking")
    log = LazyModule("engram.write.log")
    mirroring = LazyModule("engram.write.mirroring")
    projects = LazyModule("engram.write.projects")
    quoting = LazyModule("engram.write.quoting")
    remember = LazyModule("engram.write.remember")
    sessions = LazyModule("engram.write.sessions")
    skill_reading = LazyModule("engram.recall.skills")
    skill_writing = LazyModule("engram.write.skills")
    tokens = LazyModule("engram.write.tokens")
    update = LazyModule("engram.write.update")
    verifying = LazyModule("engram.write.verifying")
    inspecting = LazyModule("engram.repo.inspecting")

P = ParamSpec("P")
T = TypeVar("T")
Progress = Callable[[int, int], None]
DETECT: Any = object()
"""The default for `project`: the git repository of the current folder."""


class Engram:
    """One agent's memory. Safe to share between threads.

    `store` is a SQLite path, a PostgreSQL URL, or a server's URL, for which `token` decides the agent.
    `project` is a name, or None for global memories only; by default it is the git
    repository of `folder`, which is the current folder unless given. `clock` returns an aware datetime.
    `backend` runs the operations in place of the store, as the resident process's client does.
    `settings` stand in for the settings file. With `background`, a thread runs due jobs until `close()`.
    """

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
        self.settings = settings or load_settings()
        self.store = store_location(store, self.settings)
        if token and not credentials.is_server(self.store):
            raise InvalidInput("A token is for a server's URL. Leave it out for a local store.")
        token = token or credentials.token_for(self.store)
        self.agent_id = checked_agent(credentials.usual_agent(token) if agent_id is None else agent_id)
        self._project = project if project is None or project is DETECT else required_text(project, "project")
        self._folder = _absolute(folder or ".")
        self._clock = clock
        self.backend = backend or open_backend(self.store, self.settings, token, self.agent_id)
        self._owns_backend = True
        self._worker: Worker | None = None
        if background and isinstance(self.backend, LocalBackend):  # a server runs its own jobs
            from engram.curate.background import Worker

            self._worker = Worker(self.backend.runtime, self.caller, everyone=False, clock=clock)
            self._worker.start()

    def remember(
        self,
        text: str,
        *,
        kind: str | None = None,
        key: str | None = None,
        title: str | None = None,
        why: str | None = None,
        layer: str | None = None,
        scope: str | None = None,
        namespace: str | None = None,
        personal: bool | None = None,
        importance: float | None = None,
        confidence: float | None = None,
        origin: str | None = None,
        source: str | None = None,
        at: When | None = None,
        replaces: str | builtins.list[str] | None = None,
        trigger: str | None = None,
        concerns: str | builtins.list[str] | None = None,
        until: When | None = None,
        data: dict[str, Any] | None = None,
        reconcile: bool = True,
    ) -> Remembered:
        """Store one claim, as a repeat of, an addition to or a change of what is stored, or else as new.

        A `key` that is in use, or `replaces`, always supersedes. With `reconcile=False` nothing else does.
        """
        draft = {name: value for name, value in locals().items() if name not in ("self", "reconcile")}
        return self.remember_many([draft], reconcile=reconcile)[0]

    def remember_many(
        self, items: Iterable[Mapping[str, Any]], *, embed: bool = True, reconcile: bool = True
    ) -> builtins.list[Remembered]:
        """Store all of these or none. With `embed=False` they are found by keyword only, until `index()` runs."""
        results = self._run(remember.remember, from_mappings(Draft, items), embed, reconcile)
        return in_checkout.warned_of_repeats(self._folder, results)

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
        return self._run(memory_search.recall, query, from_mapping(Filters, filters), limit, budget)

    def search(self, /, query: str, *, limit: int = 20, **filters: Any) -> builtins.list[Hit]:
        """`recall` for someone who is only looking: it counts no memory as used, and never calls the LLM."""
        return self._run(memory_search.look, query, from_mapping(Filters, filters), limit)

    def forget(self, what: str) -> builtins.list[Memory]:
        """Erase the memory with this id, key or exact text, its earlier versions, and its source in the log.

        Returns what was erased. With only near matches it erases nothing and raises `Ambiguous`, naming them.
        """
        return self._run(forget.forget, what)

    def update(self, name: str, /, **fields: Any) -> Remembered:
        """Make a new version with these fields changed; "" clears one. `scope` moves it. `status` makes no version.

        Fields: text, title, why, kind, layer, scope, personal, importance, confidence, source, trigger, until, data.
        `concerns` names its commands and files.
        `branch` puts it at that path of the tree, for good; "" hands it back to the sorting.
        """
        return self._run(update.update, name, fields)

    def resolve(self, name: str) -> Memory:
        """Mark a task or blocker as done. It leaves the briefing, and recall still finds it."""
        return self._set_status(name, Status.RESOLVED)

    def archive(self, name: str) -> Memory:
        """Put a memory away: only `status="archived"` finds it."""
        return self._set_status(name, Status.ARCHIVED)

    def reopen(self, name: str) -> Memory:
        """Bring back a resolved or archived memory."""
        return self._set_status(name, Status.OPEN)

    def verify(self, *, folder: str | os.PathLike[str] | None = None) -> Verified:
        """Check this project's memories against the checkout, or the one at `folder`. It flags, and deletes nothing."""
        place = _absolute(folder) if folder else self._folder
        checkout = in_checkout.checkout_of(place, self.caller.project, self.settings)
        live = [each for each in self.list(scope="project") if each.status != Status.RESOLVED] if checkout else []
        findings = inspecting.inspect(checkout, live) if checkout else []
        there = self.acting_as(replace(self.caller, worktree=worktree_of(checkout.root))) if checkout else self
        return in_checkout.report(checkout, live, findings, there._run(verifying.record_findings, findings))

    def curate(self, *, only: Iterable[str] = (), due_only: bool = False, everyone: bool = False) -> Curated:
        """Open the gate, run every due job, and report what they did. A job that fails is reported, not raised.

        `only` names jobs to run, due or not. With `due_only`, the gate too waits until it is due.
        `everyone` covers every agent of the store, not just this one and the shared namespaces.
        """
        return self._run(jobs.curate, _names(only), due_only, everyone)

    def jobs(self, *, everyone: bool = False) -> builtins.list[JobState]:
        """When each background job last ran, and whether it is failing."""
        return self._run(jobs.job_states, everyone)

    def review(self, *, held: bool = False) -> builtins.list[ReviewItem]:
        """The inbox's open items, the most pressing first. `held` adds those that wait for a later week."""
        return self._run(review.review, held)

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
        return self._run(review.settle, name, answer, other.id if isinstance(other, Memory) else other, principle)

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
        return self._run(consolidating.consolidate, names, principle, why, key, scope, source, dry_run)

    def add_exception(self, name: str, exception: str) -> Remembered:
        """Make a new version of a principle that ends with this exception."""
        return self._run(consolidating.add_exception, name, exception)

    def ask_to_undo(self, name: str) -> ReviewItem:
        """Ask the user, through the inbox, to take back the consolidation that made this principle."""
        return self._run(review.ask_to_undo, name)

    def activity(self, memory: str | None = None, *, limit: int = 20) -> builtins.list[Activity]:
        """What was decided and why, the latest first: here, or about the memory with this id or key."""
        return self._run(undoing.activity, memory, limit)

    def undo(self, entry: str | Activity | None = None) -> Activity:
        """Take back an entry of `activity`, by default the latest. It refuses if later changes stand in the way."""
        return self._run(undoing.undo, entry.id if isinstance(entry, Activity) else entry)

    def quoted_claim(self, /, quote: str, **draft: Any) -> Turn:
        """The recent turn in which the user said what these arguments of `remember` say, or `NotAllowed`."""
        return self._run(quoting.quoted_claim, quote, from_mapping(Draft, draft))

    def quoted_erasure(self, quote: str, name: str) -> Turn:
        """The recent turn in which the user asked to erase this memory, or `NotAllowed`."""
        return self._run(quoting.quoted_erasure, quote, name)

    def get(self, name: str) -> Memory:
        """The memory with this id or key, or `NotFound`."""
        return self._run(lookup.get, name)

    def history(self, name: str) -> builtins.list[Memory]:
        """Every version of the memory with this id or key, oldest first."""
        return self._run(lookup.history, name)

    def list(self, /, *, limit: int | None = None, **filters: Any) -> builtins.list[Memory]:
        """Current memories, oldest first; with `limit`, the newest that many.

        Filters: kind, type, domain, layer, scope, namespace, status, origin, personal, since, before, as_of, audience.
        """
        return self._run(lookup.list_memories, from_mapping(Filters, filters), limit)

    def tree(self, path: str = "", *, depth: int = 1, status: str | None = None, page: int = 1) -> Tree:
        """A branch by its path or name, by default the top: the branches below it, and a page of its own memories."""
        return self._run(tree_reading.tree, path, depth, status, page)

    def link(self, source: str, target: str, link: str = "relates_to") -> Linked:
        """Say that `source` "relates_to", "depends_on", "contradicts" or is "derived_from" `target`, by id or key."""
        return self._run(linking.link, source, target, link)

    def unlink(self, source: str, target: str, link: str | None = None) -> builtins.list[Linked]:
        """Remove the links between two memories, or the one of this type."""
        return self._run(linking.unlink, source, target, link)

    def neighbours(
        self, name: str, *, link: str | None = None, depth: int = 1, limit: int = 50, audience: str = "private"
    ) -> builtins.list[Neighbour]:
        """The memories up to `depth` steps away, nearest first: linked, replaced, or naming the same rare entity."""
        return self._run(neighbours.neighbours, name, link, depth, limit, audience)

    def entities(self, *, sort: str | None = None, limit: int = 50, audience: str = "private") -> builtins.list[Entity]:
        """The people, repositories, packages, services and files that memories name, the most often named first."""
        return self._run(entity_pages.list_entities, sort, limit, audience)

    def entity(self, name: str, *, limit: int = 20, audience: str = "private") -> EntityPage:
        """The page of a person or a thing, by name or alias: preferences, facts, history and the last interaction."""
        return self._run(entity_pages.entity_page, name, limit, audience)

    def alias(self, alias: str, name: str) -> Entity:
        """Make `alias` another name for an entity."""
        self._run(linking.add_alias, name, alias)
        return self.entity(alias, limit=0).entity

    def unalias(self, alias: str) -> None:
        self._run(linking.remove_alias, alias)

    def handoff(
        self,
        state: str,
        *,
        name: str | None = None,
        blockers: Iterable[str] = (),
        next_actions: Iterable[str] = (),
        replaces: str | None = None,
        until: When | None = None,
        namespace: str | None = None,
    ) -> Remembered:
        """Leave work for a later session. Only `replaces` overwrites a handoff: a name that is taken gets a number."""
        lists = _names(blockers), _names(next_actions)
        return self._run(handoffs.save_handoff, state, name, lists[0], lists[1], replaces, until, namespace)

    def handoffs(self) -> builtins.list[Handoff]:
        """The handoffs that wait, newest first."""
        return self._run(handoffs.list_handoffs)

    def pick_up(self, name: str | None = None) -> Handoff:
        """Take a handoff, by default this worktree's, and retire it. A second taker gets `NotFound`."""
        return self._run(handoffs.pick_up, name)

    def save_skill(self, /, name: str, behaviour: str | None = None, **parts: Any) -> Remembered:
        """Store a skill, or change the parts given: trigger, steps, tools, script, why, source, scope."""
        return self._run(skill_writing.save_skill, name, {"text": behaviour, **parts})

    def skill(self, name: str, *, to_use: bool = False) -> Skill:
        """The skill with this id or name. With `to_use`, this counts as its latest use."""
        return self._run(skill_reading.get_skill, name, to_use)

    def skills(self) -> builtins.list[Skill]:
        """This project's skills and the global ones, oldest first."""
        return self._run(skill_reading.list_skills)

    def install_skills(self, *, restore: Iterable[str] = ()) -> dict[str, Outcome]:
        """Store or upgrade the shipped skills. One that was edited or removed stays so, unless `restore` names it."""
        return self._run(skill_writing.install_skills, _names(restore))

    def changes(self, *, after: str | None = None, namespace: str | None = None, limit: int = 100) -> Changes:
        """Who changed which memories, oldest first. `after` is an earlier result's `.cursor`, or "now"."""
        return self._run(feed.changes, after, namespace, limit)

    def log(
        self,
        text: str,
        *,
        session: str,
        role: str = "user",
        speaker: str | None = None,
        at: When | None = None,
        ref: str | None = None,
        origin: str | None = None,
    ) -> Turn:
        """Add a turn to the log. `ref` is the caller's own id for it: returned, never indexed."""
        entry = Entry(text=text, session=session, role=role, speaker=speaker, at=at, ref=ref, origin=origin)
        return self._run(log.log, [entry], True)[0]

    def log_many(self, items: Iterable[Mapping[str, Any]], *, embed: bool = True) -> builtins.list[Turn]:
        """Log all of these or none. `embed` is as in `remember_many`."""
        return self._run(log.log, from_mappings(Entry, items), embed)

    def search_log(self, query: str, *, limit: int = 10, by: str = "turn") -> builtins.list[TurnHit]:
        """The best turns for the query; with `by="session"`, each session's best turn."""
        return self._run(log_search.search_log, query, limit, by)

    def turns(self, *, session: str | None = None, limit: int = 20) -> builtins.list[Turn]:
        """The latest turns of the log, or of one session, oldest first."""
        return self._run(lookup.latest_turns, session, limit)

    def turns_around(self, turn: str, *, each_side: int = 2) -> builtins.list[Turn]:
        """The turn with this id, among those before and after it in its session."""
        return self._run(transcript.turns_around, turn, each_side)

    def sessions(self, *, limit: int = 20) -> builtins.list[LoggedSession]:
        """The sessions of the log, the latest first."""
        return self._run(transcript.logged_sessions, limit)

    def boot(
        self,
        *,
        task: str | None = None,
        domain: str | None = None,
        budget: int = 2000,
        audience: str = "private",
        without: Iterable[str] = (),
        session: str | None = None,
        preview: bool = False,
    ) -> Briefing:
        """The text that starts a session, within `budget` tokens of four UTF-8 bytes each.

        `without` names, by id, invariants that the reader has from elsewhere. `session` adds that one's summary.
        A `preview` leaves no trace: no memory counts as used, and no news as told.
        """
        return self._run(briefing.boot, task, domain, budget, audience, [*without], session, preview)

    def remind(self, prompt: str, *, without: Iterable[str] = ()) -> Briefing:
        """The few memories and skills that clearly bear on a prompt, but for the ids in `without`. Often empty."""
        return self._run(reminders.remind, prompt, [*without])

    def corrections_for(self, command: str = "", *, files: Iterable[str] = (), without: Iterable[str] = ()) -> Briefing:
        """The corrections that concern a shell command or these files, but for the ids in `without`. Often empty."""
        return self._run(corrections.corrections_for, command, _names(files), [*without])

    def check(self, text: str, *, limit: int = 10, audience: str = "private") -> builtins.list[Bearing]:
        """The corrections and decisions that bear on a plan or a diff, each with its reasons."""
        return self._run(checking.check, text, limit, audience)

    def summary(self, session: str, *, budget: int = 400) -> Summary:
        """What a session has asked, decided, done and left open, up to its latest turn and within `budget` tokens."""
        return self._run(summaries.summary, session, budget)

    def digests(self, period: str = "day", *, limit: int = 7, budget: int = 400) -> builtins.list[Summary]:
        """Decisions and outcomes by "day", "week" or "month", the latest first, each within `budget` tokens."""
        return self._run(summaries.digests, period, limit, budget)

    def mark_session(self, session: str, mark: str, *, client: str | None = None, at: When | None = None) -> None:
        """Note that a session was "compacted" or has "ended", which makes its handoff due."""
        self._run(sessions.mark_session, session, mark, client, at)

    def marked_sessions(self, *, limit: int = 20) -> builtins.list[Session]:
        """The sessions that were marked, the latest first."""
        return self._run(sessions.marked_sessions, limit)

    def import_file(self, /, path: str | os.PathLike[str], *, embed: bool = True, **defaults: Any) -> Imported:
        """Store the claims of a Markdown or JSON Lines file. `defaults` are arguments of `remember` for all of them."""
        from engram.files.drafts import drafts_from

        read = drafts_from(Path(path), defaults)
        imported = self._run(importing.import_drafts, read.drafts, embed)
        redacted = sorted({*read.redacted, *imported.redacted})
        return replace(imported, problems=read.problems + imported.problems, skipped=read.skipped, redacted=redacted)

    def index(self, *, progress: Progress | None = None) -> int:
        """Embed whatever is waiting, and return how many passages that was. `progress` gets done and total."""
        done = 0
        while (step := self._run(embedding.embed_some, max(done, 64))).done:
            done += step.done
            if progress:
                progress(done, done + step.left)
        return done

    def projects(self) -> builtins.list[Project]:
        return self._run(projects.list_projects)

    def merge_projects(self, source: str, target: str) -> Project:
        """Move one project's memories and log into another, which is then found from the folders of both."""
        return self._run(projects.merge_projects, source, target)

    def stats(self, *, days: int = 30) -> Stats:
        """Size, the briefing's tokens, what is used and what never is; growth and LLM spend over `days`."""
        return self._run(counting.stats, days)

    def spend(self, *, days: int = 7) -> Spend:
        """What the optional LLM has cost, by day and purpose, and how much of today's cap is used."""
        return self._run(llm_spend.llm_spend, days)

    def try_llm(self) -> None:
        """Make one small call, or raise `LlmError`. If it works, a pause ends."""
        self._run(llm_spend.try_llm)

    def health(self) -> StoreHealth:
        """Whether the store is sound and can be written to. It reads the whole file."""
        return self._run(examining.store_health)

    def sync_meilisearch(self, *, rebuild: bool = False) -> MirrorState:
        """Send Meilisearch what waits for it, or with `rebuild` everything anew. Writes do the former by themselves."""
        return self._run(mirroring.sync_meilisearch, rebuild)

    def meilisearch_state(self) -> MirrorState:
        return self._run(mirroring.meilisearch_state)

    def create_token(
        self, agent: str, *, read: Iterable[str] = (), write: Iterable[str] | None = None, trust: str = "user"
    ) -> NewToken:
        """Let a client of `engram serve` act as this agent, and use these shared namespaces. Keep its `.secret`.

        With none named it reads and writes "shared"; with `write=[]` it has only the agent's own memory.
        """
        reads = _names(read)
        writes = [SHARED] if write is None and not reads else _names(write or ())
        return self._run(tokens.create_token, agent, reads, writes, trust)

    def tokens(self) -> builtins.list[Token]:
        return self._run(tokens.list_tokens)

    def revoke_token(self, token: str) -> Token:
        """By its id or its secret. Every server refuses it from the next request on."""
        return self._run(tokens.revoke_token, token)

    def acting_as(self, caller: Caller) -> Self:
        """The same open store for another caller, such as `replace(memory.caller, trust=Origin.AGENT)`."""
        other = copy.copy(self)
        other.caller, other.agent_id, other._owns_backend = caller, checked_agent(caller.agent), False
        return other

    def close(self) -> None:
        if self._owns_backend:
            if self._worker:
                self._worker.stop()
            self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def folder(self) -> Path | None:
        """Where the checkout is looked for. None if the current folder was deleted."""
        return self._folder

    @cached_property
    def caller(self) -> Caller:
        """Who asks, in which project and time zone."""
        if self._project is DETECT:
            project = detect_project(self._folder, self.settings.user.projects) if self._folder else None
        else:
            project = ProjectRef(self._project) if self._project else None
        timezone = self.settings.user.timezone or local_zone_name()
        worktree = worktree_of(self._folder) if self._folder else None
        return Caller(agent=self.agent_id, project=project, worktree=worktree, timezone=timezone, trust=Origin.USER)

    def _set_status(self, name: str, status: Status) -> Memory:
        result = self.update(name, status=status)
        if result.memory.status is not status:
            raise NotAllowed(" ".join(result.warnings))
        return result.memory

    def _run(self, operation: Callable[Concatenate[Context, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        now = self._clock() if self._clock else None
        if self._clock and (not isinstance(now, datetime) or now.tzinfo is None):
            raise InvalidInput(f"The clock returned {now!r}. It must return a datetime with a time zone.")
        arguments = dict(zip(operation.__code__.co_varnames[1:], args, strict=False), **kwargs)
        result: T = self.backend.run(operation, self.caller, now, arguments)
        return result


def migrate(
    source: str | os.PathLike[str] | None, target: str | os.PathLike[str], *, progress: Progress | None = None
) -> Migrated:
    """Copy a whole store, every agent's part of it, into an empty one, and verify the copy. None is your own store."""
    from engram.store.copying import copy_store

    if "" in (source, target):
        raise InvalidInput("A store's address is empty. Give a SQLite path or a postgresql:// URL.")
    settings = load_settings()
    return copy_store(store_location(source, settings), str(target), settings.store, progress)


def store_location(given: str | os.PathLike[str] | None, settings: Settings) -> str:
    return str(given or os.environ.get("ENGRAM_STORE") or settings.store.location or default_store())


def open_backend(store: str, settings: Settings, token: str | None, agent: str) -> Backend:
    if not credentials.is_server(store):
        return LocalBackend(Runtime(store, settings))
    from engram.remote.http import HttpBackend

    return HttpBackend(store, token, agent, settings.client)


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _absolute(folder: str | os.PathLike[str]) -> Path | None:
    try:
        return Path(folder).absolute()
    except FileNotFoundError:  # the current folder was deleted
        return None
