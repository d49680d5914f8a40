"""The jobs, the inbox, and taking things back."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from engram.api.connection import listed
from engram.api.mirroring import MirroringMethods
from engram.core.curation import Curated, JobState
from engram.core.records import Activity, Consolidated, Memory, Remembered, ReviewItem, Settled
from engram.lazy import LazyModule

if TYPE_CHECKING:
    from engram.features.jobs import table
    from engram.features.review import inbox, principles, undo
else:
    table = LazyModule("engram.features.jobs.table")
    inbox = LazyModule("engram.features.review.inbox")
    undo = LazyModule("engram.features.review.undo")
    principles = LazyModule("engram.features.review.principles")


class CurationMethods(MirroringMethods):
    def curate(self, *, only: Iterable[str] = (), due_only: bool = False, all_agents: bool = False) -> Curated:
        """Open the gate, run every due job, and report what they did. A job that fails is reported, not raised.

        `only` names jobs to run, due or not. With `due_only`, the gate too waits until it is due.
        `all_agents` covers every agent of the store, not just this one and the shared namespaces.
        """
        return self._run(table.curate, listed(only), due_only, all_agents)

    def jobs(self, *, all_agents: bool = False) -> list[JobState]:
        """When each background job last ran, and whether it is failing."""
        return self._run(table.job_states, all_agents)

    def review(self, *, held: bool = False, catch_up: bool = True) -> list[ReviewItem]:
        """The inbox's open items, the most pressing first. `held` adds those that wait for a later week.

        It first looks for new questions among the latest changes, unless `catch_up` is false.
        """
        return self._run(inbox.review, held, catch_up)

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
        settled = self._run(inbox.settle, name, answer, other.id if isinstance(other, Memory) else other, principle)
        if settled.memory is None:
            self._erase_from_mirrors()
        return settled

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
        return self._run(principles.consolidate, names, principle, why, key, scope, source, dry_run)

    def add_exception(self, name: str, exception: str) -> Remembered:
        """Make a new version of a principle that ends with this exception."""
        return self._run(principles.add_exception, name, exception)

    def ask_to_undo(self, name: str) -> ReviewItem:
        """Ask the user, through the inbox, to take back the consolidation that made this principle."""
        return self._run(inbox.ask_to_undo, name)

    def activity(self, memory: str | None = None, *, limit: int = 20) -> list[Activity]:
        """What was decided and why, the latest first: here, or about the memory with this id or key."""
        return self._run(undo.activity, memory, limit)

    def undo(self, entry: str | Activity | None = None, *, dry_run: bool = False) -> Activity:
        """Take back an entry of `activity`, by default the latest. It refuses if later changes stand in the way.

        With `dry_run` it returns the entry that it would take back, and changes nothing.
        """
        return self._run(undo.undo, entry.id if isinstance(entry, Activity) else entry, dry_run)
