"""Reconciles a memory that was stored out of sight, at the moment the user accepts it."""

from dataclasses import replace

from engram.domain.kinds import Link, Origin, Status, Topic
from engram.domain.records import Memory
from engram.reconcile.verdicts import Relation
from engram.runtime import Context
from engram.store.database import Connection
from engram.store.view import View
from engram.write.drafting import Candidate
from engram.write.reconciling import Batch
from engram.write.versions import Versions
from engram.write.weighing import Finding, weigh


class Acceptance:
    """Make it before the transaction, since it searches for look-alikes."""

    def __init__(self, ctx: Context, stored: Memory) -> None:
        accepted = replace(stored, status=Status.OPEN, origin=Origin.USER)
        self._ctx, self._candidate = ctx, Candidate(accepted, frozenset(), (), [])
        self._batch = Batch(ctx, [self._candidate], embed=True)

    def place(self, db: Connection, view: View, versions: Versions, stored: Memory) -> Memory:
        """Returns the memory that holds."""
        ctx, lookalikes = self._ctx, self._batch.lookalikes
        lookalikes.catch_up(db, view)
        others = [each for each in lookalikes.of(stored) if each.memory.id != stored.id]
        plan = weigh(ctx, db, view, self._candidate, others, self._batch.meanings)
        confidence = max(stored.confidence, ctx.settings.write.confidence)
        memory = versions.change(stored, status=Status.OPEN, origin=Origin.USER, confidence=confidence)
        if plan.main and (holder := _joined(versions, memory, plan.main, plan.also_replaced)).id != memory.id:
            return holder
        for old, verdict in plan.conflicts:
            versions.link(memory, Link.CONTRADICTS, old)
            if verdict.strength >= ctx.settings.reconcile.strong:
                versions.ask(ctx, Topic.CONFLICT, [memory, old])
        return memory


def _joined(versions: Versions, memory: Memory, finding: Finding, also_replaced: list[Memory]) -> Memory:
    old, relation = finding.old, finding.verdict.relation
    is_history = relation is not Relation.EXTENDS and memory.observed_at < old.observed_at
    if relation in (Relation.SAME, Relation.CONTAINED) or is_history:
        versions.retire(memory, old)
        return old
    memory = versions.change(memory, layer=old.layer, importance=max(memory.importance, old.importance))
    return versions.promote(memory, [old, *also_replaced], old.key)
