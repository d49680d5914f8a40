"""Finds a new memory's neighbours, has deciding.py make a plan, and applies it."""

from collections.abc import Callable
from dataclasses import replace

from engram.core.fields import DETAILS
from engram.core.kinds import Action, Kind, Link, Origin, Status, Topic
from engram.core.records import Memory, Remembered
from engram.db import edges, journal, lapsed, memories, repeats
from engram.db.database import Connection
from engram.db.view import View
from engram.language.judge.model import meanings_by
from engram.language.judge.verdict import AGREEING, Relation, Verdict
from engram.memories.drafts import USER_CONFIDENCE, Candidate, inherited
from engram.memories.neighbours import BULK, IN_USE, Lookalikes
from engram.memories.placing import Placer, fold, had_to_repeat, raised_importance, said_last
from engram.memories.plan import Neighbour, Plan, Tie, compare, decide
from engram.memories.versions import Versions
from engram.runtime import Context
from engram.search.index import Indexer

_MOST_ALIGNED = 32
_ALIGNED = 2  # how many look-alikes are encoded again, to be compared word by word


class Batch:
    """What a write does before its transaction: it embeds its items and finds their look-alikes."""

    def __init__(
        self, ctx: Context, items: list[Candidate], *, embed: bool, reconcile: bool = True, is_one_file: bool = False
    ) -> None:
        weighed = [each for each in items if reconcile and _is_open_to_inference(each)]
        ahead = BULK if weighed else 0
        self._ctx = ctx
        self.indexer = Indexer(ctx, [each.memory for each in items], embed, ahead)
        self.lookalikes = Lookalikes(ctx, self.indexer, [each.memory for each in weighed])
        self.is_one_file = is_one_file
        self.spares: Callable[[Memory], bool] = lambda _: False
        self.meets_itself = len(weighed) > 0 and len(items) > 1 and not is_one_file
        self._digests = {memories.digest(each.memory.text) for each in items} if is_one_file else set()
        encoder = ctx.runtime.encoders.get() if self.indexer.model and len(weighed) <= _MOST_ALIGNED else None
        # The judge was fitted to one model's vectors.
        self._meanings = meanings_by(encoder) if encoder and encoder.is_default else None
        for each in weighed if self._meanings else ():  # encodes now, so that the transaction does not wait for it
            self._verdicts(each)

    def holds(self, memory: Memory) -> bool:
        """Whether the file that is being imported, or one beside it, still says this."""
        return self.is_one_file and (memories.digest(memory.text) in self._digests or self.spares(memory))

    def plan(self, db: Connection, view: View, new: Candidate) -> Plan:
        ctx = self._ctx
        new = said_last(ctx, new, [each.memory for each in self.lookalikes.of(new.memory)])
        verdicts = self._verdicts(new)
        current = {each.id: each for each in memories.select(db, memories.with_ids(verdicts))} if verdicts else {}
        neighbours = [
            _neighbour(db, view, old, verdict, list(current))
            for id_, verdict in verdicts.items()
            if (old := current.get(id_))
            and old.status in IN_USE
            and not lapsed.holds(db, view, old.until, ctx.now, ctx.zone)
        ]
        return decide(new, neighbours, ctx.zone)

    def _verdicts(self, new: Candidate) -> dict[str, Verdict]:
        """By id, for the look-alikes that the statement bears on."""
        found = {}
        for some in (self.lookalikes.of(new.memory), self.lookalikes.across(new.memory)):
            others = (each for each in some if each.memory.id != new.memory.id and not self.holds(each.memory))
            for rank, (old, similarity) in enumerate(others):
                meanings = self._meanings if rank < _ALIGNED else None
                found[old.id] = compare(new, old, similarity, meanings)
        return {id_: verdict for id_, verdict in found.items() if verdict.relation is not Relation.UNRELATED}


def _neighbour(db: Connection, view: View, old: Memory, verdict: Verdict, others: list[str]) -> Neighbour:
    """Of its past, only what can matter to the verdict is read."""
    if verdict.relation is Relation.REPLACES:
        last_said = max(each.observed_at for each in (old, *journal.restatements(db, [old.id])))
        rivals = frozenset(each.other(old.id) for each in edges.of(db, view, [old.id], Link.CONTRADICTS))
        return Neighbour(old, verdict, last_said, rivals)
    agrees = verdict.relation in AGREEING
    apart = (each for each in others if agrees and each != old.id and journal.are_kept_apart(db, [old.id, each]))
    return Neighbour(old, verdict, old.observed_at, kept_apart=frozenset(apart))


class Reconciler:
    """For one transaction."""

    def __init__(self, ctx: Context, db: Connection, view: View, batch: Batch) -> None:
        self._ctx, self._db, self._view, self._batch = ctx, db, view, batch
        self.placer = Placer(ctx, db, view, batch.indexer)
        self._versions = self.placer.versions
        batch.lookalikes.catch_up(db, view)

    def place(self, candidate: Candidate) -> Remembered:
        result = self.placer.place(candidate, lambda new: self.apply(new, self._batch.plan(self._db, self._view, new)))
        if self._batch.meets_itself and result.memory.id == candidate.memory.id and result.memory.status in IN_USE:
            self._batch.lookalikes.add(result.memory)
        return result

    def contest(self, claim: Candidate, correction: Memory) -> Remembered:
        """A file has changed a claim that was corrected here. Unless it now agrees, the user is asked."""
        verdict = compare(claim, correction, None, None)
        if verdict.relation in AGREEING:
            return self.place(claim)
        plan = Plan(ties=[Tie(Link.CONTRADICTS, correction, "its file changed a claim that had been corrected")])
        return self.placer.place(claim, lambda new: self.apply(new, plan))

    def apply(self, new: Candidate, plan: Plan) -> Remembered:
        if plan.action is Action.DUPLICATE:
            holder = fold(self._ctx, self._db, self._versions, new.memory, plan.earlier[0], plan.reason)
            return Remembered(memory=holder, action=Action.DUPLICATE)
        new = said_last(self._ctx, new, [tie.other for tie in plan.ties])
        result = self._succeed(new, plan) if plan.earlier else self.placer.create(new)
        stored = result.memory
        if stored.status not in IN_USE:
            return result
        if result.replaced:
            self._untie_other_scope(new, stored, plan)
        for tie in plan.ties:
            self._versions.begin()
            _tie(self._ctx, self._versions, stored, tie)
            if tie.link is not Link.FOLLOWS:  # which is no decision, and would stand between `undo` and the last one
                action = Topic.CONFLICT if tie.link is Link.CONTRADICTS else "amended"
                self._versions.record(self._ctx, action, tie.reason, [stored, tie.other])
        return replace(result, conflicts=[tie.other for tie in plan.ties if _is_asked(stored, tie)])

    def _succeed(self, new: Candidate, plan: Plan) -> Remembered:
        old, alone = plan.earlier[0], new.memory
        successor = new.changed(key=old.key)
        if plan.action is Action.MERGED:
            successor = inherited(successor, old, DETAILS).changed(
                observed_at=max(alone.observed_at, old.observed_at), data=old.data | alone.data
            )
        if "personal" not in new.stated:
            successor = successor.changed(personal=alone.personal or old.personal)
            successor = replace(successor, stated=successor.stated | {"personal"})
        if is_repeated := plan.action is Action.MERGED and had_to_repeat(self._ctx, alone, old):
            successor = successor.changed(importance=max(alone.importance, raised_importance(self._ctx, old)))
            successor = replace(successor, stated=successor.stated | {"importance"})
        result = self.placer.succeed(successor, list(plan.earlier), plan.action, plan.reason, alone)
        if is_repeated and result.action is Action.MERGED:
            repeats.add(self._db, result.memory)
        return result

    def _untie_other_scope(self, new: Candidate, stored: Memory, plan: Plan) -> None:
        """A link passes to a successor, which may no longer disagree."""
        rivals = {each.other(stored.id) for each in edges.of(self._db, self._view, [stored.id], Link.CONTRADICTS)}
        rivals -= {tie.other.id for tie in plan.ties if tie.link is Link.CONTRADICTS}
        for old, _ in self._batch.lookalikes.across(new.memory):
            if old.id in rivals:
                self._versions.begin()
                self._versions.unlink(stored, Link.CONTRADICTS, old)
                self._versions.record(self._ctx, journal.KEPT_BOTH, "the two no longer disagree", [stored, old])


class Acceptance:
    """Reconciles a memory that was stored out of sight, as the user accepts it. Make it before the transaction."""

    def __init__(self, ctx: Context, stored: Memory) -> None:
        accepted = replace(stored, status=Status.OPEN, origin=Origin.USER)
        self._ctx, self._candidate = ctx, Candidate(accepted, frozenset(), (), [])
        self._batch = Batch(ctx, [self._candidate], embed=True)

    def place(self, db: Connection, view: View, versions: Versions, stored: Memory) -> Memory:
        """Returns the memory that holds."""
        self._batch.lookalikes.catch_up(db, view)
        plan = self._batch.plan(db, view, self._candidate)
        confidence = max(stored.confidence, USER_CONFIDENCE)
        memory = versions.change(stored, status=Status.OPEN, origin=Origin.USER, confidence=confidence)
        if plan.earlier:
            old = plan.earlier[0]
            is_history = plan.action is Action.SUPERSEDED and memory.observed_at < old.observed_at
            if plan.action is Action.DUPLICATE or is_history:
                versions.retire(memory, old)
                return old
            memory = versions.change(memory, layer=old.layer, importance=max(memory.importance, old.importance))
            memory = versions.promote(memory, list(plan.earlier), old.key)
        for tie in plan.ties:
            _tie(self._ctx, versions, memory, tie)
        return memory


def _tie(ctx: Context, versions: Versions, new: Memory, tie: Tie) -> None:
    is_late = not tie.link.is_mutual and new.observed_at < tie.other.observed_at
    source, target = (tie.other, new) if is_late else (new, tie.other)
    versions.link(source, tie.link, target)
    if _is_asked(new, tie):
        versions.ask(ctx, Topic.CONFLICT, [new, tie.other])


def _is_asked(new: Memory, tie: Tie) -> bool:
    """Across scopes each holds in its own place, so nobody is asked."""
    return tie.link is Link.CONTRADICTS and tie.other.scope is new.scope


def _is_open_to_inference(candidate: Candidate) -> bool:
    memory = candidate.memory
    return not candidate.replaces and memory.origin is not Origin.UNTRUSTED and memory.kind is not Kind.HANDOFF
