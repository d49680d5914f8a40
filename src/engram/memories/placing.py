"""Decides what a new memory is to those already stored: a repeat, a successor or something new."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta

from engram.core.corrections import ASKS_WHY, given_concerns, lacks_why, with_guard
from engram.core.errors import InvalidInput, NotFound
from engram.core.fields import DETAILS
from engram.core.kinds import CORRECTIONS, Action, Kind, Layer, Origin, Scope, Status, Topic
from engram.core.memory_marks import CAPTURED, is_captured
from engram.core.records import CONCERNS, DATES, Memory, Remembered
from engram.db import disputes, inbox, journal, memories, repeats
from engram.db.database import Connection
from engram.db.memories import CURRENT
from engram.db.view import View, Where, next_revision
from engram.language.judge.coverage import differ_in_case
from engram.language.shape import make_key
from engram.memories.drafts import RULE_IMPORTANCE, Candidate, has_generated_key, inherited, is_first_hand, is_guarded
from engram.memories.scope import GLOBAL_KINDS
from engram.memories.versions import Versions
from engram.runtime import Context
from engram.search.index import Indexer

# What is special about writing a correction: it is asked for its why, and a repeat of it counts.

_REPEAT_SECONDS = 60  # a correction that is given again sooner does not count as repeated
_RAISE_SHARE = 0.3  # how much of the way to an importance of 1 a repeat takes a rule


def with_requests(result: Remembered, said: Memory) -> Remembered:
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


def had_to_repeat(ctx: Context, statement: Memory, holder: Memory, restatements: Sequence[Memory] = ()) -> bool:
    """One turn can arrive twice, from the agent and from capture, and a command can be run twice. Neither counts."""
    is_correction = holder.kind in CORRECTIONS and Kind.FEEDBACK in (holder.kind, statement.kind)
    if not is_correction or statement.origin is not Origin.USER:
        return False
    pause = timedelta(seconds=_REPEAT_SECONDS)
    earlier = [holder, *(each for each in restatements if each.origin is Origin.USER)]
    return statement.observed_at >= holder.observed_at and not any(
        (statement.source and statement.source == each.source) or abs(statement.observed_at - each.observed_at) < pause
        for each in earlier
    )


def raised_importance(ctx: Context, holder: Memory) -> float:
    start = max(holder.importance, RULE_IMPORTANCE)
    return round(start + _RAISE_SHARE * (1 - start), 4)


# What saying a thing again does to the memory that holds it.

_LINES = re.compile(r":\d+(-\d+)?$")
_STRENGTHEN = 0.3  # the share of a memory's doubt that an independent repeat removes
_SITTING_HOURS = 6  # repeats with no source count as one within this time


def fold(ctx: Context, db: Connection, versions: Versions, repeat: Memory, holder: Memory, reason: str) -> Memory:
    """Keep the repeat behind its holder, unless it has neither new words nor a new source. Returns the holder."""
    said = [holder, *journal.restatements(db, [holder.id])]
    has_new_words = all(memories.digest(each.text) != memories.digest(repeat.text) for each in said)
    is_independent = repeat.origin.trust > Origin.AGENT.trust and not any(
        _is_same_occasion(ctx, db, repeat, each) for each in said
    )
    if repeat.origin is Origin.USER:
        disputes.drop_until(db, ctx.caller.agent, holder.id, repeat.observed_at)
    if repeat.origin.trust > Origin.AGENT.trust and not is_captured(repeat):
        holder = adopt(db, holder)
    is_repeated = had_to_repeat(ctx, repeat, holder, said[1:])
    if not (has_new_words or is_independent or is_repeated):
        return holder
    if is_independent:
        gain = _STRENGTHEN * (1 - holder.confidence)
        holder = versions.change(holder, confidence=round(holder.confidence + gain, 4))
    stored = versions.add_restatement(repeat, holder, stands_if_undone=has_new_words)
    if is_repeated:
        repeats.add(db, stored)
        holder = versions.change(holder, importance=raised_importance(ctx, holder))
    versions.record(ctx, Action.DUPLICATE, reason, [stored, holder])
    return holder


def adopt(db: Connection, memory: Memory) -> Memory:
    """Someone asked for what this says, so it no longer counts as merely captured."""
    if not is_captured(memory):
        return memory
    data = {name: value for name, value in memory.data.items() if name != CAPTURED}
    memories.change(db, memory, next_revision(db, memory.namespace), data=data)
    return replace(memory, data=data)


def _is_same_occasion(ctx: Context, db: Connection, one: Memory, other: Memory) -> bool:
    if one.source and other.source:
        return _occasion(db, one.namespace, one.source) == _occasion(db, other.namespace, other.source)
    return one.author == other.author and (abs(one.observed_at - other.observed_at) < timedelta(hours=_SITTING_HOURS))


def _occasion(db: Connection, namespace: str, source: str) -> tuple[str, str]:
    """A turn stands for its session, and some lines for their file."""
    sql = "SELECT session FROM turns WHERE id = ? AND namespace = ?"
    if source.startswith("turn:") and (rows := db.rows(sql, [source.removeprefix("turn:"), namespace])):
        return "session", rows[0][0]
    return "source", _LINES.sub("", source)


# Decides what a new memory is to those already stored: a repeat, a successor or something new.

_JUST_SAID = timedelta(days=1)
_STANDING = ("kind", "layer", "personal", "importance")
_DETAILS = (*_STANDING, *DETAILS)
_KEYED_DETAILS = (*_DETAILS, "title", "data")
_PROPOSED = ("text", "scope", *(name for name in _KEYED_DETAILS if name != "layer"))
WAITS = "needs the user's word, so it waits in the review inbox."
_INVARIANT_WAITS = f"Making it an invariant {WAITS}"


def destinations(candidates: list[Candidate]) -> set[str] | None:
    """The namespaces that placing these will change. None if that depends on where their predecessors are."""
    return None if any(each.replaces for each in candidates) else {each.memory.namespace for each in candidates}


def said_last(ctx: Context, candidate: Candidate, others: list[Memory]) -> Candidate:
    """What was just said comes after whatever is dated in the future, as when the clock is or was wrong."""
    latest = max((each.observed_at for each in others), default=ctx.now)
    is_fresh = ctx.now - _JUST_SAID <= candidate.memory.observed_at <= ctx.now
    return candidate.changed(observed_at=latest) if is_fresh and latest > ctx.now else candidate


def _spelling(memory: Memory) -> list[str]:
    return unicodedata.normalize("NFC", memory.text).rstrip(" .").split()


class Placer:
    """Places candidates, within one transaction."""

    def __init__(self, ctx: Context, db: Connection, view: View, indexer: Indexer) -> None:
        self._ctx, self._db, self._view = ctx, db, view
        self.versions = Versions(db, view, indexer)

    def place(self, candidate: Candidate, otherwise: Callable[[Candidate], Remembered] | None = None) -> Remembered:
        """`otherwise` takes the place of `create` for what names no predecessor and repeats nothing word for word."""
        self.versions.begin()
        return replace(self._place(candidate, otherwise or self.create), redacted=candidate.redacted)

    def revise(self, candidate: Candidate, current: Memory) -> Remembered:
        """Place an edited version of `current`, which may be moving to another scope."""
        memory = candidate.memory
        if (holder := self._holder(memory)) and holder.id != current.id:
            raise InvalidInput(
                f"{holder.id} has the key {memory.key} in that scope already. Update that one, or forget one of them."
            )
        if self._ctx.caller.trust is Origin.AGENT and (memory.layer is Layer.INVARIANT or is_guarded(current)):
            proposal = replace(memory, origin=memory.origin.capped_at(Origin.AGENT))
            return replace(self.propose(proposal, [current]), redacted=candidate.redacted)
        stored, replaced = self.versions.supersede([current], memory, lifts="guard" in candidate.stated)
        self.versions.record(self._ctx, Action.SUPERSEDED, "edited", [stored, current])
        return Remembered(memory=stored, action=Action.SUPERSEDED, replaced=replaced, redacted=candidate.redacted)

    def outdated_twin(self, candidate: Candidate) -> Memory | None:
        """An earlier version with the same words, if no current memory has them."""
        where = self._at_home(candidate.memory).also("m.digest = ?", memories.digest(candidate.memory.text))
        if "key" in candidate.stated:
            where = where.also("m.key = ?", candidate.memory.key)
        twins = [it for it in memories.select(self._db, where) if not differ_in_case(it.text, candidate.memory.text)]
        return twins[0] if twins and all(twin.status is Status.SUPERSEDED for twin in twins) else None

    def _place(self, candidate: Candidate, otherwise: Callable[[Candidate], Remembered]) -> Remembered:
        if candidate.memory.origin is Origin.UNTRUSTED:
            return self._place_untrusted(candidate)
        candidate, earlier = self._with_predecessors(candidate)
        if len(earlier) == 1 and _spelling(earlier[0]) == _spelling(candidate.memory):
            return self._repeat(candidate, earlier[0])
        if earlier:
            reason = "named as its replacement" if candidate.replaces else "the same key"
            return self.succeed(candidate, earlier + self._absorbed(candidate, earlier), Action.SUPERSEDED, reason)
        if twin := self._twin(candidate):
            return self._repeat(candidate, twin)
        return otherwise(candidate)

    def _place_untrusted(self, candidate: Candidate) -> Remembered:
        """It takes no key and no standing, so it can neither replace nor hide anything."""
        asked = candidate.replaces or "key" in candidate.stated
        candidate = replace(candidate, stated=candidate.stated - {"key"})
        if twin := self._twin(candidate):
            return Remembered(memory=twin, action=Action.DUPLICATE)
        memory = candidate.memory
        layer = Layer.LONG if memory.layer is Layer.INVARIANT else memory.layer
        stored = self.versions.add(replace(memory, key=self.versions.free_key(make_key(memory.title)), layer=layer))
        warnings = ["Untrusted text replaces nothing, so it was stored under a key of its own."] if asked else []
        return Remembered(memory=stored, action=Action.CREATED, warnings=warnings)

    def _with_predecessors(self, candidate: Candidate) -> tuple[Candidate, list[Memory]]:
        """What the caller named, by `replaces` or by key. The candidate moves to their home unless told otherwise."""
        earlier = [self._named(name) for name in candidate.replaces]
        if earlier:
            candidate = inherited(candidate, earlier[0], ("key", "namespace", "scope"))
            self._ctx.caller.writable(candidate.memory.namespace)
            if stranger := next((each for each in earlier if each.namespace != candidate.memory.namespace), None):
                raise InvalidInput(
                    f"{stranger.id} is in the namespace {stranger.namespace}. Write its successor there."
                )
        elif "key" in candidate.stated and "scope" not in candidate.stated and self._view.project:
            local = candidate.changed(scope=Scope.PROJECT)
            if candidate.memory.layer is not Layer.INVARIANT and self._holder(local.memory):
                candidate = local
            elif "kind" not in candidate.stated:
                everywhere = candidate.changed(scope=Scope.GLOBAL)
                if (known := self._holder(everywhere.memory)) and known.kind in GLOBAL_KINDS:
                    candidate = everywhere
        if (earlier or "key" in candidate.stated) and (holder := self._holder(candidate.memory)):
            earlier.append(holder)
        return candidate, list({each.id: each for each in earlier}.values())

    def _named(self, name: str) -> Memory:
        if not (found := memories.find(self._db, self._view, name)):
            raise NotFound(f"There is no memory {name!r} to replace. Give an id or a key that `engram list` shows.")
        latest = memories.latest_version(self._db, found)
        if not memories.count(self._db, self._view.memories().also("m.id = ?", latest.id)):
            raise InvalidInput(f"{name} belongs to the project {latest.project}. Replace it from there.")
        return latest

    def _at_home(self, memory: Memory) -> Where:
        return Where("m.namespace = ? AND m.project = ?", (memory.namespace, self.versions.project_of(memory)))

    def _holder(self, memory: Memory) -> Memory | None:
        return next(
            iter(memories.select(self._db, self._at_home(memory).also(f"m.key = ? AND {CURRENT}", memory.key))), None
        )

    def _twin(self, candidate: Candidate) -> Memory | None:
        """A current memory with the same words. Under another key that a caller chose, it is another memory."""
        where = self._at_home(candidate.memory).also(
            f"m.digest = ? AND {CURRENT}", memories.digest(candidate.memory.text)
        )
        alike = memories.select(self._db, where)
        twin = next((each for each in alike if not differ_in_case(each.text, candidate.memory.text)), None)
        return None if twin and "key" in candidate.stated and not has_generated_key(twin) else twin

    def _absorbed(self, candidate: Candidate, earlier: list[Memory]) -> list[Memory]:
        """A successor's words may be stored already, as when `replaces` was left out the first time."""
        memory, twin = candidate.memory, self._twin(candidate)
        if not twin or twin in earlier or not has_generated_key(twin):
            return []
        return [twin] if twin.observed_at <= memory.observed_at and twin.origin.trust <= memory.origin.trust else []

    def _repeat(self, candidate: Candidate, twin: Memory) -> Remembered:
        memory = candidate.memory
        details = _KEYED_DETAILS if "key" in candidate.stated else _DETAILS
        said = [name for name in details if name in candidate.stated and getattr(memory, name) != getattr(twin, name)]
        if "concerns" in candidate.stated and given_concerns(memory.data) not in ((), given_concerns(twin.data)):
            candidate = replace(candidate.changed(data=twin.data | memory.data), stated=candidate.stated | {"data"})
            said.append("data")
        if memory.data.get(DATES) not in (None, twin.data.get(DATES)) and memory.observed_at > twin.observed_at:
            # The same "tomorrow", said on another day.
            candidate = replace(candidate.changed(data=twin.data | memory.data), stated=candidate.stated | {"data"})
            said.append("data")
        if "guard" in candidate.stated and memory.guard != twin.guard:
            data = with_guard(replace(memory, data=twin.data | memory.data), memory.guard).data
            candidate = replace(candidate.changed(data=data), stated=candidate.stated | {"data"})
            said.append("guard")
        if memory.origin is Origin.AGENT and said == ["layer"] and self._is_asked_already(memory, twin):
            return Remembered(memory=twin, action=Action.DUPLICATE, warnings=[_INVARIANT_WAITS])
        rekeyed = "key" in candidate.stated and memory.key != twin.key
        if (said or rekeyed) and memory.origin.trust >= twin.origin.trust:
            kept = tuple(name for name in ("key", *_KEYED_DETAILS) if name not in _STANDING)
            merged = inherited(candidate, twin, kept).changed(observed_at=max(memory.observed_at, twin.observed_at))
            return self.succeed(merged, [twin], Action.MERGED, "the same words with new details")
        if memory.origin.trust > twin.origin.trust:
            twin = self.versions.change(twin, origin=memory.origin, confidence=max(memory.confidence, twin.confidence))
        revives = memory.origin is Origin.USER or (memory.origin is Origin.AGENT and twin.status is Status.RESOLVED)
        if twin.status in (Status.ARCHIVED, Status.RESOLVED) and revives and (is_first_hand(memory) or not twin.guard):
            twin = self.versions.change(twin, status=Status.OPEN)
        twin = fold(self._ctx, self._db, self.versions, memory, twin, "the same words")
        return Remembered(memory=twin, action=Action.DUPLICATE)

    def _is_asked_already(self, memory: Memory, twin: Memory) -> bool:
        return memory.layer is Layer.INVARIANT and None in inbox.answers_about(self._db, Topic.INVARIANT, twin)

    def succeed(
        self, candidate: Candidate, earlier: list[Memory], action: Action, reason: str, alone: Memory | None = None
    ) -> Remembered:
        """`alone` is what undoing leaves of the new memory. By default it is archived."""
        if "kind" not in candidate.stated or candidate.memory.kind is earlier[0].kind:
            candidate = inherited(candidate, earlier[0], _STANDING)
        memory = said_last(self._ctx, candidate, earlier).memory
        guard = next((each for each in earlier if each.guard and given_concerns(each.data)), None)
        if guard and "concerns" not in candidate.stated:  # or it would no longer stop the same calls
            memory = replace(memory, data={CONCERNS: guard.data[CONCERNS]} | memory.data)
        if memory.layer is Layer.INVARIANT and memory.scope is Scope.PROJECT:
            if "layer" in candidate.stated or "kind" in candidate.stated:
                raise InvalidInput("An invariant cannot have project scope. Give the scope 'global' as well.")
            memory = replace(memory, layer=Layer.LONG)
        if memory.origin is Origin.AGENT and (memory.layer is Layer.INVARIANT or any(map(is_guarded, earlier))):
            return self.propose(memory, earlier)
        if any(each.guard for each in earlier) and not is_first_hand(memory):
            return self.propose(memory, earlier)
        newest = max(earlier, key=lambda each: each.observed_at)
        if memory.observed_at < newest.observed_at:
            result = Remembered(memory=self.versions.add_late(memory, newest), action=Action.CREATED)
            reason += ", but it was said earlier, so it is history"
        else:
            stored, replaced = self.versions.supersede(earlier, memory, lifts="guard" in candidate.stated)
            result = Remembered(memory=stored, action=action, replaced=replaced)
        if result.memory.id == memory.id:
            if alone:
                self.versions.if_undone(result.memory, alone)
            self.versions.record(self._ctx, action, reason, [result.memory, *earlier])
        return result

    def create(self, candidate: Candidate) -> Remembered:
        memory = candidate.memory
        if "key" not in candidate.stated:
            memory = replace(memory, key=self.versions.free_key(memory.key))
        if memory.origin is not Origin.AGENT:
            return Remembered(memory=self.versions.add(memory), action=Action.CREATED)
        hidden = memories.select(self._db, self._view.memories().also(f"m.key = ? AND {CURRENT}", memory.key))
        if guarded := [each for each in hidden if is_guarded(each)]:
            return self.propose(memory, guarded, hides=guarded[0].id)
        if memory.layer is not Layer.INVARIANT:
            return Remembered(memory=self.versions.add(memory), action=Action.CREATED)
        stored = self.versions.add(replace(memory, layer=Layer.LONG))
        inbox.add(self._db, Topic.INVARIANT, [stored], self.versions.project_of(stored), self._ctx.now)
        return Remembered(memory=stored, action=Action.CREATED, warnings=[_INVARIANT_WAITS])

    def propose(self, memory: Memory, earlier: list[Memory], **details: str) -> Remembered:
        details.update(key=memory.key, layer=memory.layer)
        if not (stored := self._proposed_already(memory, earlier, details)):
            layer = Layer.LONG if memory.layer is Layer.INVARIANT else memory.layer
            stored = self.versions.add(
                replace(memory, key=self.versions.free_key(memory.key), status=Status.ARCHIVED, layer=layer)
            )
            project = self.versions.project_of(stored)
            inbox.add(self._db, Topic.REPLACE, [stored, *earlier], project, self._ctx.now, **details)
        warning = f"Replacing {earlier[0].key} {WAITS}"
        return Remembered(memory=stored, action=Action.CREATED, conflicts=earlier, warnings=[warning])

    def _proposed_already(self, memory: Memory, earlier: list[Memory], details: dict[str, str]) -> Memory | None:
        for item in inbox.open_items(self._db, self._view):
            proposal, *others = item.memories
            same = all(getattr(proposal, name) == getattr(memory, name) for name in _PROPOSED)
            if same and item.details == details and {each.id for each in others} == {each.id for each in earlier}:
                return proposal
        return None
