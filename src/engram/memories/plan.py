"""Decides what a write does, given the statement and its neighbours. Nothing here reads or changes the store."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, tzinfo
from enum import Enum, auto
from typing import Any

from engram.core.corrections import given_concerns, with_guard
from engram.core.errors import InvalidInput
from engram.core.fields import DETAILS
from engram.core.kinds import CORRECTIONS, Action, Kind, Layer, Origin, Scope, Status
from engram.core.records import CONCERNS, DATES, Memory
from engram.language.shape import make_key
from engram.memories.drafts import RULE_IMPORTANCE, Candidate, has_generated_key, is_first_hand, is_guarded
from engram.memories.inference import STANDING, STATED_DETAILS, Inference, Judged, Tie, infer

WAITS = "needs the user's word, so it waits in the review inbox."
_INVARIANT_WAITS = f"Making it an invariant {WAITS}"
_UNTRUSTED_KEY = "Untrusted text replaces nothing, so it was stored under a key of its own."
_JUST_SAID = timedelta(days=1)
_REPEAT_PAUSE = timedelta(seconds=60)  # a correction that is given again sooner does not count as repeated
_RAISE_SHARE = 0.3  # how much of the way to an importance of 1 a repeat takes a rule


@dataclass(frozen=True, kw_only=True)
class Neighbours:
    """What is stored that bears on a statement."""

    named: Sequence[Memory] = ()
    """The memories that the caller named, by `replaces` or by key."""
    twin: Memory | None = None
    """A current memory with the same words."""
    asked: Collection[Memory] = ()
    """Those of the above that an agent has asked to make invariants, with no answer yet."""
    hidden: Sequence[Memory] = ()
    """Those of another scope or namespace that have the key which an agent gave."""
    alike: Sequence[Memory] = ()
    """Look-alikes in its own scope,"""
    across: Sequence[Memory] = ()
    """and in the other."""
    judged: Sequence[Judged] = ()
    """The look-alikes that the judge finds related."""


class Step(Enum):
    NOTHING = auto()
    FOLD = auto()
    """Keep the statement behind the memory that says it already."""
    ADD = auto()
    SUPERSEDE = auto()
    BACKDATE = auto()
    """Put it in the history of a memory that was said later."""
    PROPOSE = auto()
    """Store it out of sight, and ask the user whether it replaces the others."""


@dataclass(frozen=True)
class Plan:
    step: Step
    memory: Memory
    """The statement, as it is to be stored."""
    earlier: Sequence[Memory] = ()
    """What it repeats, or takes the place of."""
    action: Action = Action.CREATED
    reason: str = ""
    warnings: Sequence[str] = ()

    needs_free_key: bool = False
    """For ADD: the key is only a suggestion."""
    asks_for_invariant: bool = False
    """For ADD."""
    changes: Mapping[str, Any] = field(default_factory=dict)
    """For FOLD: to the memory that holds."""
    lifts_guard: bool = False
    is_repeated_correction: bool = False
    if_undone: Memory | None = None
    """What undoing leaves of a successor. By default it is archived."""
    hides: bool = False
    """For PROPOSE: it would hide the others, and not replace them."""

    ties: Sequence[Tie] = ()
    """Links to memories that stay beside it."""
    unties: Sequence[Memory] = ()
    """Memories of the other scope. If its predecessor contradicted one, it no longer does."""


def decide(new: Candidate, near: Neighbours, now: datetime, zone: tzinfo) -> Plan:
    """The first case that fits decides."""
    if new.memory.origin is Origin.UNTRUSTED:
        return _untrusted(new, near.twin)
    if len(near.named) == 1 and _spelling(near.named[0]) == _spelling(new.memory):
        return _repeat(new, near.named[0], near, now)
    if near.named:
        reason = "named as its replacement" if new.replaces else "the same key"
        return succession(new, [*near.named, *_absorbed(new, near)], Action.SUPERSEDED, reason, now)
    if near.twin:
        return _repeat(new, near.twin, near, now)

    found = infer(said_last(new, near.alike, now), near.judged, zone)
    if found.action is Action.DUPLICATE:
        return Plan(Step.FOLD, new.memory, found.earlier, Action.DUPLICATE, found.reason)
    new = said_last(new, [tie.other for tie in found.ties], now)
    if found.earlier:
        return replace(_inferred_succession(new, found, now), ties=found.ties, unties=near.across)
    return replace(creation(new, near.hidden), ties=found.ties)


def creation(new: Candidate, hidden: Sequence[Memory] = ()) -> Plan:
    """An agent can neither hide a rule of the user's nor make an invariant."""
    memory = new.memory
    plan = Plan(Step.ADD, memory, needs_free_key="key" not in new.stated)
    if memory.origin is Origin.AGENT and (guarded := [each for each in hidden if is_guarded(each)]):
        return replace(proposal(memory, guarded), hides=True)
    if memory.origin is Origin.AGENT and memory.layer is Layer.INVARIANT:
        return replace(plan, memory=no_invariant(memory), asks_for_invariant=True, warnings=[_INVARIANT_WAITS])
    return plan


def succession(new: Candidate, earlier: Sequence[Memory], action: Action, reason: str, now: datetime) -> Plan:
    """A statement takes the place of others, unless that needs the user's word or it was said before them."""
    memory = _successor(new, earlier, now)
    if memory.origin is Origin.AGENT and (memory.layer is Layer.INVARIANT or any(map(is_guarded, earlier))):
        return proposal(memory, earlier)
    if any(each.guard for each in earlier) and not is_first_hand(memory):
        return proposal(memory, earlier)
    if any(memory.observed_at < each.observed_at for each in earlier):
        return Plan(Step.BACKDATE, memory, earlier, action, f"{reason}, but it was said earlier, so it is history")
    return Plan(Step.SUPERSEDE, memory, earlier, action, reason, lifts_guard="guard" in new.stated)


def proposal(memory: Memory, earlier: Sequence[Memory]) -> Plan:
    return Plan(Step.PROPOSE, memory, earlier, warnings=[f"Replacing {earlier[0].key} {WAITS}"])


def _untrusted(new: Candidate, twin: Memory | None) -> Plan:
    """It takes no key and no standing, so it can neither replace nor hide anything."""
    if twin:
        return Plan(Step.NOTHING, new.memory, [twin], Action.DUPLICATE)
    memory = replace(no_invariant(new.memory), key=make_key(new.memory.title))
    warnings = [_UNTRUSTED_KEY] if new.replaces or "key" in new.stated else []
    return Plan(Step.ADD, memory, needs_free_key=True, warnings=warnings)


def _repeat(new: Candidate, twin: Memory, near: Neighbours, now: datetime) -> Plan:
    """The same words make a new version only if they come with new details, from a source as trusted."""
    memory = new.memory
    new, news = _with_news(new, twin)
    if news == ["layer"] and twin in near.asked:
        return Plan(Step.NOTHING, memory, [twin], Action.DUPLICATE, warnings=[_INVARIANT_WAITS])
    is_rekeyed = "key" in new.stated and memory.key != twin.key
    if (news or is_rekeyed) and memory.origin.trust >= twin.origin.trust:
        merged = new.inheriting(twin, ("key", "title", "data", *DETAILS))
        merged = merged.changed(observed_at=max(memory.observed_at, twin.observed_at))
        return succession(merged, [twin], Action.MERGED, "the same words with new details", now)
    changes: dict[str, Any] = {}
    if memory.origin.trust > twin.origin.trust:
        changes.update(origin=memory.origin, confidence=max(memory.confidence, twin.confidence))
    revives = memory.origin is Origin.USER or (memory.origin is Origin.AGENT and twin.status is Status.RESOLVED)
    if twin.status in (Status.ARCHIVED, Status.RESOLVED) and revives and (is_first_hand(memory) or not twin.guard):
        changes.update(status=Status.OPEN)
    return Plan(Step.FOLD, memory, [twin], Action.DUPLICATE, "the same words", changes=changes)


def _with_news(new: Candidate, twin: Memory) -> tuple[Candidate, list[str]]:
    """Names the fields in which a repeat differs. If some of its news is in `data`, it gets the twin's data too."""
    memory = new.memory
    compared = (*STATED_DETAILS, "title", "data") if "key" in new.stated else STATED_DETAILS
    news = [name for name in compared if name in new.stated and getattr(memory, name) != getattr(twin, name)]
    pooled = replace(memory, data=twin.data | memory.data)
    if "guard" in new.stated and memory.guard != twin.guard:
        return new.stating(data=with_guard(pooled, memory.guard).data), [*news, "data"]
    has_concerns = "concerns" in new.stated and given_concerns(memory.data) not in ((), given_concerns(twin.data))
    # The same "tomorrow", said on another day.
    has_dates = memory.data.get(DATES) not in (None, twin.data.get(DATES)) and memory.observed_at > twin.observed_at
    return (new.stating(data=pooled.data), [*news, "data"]) if has_concerns or has_dates else (new, news)


def _absorbed(new: Candidate, near: Neighbours) -> list[Memory]:
    """A successor's words may be stored already, as when `replaces` was left out the first time."""
    memory, twin = new.memory, near.twin
    if not twin or twin in near.named or not has_generated_key(twin):
        return []
    return [twin] if twin.observed_at <= memory.observed_at and twin.origin.trust <= memory.origin.trust else []


def _inferred_succession(new: Candidate, found: Inference, now: datetime) -> Plan:
    old, alone = found.earlier[0], new.memory
    is_repeated = found.action is Action.MERGED and had_to_repeat(alone, old)
    new = new.changed(key=old.key)
    if found.action is Action.MERGED:
        said_at = max(alone.observed_at, old.observed_at)
        new = new.inheriting(old, DETAILS).changed(observed_at=said_at, data=old.data | alone.data)
    if "personal" not in new.stated:
        new = new.stating(personal=alone.personal or old.personal)
    if is_repeated:
        new = new.stating(importance=max(alone.importance, raised_importance(old)))
    plan = succession(new, found.earlier, found.action, found.reason, now)
    return replace(plan, if_undone=alone, is_repeated_correction=is_repeated)


def _successor(new: Candidate, earlier: Sequence[Memory], now: datetime) -> Memory:
    """With what it inherits."""
    if "kind" not in new.stated or new.memory.kind is earlier[0].kind:
        new = new.inheriting(earlier[0], STANDING)
    memory = said_last(new, earlier, now).memory
    guard = next((each for each in earlier if each.guard and given_concerns(each.data)), None)
    if guard and "concerns" not in new.stated:  # or it would no longer stop the same calls
        memory = replace(memory, data={CONCERNS: guard.data[CONCERNS]} | memory.data)
    if memory.layer is Layer.INVARIANT and memory.scope is Scope.PROJECT:
        if new.stated & {"layer", "kind"}:
            raise InvalidInput("An invariant cannot have project scope. Give the scope 'global' as well.")
        return no_invariant(memory)
    return memory


def said_last(new: Candidate, others: Sequence[Memory], now: datetime) -> Candidate:
    """What was just said comes after whatever is dated in the future, as when the clock is or was wrong."""
    latest = max((each.observed_at for each in others), default=now)
    is_fresh = now - _JUST_SAID <= new.memory.observed_at <= now
    return new.changed(observed_at=latest) if is_fresh and latest > now else new


def no_invariant(memory: Memory) -> Memory:
    return replace(memory, layer=Layer.LONG) if memory.layer is Layer.INVARIANT else memory


def had_to_repeat(statement: Memory, holder: Memory, restatements: Sequence[Memory] = ()) -> bool:
    """One turn can arrive twice, from the agent and from capture, and a command can be run twice. Neither counts."""
    is_correction = holder.kind in CORRECTIONS and Kind.FEEDBACK in (holder.kind, statement.kind)
    if not is_correction or statement.origin is not Origin.USER or statement.observed_at < holder.observed_at:
        return False
    return not any(
        (statement.source and statement.source == each.source)
        or abs(statement.observed_at - each.observed_at) < _REPEAT_PAUSE
        for each in (holder, *(each for each in restatements if each.origin is Origin.USER))
    )


def raised_importance(holder: Memory) -> float:
    start = max(holder.importance, RULE_IMPORTANCE)
    return round(start + _RAISE_SHARE * (1 - start), 4)


def _spelling(memory: Memory) -> list[str]:
    return unicodedata.normalize("NFC", memory.text).rstrip(" .").split()
