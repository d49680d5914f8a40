"""Writes memories and keeps each one's chain of versions in order of the dates said."""

from dataclasses import replace
from typing import Any

from engram.domain.kinds import Scope, Status
from engram.domain.records import Memory
from engram.recall.embedding import Indexer
from engram.store import memories, projects
from engram.store.database import Connection
from engram.store.view import GLOBAL, View, Where, next_revision


class Versions:
    """For one transaction."""

    def __init__(self, db: Connection, view: View, indexer: Indexer) -> None:
        self._db, self._view, self._indexer = db, view, indexer
        self._revisions: dict[str, int] = {}
        self._project_name = projects.name_of(db, view.agent, view.project) if view.project else None

    def project_of(self, memory: Memory) -> str:
        return self._view.project if memory.scope is Scope.PROJECT else GLOBAL

    def add(self, memory: Memory) -> Memory:
        memory = replace(memory, project=self._project_name if memory.scope is Scope.PROJECT else None)
        revision = self._revision(memory)
        self._indexer.add(
            self._db, memory, memories.insert(self._db, memory, self.project_of(memory), revision), revision
        )
        return memory

    def change(self, memory: Memory, **fields: Any) -> Memory:
        memories.change(self._db, memory, self._revision(memory), **fields)
        return replace(memory, **fields)

    def supersede(self, earlier: list[Memory], successor: Memory) -> tuple[Memory, list[Memory]]:
        retired = [self.change(each, **_followed_by(successor)) for each in earlier]
        return self.add(successor), retired

    def promote(self, proposal: Memory, earlier: list[Memory], key: str) -> Memory:
        """Make a stored proposal the successor of `earlier`, under the key that it asked for if that is free."""
        proposal = self.change(proposal, observed_at=max(each.observed_at for each in (proposal, *earlier)))
        for each in earlier:
            self.change(each, **_followed_by(proposal))
        home = Where("m.namespace = ? AND m.project = ?", (proposal.namespace, self.project_of(proposal)))
        taken = memories.count(self._db, home.also(f"m.key = ? AND {memories.CURRENT}", key))
        return self.change(proposal, key=proposal.key if taken else key, status=Status.OPEN)

    def add_late(self, memory: Memory, current: Memory) -> Memory:
        """Put an older statement in its place in the history."""
        chain = [*memories.earlier_versions(self._db, current), current]
        successor = min((each for each in chain if each.observed_at > memory.observed_at), key=lambda m: m.observed_at)
        before = [each for each in chain if each.superseded_by == successor.id]
        for each in before:
            if each.observed_at == memory.observed_at and memories.digest(each.text) == memories.digest(memory.text):
                return each
        for each in before:
            self.change(each, **_followed_by(memory))
        return self.add(replace(memory, key=current.key, **_followed_by(successor)))

    def _revision(self, memory: Memory) -> int:
        if memory.namespace not in self._revisions:
            self._revisions[memory.namespace] = next_revision(self._db, memory.namespace)
        return self._revisions[memory.namespace]


def _followed_by(successor: Memory) -> dict[str, Any]:
    return {"status": Status.SUPERSEDED, "superseded_at": successor.observed_at, "superseded_by": successor.id}
