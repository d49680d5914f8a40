"""Writes memories and keeps each one's chain of versions in order of the dates said.

Whatever is changed through `Versions` is remembered until `record` puts it in the journal, which makes it undoable.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from engram.core.corrections import with_guard
from engram.core.kinds import Answer, Link, Scope, Status, Topic
from engram.core.records import Memory
from engram.db import edges, inbox, journal, memories, projects
from engram.db.database import Connection, new_id
from engram.db.journal import Effects, Shift
from engram.db.view import GLOBAL, View, Where, next_revision
from engram.language.judge.coverage import differ_in_case
from engram.memories.drafts import check_guard
from engram.runtime import Context
from engram.search.index import Indexer

_PLACE = ("status", "superseded_at", "superseded_by")
_INHERITED = ("kind", "layer", "observed_at")


class Versions:
    """For one transaction."""

    def __init__(self, db: Connection, view: View, indexer: Indexer) -> None:
        self.db, self.view, self._indexer = db, view, indexer
        self._revisions: dict[str, int] = {}
        self._effects = Effects()

    @classmethod
    def of(cls, ctx: Context, db: Connection, view: View) -> "Versions":
        """For changes that bring no text to embed at once. What needs a vector gets it later."""
        return cls(db, view, Indexer(ctx, [], embed=False))

    def begin(self) -> None:
        """What was changed so far belongs to no entry of the journal."""
        self._effects = Effects()

    def record(self, ctx: Context, action: str, reason: str, about: Sequence[Memory], actor: str | None = None) -> str:
        """Journal all changes since the last entry or `begin`. The reason must not quote a memory."""
        effects, self._effects = self._effects, Effects()
        actor = actor or ctx.caller.agent
        about = self._in_one_namespace(about, effects)
        return journal.add(self.db, about, effects, at=ctx.now, actor=actor, action=action, reason=reason)

    def project_of(self, memory: Memory) -> str:
        return self.view.project if memory.scope is Scope.PROJECT else GLOBAL

    def holder_of_key(self, memory: Memory) -> Memory | None:
        """The current memory that has this one's key, in its namespace and scope."""
        found = memories.select(self.db, self._at_home(memory).also(f"m.key = ? AND {memories.LATEST}", memory.key))
        return found[0] if found else None

    def with_words_of(self, memory: Memory, condition: str = "1 = 1") -> list[Memory]:
        """The versions that have this one's words, in its namespace and scope."""
        where = self._at_home(memory).also(f"m.digest = ? AND {condition}", memories.digest(memory.text))
        return [each for each in memories.select(self.db, where) if not differ_in_case(each.text, memory.text)]

    def add(self, memory: Memory) -> Memory:
        """Undoing archives it, unless `if_undone` says otherwise."""
        check_guard(memory)
        memory = replace(memory, project=self._project_name if memory.scope is Scope.PROJECT else None)
        revision = self._revision(memory)
        number = memories.insert(self.db, memory, self.project_of(memory), revision)
        self._indexer.add(self.db, memory, number, revision)
        self.if_undone(memory, replace(memory, status=Status.ARCHIVED, superseded_at=None, superseded_by=None))
        return memory

    def if_undone(self, added: Memory, alone: Memory) -> None:
        """Say what a memory that this decision added would have been without the decision."""
        names = [*_PLACE, *(name for name in _INHERITED if getattr(added, name) != getattr(alone, name))]
        self._effects.memories[added.id] = Shift(memories.state(alone, names), memories.state(added, names))

    def change(self, memory: Memory, **fields: Any) -> Memory:
        memories.change(self.db, memory, self._revision(memory), **fields)
        changed = replace(memory, **fields)
        names = fields.keys() - {"key"}  # a key is made of users' words; undoing finds a free one if need be
        before, after = self._effects.memories.get(memory.id, ({}, {}))
        shift = Shift(memories.state(memory, names) | before, after | memories.state(changed, names))
        self._effects.memories[memory.id] = shift
        return changed

    def link(self, source: Memory, link: Link, target: Memory) -> None:
        edges.add(self.db, source.namespace, source.id, link, target.id)
        self._effects.linked.append((source.id, link, target.id))

    def unlink(self, source: Memory, link: Link, target: Memory) -> None:
        owner = source.namespace if source.namespace == target.namespace else self.view.agent
        edges.remove(self.db, owner, source.id, link, target.id)
        self._effects.unlinked.append((source.id, link, target.id))

    def witnessed(self, checkout: str | None, progress: int) -> None:
        self._effects.witness = (checkout, progress)

    def ask(self, ctx: Context, topic: Topic, about: Sequence[Memory], **details: str) -> None:
        """Within the weekly limit; beyond it the item is held until the review job finds room."""
        item = inbox.hold(self.db, topic, about, self.project_of(about[0]), ctx.now, **details)
        inbox.bring_up(self.db, about[0].namespace, item, topic, ctx.now, ctx.settings.review.per_week)
        self._effects.asked.append(item)

    def answer(self, ctx: Context, item: str, answer: Answer) -> None:
        inbox.close(self.db, item, answer, ctx.now)
        self._effects.answered.append(item)

    def free_key(self, wanted: str) -> str:
        """Free in every project, because a project's key hides a global one."""
        key = wanted
        while memories.count(self.db, self.view.any_memory().also(f"m.key = ? AND {memories.LATEST}", key)):
            key = f"{wanted}-{new_id(4)}"
        return key

    def retire(self, memory: Memory, successor: Memory) -> Memory:
        """One that was said after its successor never held."""
        ended = max(memory.observed_at, successor.observed_at)
        return self.change(memory, **_followed_by(successor) | {"superseded_at": ended})

    def add_restatement(self, memory: Memory, holder: Memory, *, stands_if_undone: bool) -> Memory:
        """Kept as a version that never held, so that it leads searches to its holder and is erased with it."""
        stored = self.add(replace(replace(memory, **_followed_by(holder)), superseded_at=memory.observed_at))
        self.if_undone(stored, memory if stands_if_undone else stored)
        return stored

    def supersede(
        self, earlier: list[Memory], successor: Memory, *, lifts: bool = False
    ) -> tuple[Memory, list[Memory]]:
        """A guard passes to the successor, unless the user `lifts` it."""
        if any(each.guard for each in earlier) and not lifts:
            successor = with_guard(successor, True)
        retired = [self.change(each, **_followed_by(successor)) for each in earlier]
        return self.add(successor), retired

    def promote(self, proposal: Memory, earlier: list[Memory], key: str) -> Memory:
        """Make a stored proposal the successor of `earlier`, under the key that it asked for if that is free."""
        if any(each.guard for each in earlier):  # not journalled, since the journal holds none of a memory's words
            proposal = with_guard(proposal, True)
            memories.change(self.db, proposal, self._revision(proposal), data=proposal.data)
        proposal = self.change(proposal, observed_at=max(each.observed_at for each in (proposal, *earlier)))
        for each in earlier:
            self.change(each, **_followed_by(proposal))
        taken = self.holder_of_key(replace(proposal, key=key))
        return self.change(proposal, key=proposal.key if taken else key, status=Status.OPEN)

    def add_late(self, memory: Memory, current: Memory) -> Memory:
        """Put an older statement in its place in the history."""
        chain = journal.versions_of(self.db, current)
        successor = min((each for each in chain if each.observed_at > memory.observed_at), key=lambda m: m.observed_at)
        before = [
            each for each in chain if each.superseded_by == successor.id and each.observed_at <= memory.observed_at
        ]
        for each in before:
            if each.observed_at == memory.observed_at and memories.digest(each.text) == memories.digest(memory.text):
                return each
        for each in before:
            self.change(each, **_followed_by(memory))
        return self.add(replace(memory, key=current.key, **_followed_by(successor)))

    @cached_property
    def _project_name(self) -> str | None:
        return projects.name_of(self.db, self.view.agent, self.view.project)

    def _at_home(self, memory: Memory) -> Where:
        return Where("m.namespace = ? AND m.project = ?", (memory.namespace, self.project_of(memory)))

    def _in_one_namespace(self, about: Sequence[Memory], effects: Effects) -> list[Memory]:
        """An entry shows its memories to whoever reads any of them, so it may not join a private to a shared one."""
        home = min(about, key=lambda each: (each.id not in effects.memories, each.namespace != self.view.agent))
        return [each for each in about if each.namespace == home.namespace]

    def _revision(self, memory: Memory) -> int:
        if memory.namespace not in self._revisions:
            self._revisions[memory.namespace] = next_revision(self.db, memory.namespace)
        return self._revisions[memory.namespace]


def _followed_by(successor: Memory) -> dict[str, Any]:
    return {"status": Status.SUPERSEDED, "superseded_at": successor.observed_at, "superseded_by": successor.id}
