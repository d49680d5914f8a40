"""The operation `remember`, and the path of every statement into the store.

`drafts.prepare` checks it. A `Batch` finds its look-alikes, before the transaction. Inside it, `Writer.place` reads
its neighbours, `plan.decide` says what is to be done, and `apply.apply` does that.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from engram.core import limits
from engram.core.checks import checked_list
from engram.core.corrections import ASKS_WHY, given_concerns, lacks_why
from engram.core.errors import InvalidInput, NotFound
from engram.core.kinds import IN_USE, Action, Kind, Layer, Link, Origin, Scope, Status, Topic
from engram.core.records import Draft, Memory, Remembered
from engram.db import edges, inbox, journal, lapsed, memories
from engram.db.database import Connection
from engram.db.fingerprints import Fingerprints
from engram.db.memories import LATEST
from engram.db.view import View
from engram.language.judge.model import meanings_by
from engram.language.judge.verdict import AGREEING, Relation, Verdict
from engram.memories.apply import apply, tie
from engram.memories.disputes import check_backdated
from engram.memories.drafts import USER_CONFIDENCE, Candidate, has_generated_key, prepare, with_dates
from engram.memories.inference import Judged, Tie, compare, infer
from engram.memories.lookalikes import BULK, Lookalike, Lookalikes
from engram.memories.off_record import refuse_if_withheld
from engram.memories.plan import Neighbours, creation, decide, said_last
from engram.memories.scope import GLOBAL_KINDS
from engram.memories.until import explained
from engram.memories.versions import Versions
from engram.runtime import Context, operation
from engram.search.index import Indexer

_ALIGNED = 2  # how many look-alikes are encoded again, to be compared word by word,
_MOST_ALIGNED = 32  # in a write of up to this many statements


@operation()
def remember(ctx: Context, drafts: list[Draft], embed: bool = True, reconcile: bool = True) -> list[Remembered]:
    """Store all of these claims or none. With `embed` off they are found by keyword only, until they are indexed."""
    candidates = [with_dates(ctx, prepare(ctx, each)) for each in checked_list(drafts, "items", limits.BATCH_ITEMS)]
    if not isinstance(reconcile, bool):
        raise InvalidInput(f"reconcile cannot be {reconcile!r}. Use True or False.")
    refuse_if_withheld(ctx, [each.memory for each in candidates])
    batch = Batch(ctx, candidates, embed=embed, reconcile=reconcile)
    with ctx.write(shared=destinations(candidates)) as (db, view):
        writer = Writer(ctx, db, view, batch)
        results = [writer.place(candidate) for candidate in candidates]
        stored = [result.memory for result in results]
        # Saying it anew lifts the ban on importing and capturing it.
        forgotten = {name: Fingerprints(db, name) for name in {each.namespace for each in stored}}
        for memory in stored:
            forgotten[memory.namespace].discard(memory.text)
        if reconcile:
            check_backdated(db, view, stored)
        results = [
            _with_requests(explained(ctx, db, view, result), candidate.memory)
            for result, candidate in zip(results, candidates, strict=True)
        ]
        ctx.conclude(db, results)
    batch.indexer.finish()
    return results


def destinations(candidates: list[Candidate]) -> set[str] | None:
    """The namespaces that placing these will change. None if that depends on where their predecessors are."""
    return None if any(each.replaces for each in candidates) else {each.memory.namespace for each in candidates}


def _with_requests(result: Remembered, said: Memory) -> Remembered:
    """The result with a warning for what the stored memory still lacks. A conflict is to be settled first."""
    memory, warnings = result.memory, []
    if result.conflicts:
        return result
    if lacks_why(memory):
        how = "" if memory.trigger else ", and say when and how to apply it with `trigger`"
        warnings.append(f"{ASKS_WHY} Update {memory.id} with the user's reason as `why`{how}.")
    if not set(given_concerns(said.data)) <= set(given_concerns(memory.data)):
        warnings.append(f"Its concerns were left as they were. Update {memory.id} to change them.")
    return replace(result, warnings=[*result.warnings, *warnings])


class Batch:
    """The slow part of a write, done before its transaction: it embeds the statements and finds their look-alikes."""

    def __init__(
        self,
        ctx: Context,
        items: list[Candidate],
        *,
        embed: bool,
        reconcile: bool = True,
        spares: Callable[[Memory], bool] | None = None,
    ) -> None:
        """The claims of one file are not compared with each other, nor with the memories that it `spares`."""
        weighed = [each for each in items if reconcile and _is_open_to_inference(each)]
        self.indexer = Indexer(ctx, [each.memory for each in items], embed, BULK if weighed else 0)
        self.lookalikes = Lookalikes(ctx, self.indexer, [each.memory for each in weighed])
        self.meets_itself = bool(weighed) and len(items) > 1 and not spares
        self._spares = spares or (lambda _: False)
        encoder = ctx.runtime.encoders.get() if self.indexer.model and len(weighed) <= _MOST_ALIGNED else None
        # The judge was fitted to one model's vectors.
        self._meanings = meanings_by(encoder) if encoder and encoder.is_default else None
        self._judged: dict[tuple[str, datetime, str, bool], Verdict] = {}
        for each in weighed if self._meanings else ():  # judges now, so that the transaction does not wait for it
            self.verdicts(each, self.lookalikes.of(each.memory))

    def verdicts(self, new: Candidate, scopes: Sequence[list[Lookalike]]) -> dict[str, Verdict]:
        """By id, for the look-alikes that the statement bears on."""
        found = {}
        for some in scopes:
            others = (each for each in some if each.memory.id != new.memory.id and not self._spares(each.memory))
            for rank, (old, similarity) in enumerate(others):
                meanings = self._meanings if rank < _ALIGNED else None
                if (pair := (new.memory.id, new.memory.observed_at, old.id, bool(meanings))) not in self._judged:
                    self._judged[pair] = compare(new, old, similarity, meanings)
                found[old.id] = self._judged[pair]
        return {id_: verdict for id_, verdict in found.items() if verdict.relation is not Relation.UNRELATED}


def _is_open_to_inference(candidate: Candidate) -> bool:
    memory = candidate.memory
    return not candidate.replaces and memory.origin is not Origin.UNTRUSTED and memory.kind is not Kind.HANDOFF


class Writer:
    """Places the statements of a batch, within one transaction."""

    def __init__(self, ctx: Context, db: Connection, view: View, batch: Batch) -> None:
        self._ctx, self._db, self._view, self._batch = ctx, db, view, batch
        self.versions = Versions(db, view, batch.indexer)
        batch.lookalikes.catch_up(db, view)

    def place(self, candidate: Candidate) -> Remembered:
        ctx = self._ctx
        new, neighbours = self._neighbours(candidate)
        result = apply(ctx, self.versions, decide(new, neighbours, ctx.now, ctx.zone))
        if self._batch.meets_itself and result.memory.id == new.memory.id and result.memory.status in IN_USE:
            self._batch.lookalikes.add(result.memory)
        return replace(result, redacted=candidate.redacted)

    def contest(self, claim: Candidate, correction: Memory) -> Remembered:
        """A file has changed a claim that was corrected here. Unless it now agrees, the user is asked."""
        if claim.replaces or self._twin(claim) or compare(claim, correction, None, None).relation in AGREEING:
            return self.place(claim)
        conflict = Tie(Link.CONTRADICTS, correction, "its file changed a claim that had been corrected")
        plan = creation(said_last(claim, [correction], self._ctx.now))
        return apply(self._ctx, self.versions, replace(plan, ties=[conflict]))

    def _neighbours(self, new: Candidate) -> tuple[Candidate, Neighbours]:
        """Reads no more than `decide` will look at. The statement may move to the home of what it names."""
        if new.memory.origin is Origin.UNTRUSTED:
            return new, Neighbours(twin=self._twin(replace(new, stated=new.stated - {"key"})))
        new, named = self._with_named(new)
        memory, twin = new.memory, self._twin(new)
        is_agents = memory.origin is Origin.AGENT
        if named or twin:
            asking = filter(None, [*named, twin]) if is_agents and memory.layer is Layer.INVARIANT else ()
            asked = [each for each in asking if None in inbox.answers_about(self._db, Topic.INVARIANT, each)]
            return new, Neighbours(named=named, twin=twin, asked=asked)
        same_key = self._view.memories().also(f"m.key = ? AND {LATEST}", memory.key)
        hidden = memories.select(self._db, same_key) if is_agents and "key" in new.stated else []
        return new, replace(self.lookalikes(new), hidden=hidden)

    def _with_named(self, new: Candidate) -> tuple[Candidate, list[Memory]]:
        """What the caller named, by `replaces` or by key. The statement takes their home unless told otherwise."""
        named = [self._latest(name) for name in new.replaces]
        if named:
            new = new.inheriting(named[0], ("key", "namespace", "scope"))
            self._ctx.caller.writable(new.memory.namespace)
            if other := next((each for each in named if each.namespace != new.memory.namespace), None):
                raise InvalidInput(f"{other.id} is in the namespace {other.namespace}. Write its successor there.")
        elif "key" not in new.stated:
            return new, []
        elif "scope" not in new.stated and self._view.project:
            new = self._in_scope_of_key(new)
        holder = self.versions.holder_of_key(new.memory)
        return new, list({each.id: each for each in (*named, holder) if each}.values())

    def _in_scope_of_key(self, new: Candidate) -> Candidate:
        """The project's memory with this key comes first. A global one counts if its kind holds everywhere."""
        local, everywhere = new.changed(scope=Scope.PROJECT), new.changed(scope=Scope.GLOBAL)
        if new.memory.layer is not Layer.INVARIANT and self.versions.holder_of_key(local.memory):
            return local
        known = None if "kind" in new.stated else self.versions.holder_of_key(everywhere.memory)
        return everywhere if known and known.kind in GLOBAL_KINDS else new

    def _latest(self, name: str) -> Memory:
        if not (found := memories.find(self._db, self._view, name)):
            raise NotFound(f"There is no memory {name!r} to replace. Give an id or a key that `engram list` shows.")
        latest = memories.latest_version(self._db, found)
        if not memories.count(self._db, self._view.memories().also("m.id = ?", latest.id)):
            raise InvalidInput(f"{name} belongs to the project {latest.project}. Replace it from there.")
        return latest

    def _twin(self, new: Candidate) -> Memory | None:
        """A current memory with the same words. Under another key that a caller chose, it is another memory."""
        twin = next(iter(self.versions.with_words_of(new.memory, LATEST)), None)
        return None if twin and "key" in new.stated and not has_generated_key(twin) else twin

    def lookalikes(self, new: Candidate) -> Neighbours:
        """They were found before the transaction, so those that matter are read again."""
        ctx, scopes = self._ctx, self._batch.lookalikes.of(new.memory)
        alike, across = ([each.memory for each in some] for some in scopes)
        verdicts = self._batch.verdicts(said_last(new, alike, ctx.now), scopes)
        current = {each.id: each for each in memories.select(self._db, memories.with_ids(verdicts))} if verdicts else {}
        judged = [
            self._judged(old, verdict, list(current))
            for id_, verdict in verdicts.items()
            if (old := current.get(id_))
            and old.status in IN_USE
            and not lapsed.holds(self._db, self._view, old.until, ctx.now, ctx.zone)
        ]
        return Neighbours(alike=alike, across=across, judged=judged)

    def _judged(self, old: Memory, verdict: Verdict, others: list[str]) -> Judged:
        """Of its past, only what can matter to the verdict is read."""
        db = self._db
        if verdict.relation is Relation.REPLACES:
            last_said = max(each.observed_at for each in (old, *journal.restatements(db, [old.id])))
            rivals = frozenset(each.other(old.id) for each in edges.of(db, self._view, [old.id], Link.CONTRADICTS))
            return Judged(old, verdict, last_said, rivals)
        agrees = verdict.relation in AGREEING
        apart = (each for each in others if agrees and each != old.id and journal.are_kept_apart(db, [old.id, each]))
        return Judged(old, verdict, old.observed_at, kept_apart=frozenset(apart))


class Acceptance:
    """Places a memory that was stored out of sight, as the user accepts it. Make it before the transaction."""

    def __init__(self, ctx: Context, stored: Memory) -> None:
        self._ctx, self._new = ctx, Candidate(replace(stored, status=Status.OPEN, origin=Origin.USER))
        self._batch = Batch(ctx, [self._new], embed=True)

    def place(self, db: Connection, view: View, versions: Versions, stored: Memory) -> Memory:
        """Returns the memory that holds."""
        ctx = self._ctx
        near = Writer(ctx, db, view, self._batch).lookalikes(self._new)
        found = infer(said_last(self._new, near.alike, ctx.now), near.judged, ctx.zone)
        confidence = max(stored.confidence, USER_CONFIDENCE)
        memory = versions.change(stored, status=Status.OPEN, origin=Origin.USER, confidence=confidence)
        if found.earlier:
            old = found.earlier[0]
            is_history = found.action is Action.SUPERSEDED and memory.observed_at < old.observed_at
            if found.action is Action.DUPLICATE or is_history:
                versions.retire(memory, old)
                return old
            memory = versions.change(memory, layer=old.layer, importance=max(memory.importance, old.importance))
            memory = versions.promote(memory, list(found.earlier), old.key)
        for each in found.ties:
            tie(ctx, versions, memory, each)
        return memory
