"""Places new memories in the light of their look-alikes, and journals each decision."""

from collections.abc import Callable
from dataclasses import replace

from engram.domain.kinds import Action, Kind, Link, Origin, Topic
from engram.domain.records import Memory, Remembered
from engram.recall.embedding import Indexer
from engram.reconcile.alignment import Meanings, meanings_by
from engram.reconcile.judge import prepare
from engram.reconcile.verdicts import Relation
from engram.runtime import Context
from engram.store import edges, journal, memories, repeats
from engram.store.database import Connection
from engram.store.view import View
from engram.write.correcting import had_to_repeat, raised_importance
from engram.write.drafting import Candidate, inherited
from engram.write.lookalikes import IN_USE, Lookalikes
from engram.write.placing import Placer, said_last
from engram.write.repeating import fold
from engram.write.weighing import Finding, disagreeing, weigh

_MOST_ALIGNED = 32
_KEPT_BY_A_MERGE = ("why", "trigger", "until")


class Batch:
    """What a write does before its transaction: it embeds its items and finds their look-alikes."""

    def __init__(
        self, ctx: Context, items: list[Candidate], *, embed: bool, reconcile: bool = True, is_one_file: bool = False
    ) -> None:
        weighed = [each.memory for each in items if reconcile and _is_open_to_inference(each)]
        ahead = ctx.settings.reconcile.bulk if weighed else 0
        self.indexer = Indexer(ctx, [each.memory for each in items], embed, ahead)
        self.lookalikes = Lookalikes(ctx, self.indexer, weighed)
        self.meanings = self._aligned(ctx, weighed)
        self.is_one_file = is_one_file
        self.spares: Callable[[Memory], bool] = lambda _: False
        self.meets_itself = len(weighed) > 0 and len(items) > 1 and not is_one_file
        self._digests = {memories.digest(each.memory.text) for each in items} if is_one_file else set()

    def _aligned(self, ctx: Context, weighed: list[Memory]) -> Meanings | None:
        """Encodes the likeliest pairs now, so that the transaction does not wait for it."""
        encoder = ctx.runtime.encoders.get() if self.indexer.model and len(weighed) <= _MOST_ALIGNED else None
        if not encoder or not encoder.is_default:  # the judge was fitted to one model's vectors
            return None
        meanings = meanings_by(encoder)
        for new in weighed:
            for old, similarity in self.lookalikes.of(new)[: ctx.settings.reconcile.aligned]:
                prepare(old.text, new.text, similarity, ctx.settings.judge, meanings)
        return meanings

    def holds(self, memory: Memory) -> bool:
        """Whether the file that is being imported, or one beside it, still says this."""
        return self.is_one_file and (memories.digest(memory.text) in self._digests or self.spares(memory))


class Reconciler:
    """For one transaction."""

    def __init__(self, ctx: Context, db: Connection, view: View, batch: Batch) -> None:
        self._ctx, self._db, self._view, self._batch = ctx, db, view, batch
        self.placer = Placer(ctx, db, view, batch.indexer)
        self._versions = self.placer.versions
        batch.lookalikes.catch_up(db, view)

    def place(self, candidate: Candidate) -> Remembered:
        result = self.placer.place(candidate, self._infer)
        if self._batch.meets_itself and result.memory.id == candidate.memory.id and result.memory.status in IN_USE:
            self._batch.lookalikes.add(result.memory)
        return result

    def _infer(self, candidate: Candidate) -> Remembered:
        others = [each for each in self._batch.lookalikes.of(candidate.memory) if not self._batch.holds(each.memory)]
        weighed = said_last(self._ctx, candidate, [each.memory for each in others])
        plan = weigh(self._ctx, self._db, self._view, weighed, others, self._batch.meanings)
        result = self._apply(candidate, plan.main, plan.also_replaced) if plan.main else self.placer.create(candidate)
        if result.memory.id == candidate.memory.id and result.memory.status in IN_USE:
            self._link_across_scopes(candidate, result.memory)
        if not plan.conflicts or result.memory.status not in IN_USE:
            return result
        for finding in plan.conflicts:
            self._mark_conflict(result.memory, finding)
        return replace(result, conflicts=[each.old for each in plan.conflicts])

    def _apply(self, candidate: Candidate, finding: Finding, also_replaced: list[Memory]) -> Remembered:
        (old, verdict), alone = finding, candidate.memory
        if verdict.relation in (Relation.SAME, Relation.CONTAINED):
            holder = fold(self._ctx, self._db, self._versions, alone, old, verdict.reason)
            return Remembered(memory=holder, action=Action.DUPLICATE)
        action, successor = Action.SUPERSEDED, candidate.changed(key=old.key)
        if verdict.relation is Relation.EXTENDS:
            action, successor = Action.MERGED, inherited(successor, old, _KEPT_BY_A_MERGE)
            successor = successor.changed(
                observed_at=max(alone.observed_at, old.observed_at), data=old.data | alone.data
            )
        if "personal" not in candidate.stated:
            successor = successor.changed(personal=alone.personal or old.personal)
            successor = replace(successor, stated=successor.stated | {"personal"})
        if is_repeated := action is Action.MERGED and had_to_repeat(self._ctx, alone, old):
            successor = successor.changed(importance=max(alone.importance, raised_importance(self._ctx, old)))
            successor = replace(successor, stated=successor.stated | {"importance"})
        result = self.placer.succeed(successor, [old, *also_replaced], action, verdict.reason, alone)
        if is_repeated and result.action is Action.MERGED:
            repeats.add(self._db, result.memory)
        return result

    def _link_across_scopes(self, candidate: Candidate, stored: Memory) -> None:
        """Each holds in its own place, so neither changes and nobody is asked."""
        if not (others := self._batch.lookalikes.across(candidate.memory)):
            return
        found = {old.id: verdict for old, verdict in disagreeing(self._ctx, self._db, self._view, candidate, others)}
        inherited_links = {
            each.other(stored.id) for each in edges.of(self._db, self._view, [stored.id], Link.CONTRADICTS)
        }
        for old, _ in others:
            self._versions.begin()
            if verdict := found.get(old.id):
                self._versions.link(stored, Link.CONTRADICTS, old)
                self._versions.record(self._ctx, Topic.CONFLICT, f"{verdict.reason}, in another scope", [stored, old])
            elif old.id in inherited_links:
                self._versions.unlink(stored, Link.CONTRADICTS, old)
                self._versions.record(self._ctx, journal.KEPT_BOTH, "the two no longer disagree", [stored, old])

    def _mark_conflict(self, new: Memory, finding: Finding) -> None:
        old, verdict = finding
        self._versions.begin()
        self._versions.link(new, Link.CONTRADICTS, old)
        if verdict.strength >= self._ctx.settings.reconcile.strong:
            self._versions.ask(self._ctx, Topic.CONFLICT, [new, old])
        self._versions.record(self._ctx, Topic.CONFLICT, verdict.reason, [new, old])


def _is_open_to_inference(candidate: Candidate) -> bool:
    memory = candidate.memory
    return not candidate.replaces and memory.origin is not Origin.UNTRUSTED and memory.kind is not Kind.HANDOFF
