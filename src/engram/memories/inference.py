"""What the judge's verdicts let a write infer: that it repeats, extends or replaces a memory, or only bears on one.

Losing a true fact is worse than keeping two, so whatever is in doubt stays. Nothing here reads or changes the store.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import NamedTuple

from engram.core.fields import DETAILS
from engram.core.kinds import Action, Kind, Layer, Link, Origin
from engram.core.memory_marks import gives_way, is_captured
from engram.core.records import Memory
from engram.language.judge.model import Meanings
from engram.language.judge.verdict import DISAGREEING, Relation, Statement, Verdict, judge
from engram.memories.drafts import Candidate, has_generated_key, is_first_hand, is_guarded

# The first relation that some neighbour has decides what becomes of the statement.
_ACTIONS = {
    Relation.REPLACES: Action.SUPERSEDED,
    Relation.SAME: Action.DUPLICATE,
    Relation.CONTAINED: Action.DUPLICATE,
    Relation.EXTENDS: Action.MERGED,
}
# With the others both stay, and are linked.
_LINKS = {
    Relation.REPLACES: Link.CONTRADICTS,
    Relation.CONFLICTS: Link.CONTRADICTS,
    Relation.AMENDS: Link.AMENDS,
    Relation.FOLLOWS: Link.FOLLOWS,
}
_MOST_TIES = 3  # for one write,
_GUESSES = 2  # of which this many may be `follows`
STRONG = 0.5  # a disagreement needs this strength to be remarked on or asked about
STANDING = ("kind", "layer", "personal", "importance")
STATED_DETAILS = (*STANDING, *DETAILS)
"""A repeat that states one of these anew is merged, and not folded."""
_REPEATS = (Relation.SAME, Relation.CONTAINED)
_REVERSED = {Relation.EXTENDS: Relation.CONTAINED, Relation.CONTAINED: Relation.EXTENDS}
_PROVISO = re.compile(r"(?<![\s,;.(])[\s,;.(]++(?:except|unless)\b", re.IGNORECASE)
_ANOTHER_CASE = re.compile(r",? (?:or|and)\b")
_WITH_EXCEPTION = Verdict(Relation.EXTENDS, 1.0, "the same rule with an exception")


@dataclass(frozen=True)
class Judged:
    """A memory in use that the statement bears on."""

    memory: Memory
    verdict: Verdict
    last_said: datetime
    rivals: frozenset[str] = frozenset()
    """The ids of those that it contradicts."""
    kept_apart: frozenset[str] = frozenset()
    """The ids of those that were said to hold beside it."""


class Tie(NamedTuple):
    link: Link
    other: Memory
    reason: str


class Inference(NamedTuple):
    action: Action
    earlier: Sequence[Memory]
    """What the statement repeats, or takes the place of."""
    reason: str
    ties: Sequence[Tie]


def infer(new: Candidate, neighbours: Sequence[Judged], zone: tzinfo) -> Inference:
    permitted = [
        replace(each, verdict=replace(each.verdict, relation=relation))
        for each in neighbours
        if (relation := _permitted(new, each, zone))
    ]
    permitted.sort(key=lambda each: (each.memory.origin is Origin.UNTRUSTED, -each.verdict.strength))
    leading = [each for relation in _ACTIONS for each in permitted if each.verdict.relation is relation]
    agreeing = next((each for each in leading if each.verdict.relation is not Relation.REPLACES), None)
    settled = agreeing.kept_apart if agreeing else frozenset()
    against = [each for each in permitted if each.verdict.relation in _LINKS and each.memory.id not in settled]
    if agreeing and agreeing.verdict == _WITH_EXCEPTION:
        leading = [agreeing]
    main = next((each for each in leading if each.memory.id not in settled), None)
    action = _ACTIONS[main.verdict.relation] if main else Action.CREATED
    earlier = [main.memory] if main else []
    if main and action is Action.SUPERSEDED:
        earlier += _also_ended(new.memory, main, against, agreeing)
    ties = [
        Tie(_LINKS[it.verdict.relation], it.memory, it.verdict.reason) for it in against if it.memory not in earlier
    ]
    guesses = [it for it in ties if it.link is Link.FOLLOWS]
    ties = [it for it in ties if it not in guesses] + guesses[:_GUESSES]
    most = 0 if action is Action.DUPLICATE else _MOST_TIES
    return Inference(action, earlier, main.verdict.reason if main else "", ties[:most])


def compare(new: Candidate, old: Memory, similarity: float | None, meanings: Meanings | None) -> Verdict:
    """The judge reads the later statement as the change, whichever was stored first."""
    memory, stored = new.memory, Statement(old.text, old.title, old.kind)
    arriving = Statement(memory.text, memory.title, memory.kind, "kind" in new.stated)
    if memory.observed_at < old.observed_at:
        verdict = judge(arriving, stored, similarity, meanings)
        return replace(verdict, relation=_REVERSED.get(verdict.relation, verdict.relation))
    return _WITH_EXCEPTION if _adds_exception(memory, old) else judge(stored, arriving, similarity, meanings)


def _adds_exception(new: Memory, old: Memory) -> bool:
    before, after = old.text.rstrip(". ").lower(), new.text.lower()
    if old.kind is Kind.EVENT or not after.startswith(before):
        return False
    rest = after[len(before) :]
    return bool(_PROVISO.match(rest) or (_PROVISO.search(before) and _ANOTHER_CASE.match(rest)))


def _permitted(new: Candidate, neighbour: Judged, zone: tzinfo) -> Relation | None:
    """As much of the verdict as may be acted on."""
    memory, old, relation = new.memory, neighbour.memory, neighbour.verdict.relation
    if relation in (Relation.AMENDS, Relation.CONFLICTS) and neighbour.verdict.strength < STRONG:
        relation = Relation.FOLLOWS
    doubt = Relation.CONFLICTS if relation in DISAGREEING else None
    if "key" in new.stated and not has_generated_key(old):
        return None
    if old.origin is Origin.UNTRUSTED:
        return relation if relation is Relation.REPLACES and _may_infer(new, old) else None
    if memory.kind is old.kind is Kind.EVENT:
        is_reported = all(is_captured(each) and each.origin is Origin.AGENT for each in (memory, old))
        if relation in _LINKS and ("kind" in new.stated or is_reported):
            return None
        if relation is Relation.REPLACES or len({it.observed_at.astimezone(zone).date() for it in (memory, old)}) > 1:
            return Relation.FOLLOWS if relation in _LINKS else None
    if relation in (Relation.AMENDS, Relation.FOLLOWS):  # either puts the later one first
        return _if_it_may_lead(memory, old, relation)
    if relation is Relation.CONFLICTS or not _may_infer(new, old):
        return doubt
    if relation in _REPEATS and not _adds_details(new, old):
        return relation
    if relation is Relation.CONTAINED:
        return None
    relation = Relation.EXTENDS if relation is Relation.SAME else relation
    is_said_since = old.observed_at <= memory.observed_at < neighbour.last_said
    if relation is Relation.REPLACES and (old.guard or is_said_since):
        return doubt
    return doubt if _needs_the_user(memory, old) else relation


def _if_it_may_lead(memory: Memory, old: Memory, relation: Relation) -> Relation | None:
    earlier, later = sorted((old, memory), key=lambda each: each.observed_at)
    if (is_guarded(earlier) and later.origin.trust < earlier.origin.trust) or gives_way(later, earlier):
        return Relation.CONFLICTS if relation is Relation.AMENDS else None
    return relation if old.scope is memory.scope else Relation.FOLLOWS


def _may_infer(new: Candidate, old: Memory) -> bool:
    """Whether the statement may be folded into `old` or take its place at all."""
    return "key" not in new.stated and new.memory.layer is not Layer.INVARIANT and new.memory.scope is old.scope


def _adds_details(new: Candidate, old: Memory) -> bool:
    memory = new.memory
    if is_guarded(memory) and old.origin is Origin.AGENT:  # the user's rule must stand in their own words
        return True
    extras = {name: value for name, value in memory.data.items() if name != "context"}
    return any(old.data.get(name) != value for name, value in extras.items()) or any(
        name in new.stated and getattr(memory, name) != getattr(old, name) for name in STATED_DETAILS
    )


def _needs_the_user(memory: Memory, old: Memory) -> bool:
    """An agent's change to other guarded memories is not refused here: it becomes a proposal."""
    if (old.guard and not is_first_hand(memory)) or gives_way(memory, old):
        return True
    if memory.origin is Origin.AGENT:
        return False
    return old.layer is Layer.INVARIANT or (is_guarded(old) and memory.origin.trust < old.origin.trust)


def _also_ended(new: Memory, main: Judged, against: list[Judged], agreeing: Judged | None) -> list[Memory]:
    """A change ends both sides of an open disagreement, and takes in what already said the same."""
    if new.observed_at < main.memory.observed_at:
        return []
    ended = [it.memory for it in against if it.verdict.relation is Relation.REPLACES and it.memory.id in main.rivals]
    if agreeing and agreeing.verdict.relation is not Relation.CONTAINED and not is_guarded(agreeing.memory):
        ended.append(agreeing.memory)
    return [each for each in ended if each.observed_at <= new.observed_at]
